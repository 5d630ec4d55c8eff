"""The HTML templates in `assets/templates`. Every value that goes into one is escaped."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from jinja2 import Environment, FileSystemLoader

from studio.common.words import counted
from studio.reports.cells import cell
from studio.workspace.home import ASSETS

Reword = Callable[[str], str]
"""Puts a note into the words of the place where it is read."""
TEMPLATES = Environment(loader=FileSystemLoader(ASSETS / "templates"), autoescape=True)
TEMPLATES.filters.update(cell=cell, counted=counted)


def tables_html(tables: Mapping[str, Sequence[Any]], sentences: Sequence[str] = ()) -> str:
    """Render lists of rows under their titles, and sentences below them."""
    return TEMPLATES.get_template("tables.html").render(tables=tables, sentences=sentences)
