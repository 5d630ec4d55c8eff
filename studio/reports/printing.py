"""Saving a matplotlib figure for print: 300 dots per inch, with text that stays text."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import Any

from matplotlib import style
from matplotlib.figure import Figure

from backends.common.files import atomic_write
from studio.formats.destinations import FIGURE_SIGNATURE

DPI = 300
STYLE: dict[str, Any] = {
    "font.size": 6.5,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "text.parse_math": False,
    "axes.linewidth": 0.4,
}

_styling = Lock()
"""Matplotlib's style is global, and the page saves from several threads."""


@contextmanager
def printed_figure(path: Path) -> Iterator[Figure]:
    """Give a figure to draw on, and save it in the format of the path's suffix.

    It is one square inch, so positions are inches. Saving fits the page around what was drawn.
    """
    field_name = "Software" if path.suffix.lower() == ".png" else "Creator"
    # The defaults come first, since a user's matplotlibrc might send names through TeX.
    with _styling, style.context(["default", STYLE]), atomic_write(path) as draft:
        figure = Figure((1, 1), dpi=DPI)
        yield figure
        figure.savefig(
            draft,
            dpi=DPI,
            bbox_inches="tight",
            pad_inches=0.02,
            metadata={field_name: FIGURE_SIGNATURE},
        )
