"""The HTML templates in `assets/templates`. Every value that goes into one is escaped."""

import math
from numbers import Integral, Real

from jinja2 import Environment, FileSystemLoader

from studio.common.words import counted
from studio.workspace.home import ASSETS


def cell(value: object) -> str:
    """A table's value as people read it."""
    if value is None or (isinstance(value, Real) and math.isnan(value)):
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Real):
        return f"{value:,}" if isinstance(value, Integral) else f"{value:z,.2f}"
    return str(value)


TEMPLATES = Environment(loader=FileSystemLoader(ASSETS / "templates"), autoescape=True)
TEMPLATES.filters.update(cell=cell, counted=counted)
