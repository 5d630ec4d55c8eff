"""A paper's figure: rows of scenes by columns of labels and runs, drawn with matplotlib."""

import math
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import NDArray

from backends.common.box_ops import corners_to_xyxy, xyxy_coverage, xyxy_to_corners
from backends.detector import Pixels
from studio.evaluation.examples import FALSE, FOUND, INSET_ASPECT, MISSED
from studio.media.picture import Picture
from studio.media.window import Window
from studio.reports.names import name_lines
from studio.reports.printing import printed_figure

LABEL = "label"
# Lengths are in inches. The width is that of a two-column page's text.
WIDTH = 7.16
MARGIN = 0.15
GAP = 0.04
NOTE = 0.11
"""Each line of text under a panel."""
TITLE = 0.135
"""Each line of a column's title."""
MOST_WHOLE = 4
"""Columns of whole images. In more, a small object would be a speck."""
MOST_CROPS = 7
"""On a line."""
OVERVIEW_WIDTH = 1.5
"""In columns of crops."""
INSET_SHARES = (0.42, 0.6)
"""The most that an inset takes of its panel's width and height."""
NOTE_CHARACTERS = 19
TITLE_CHARACTERS = 13
"""Both are to the inch."""
CAPTION_CHARACTERS = 150
LEGEND_COLUMNS = 6
VIEW_SIDE = 2200
"""Pixels on a view's longer side, at most: the page's width at 300 dots per inch."""
MARKS: dict[str, dict[str, Any]] = {
    LABEL: {"label": "Label", "edgecolor": "#FFFFFF"},
    FOUND: {"label": "Found", "edgecolor": "#56B4E9"},
    MISSED: {"label": "Missed", "edgecolor": "#F0E442", "linestyle": (0, (2.2, 1))},
    FALSE: {"label": "False", "edgecolor": "#D55E00"},
}
"""Okabe and Ito's colours, which colour-blind readers tell apart."""
CASING = "#00000080"
HEAT = ScalarMappable(PowerNorm(0.6, 0, 1), "plasma")
OPAQUE_FROM = 0.15
OPACITY = 0.75
DIMMED = 0.8
"""The brightness of an image under boxes, so that they also show on sunlit ground."""

Lengths = NDArray[np.float64]


@dataclass(frozen=True)
class View:
    """A part of an image."""

    window: Window
    pixels: Pixels

    @classmethod
    def of(cls, picture: Picture, frame: list[int]) -> "View":
        left, top, right, bottom = frame
        zoom = min(1, VIEW_SIDE / max(right - left, bottom - top))
        window = Window.scaled(left, top, right, bottom, zoom)
        return cls(window, picture.read(window))


@dataclass(frozen=True)
class Panel:
    note: str
    boxes: Mapping[str, NDArray[np.float64]] = field(default_factory=dict)
    """By mark, as (N, 4, 2) corners in the image's pixels."""
    heat: Mapping[Window, NDArray[np.float32]] = field(default_factory=dict)
    """From 0 to 1, for the window of each view."""


@dataclass(frozen=True)
class Scene:
    title: str
    whole: View
    inset: View | None
    panels: list[Panel]


def write_plate(titles: list[str], scenes: list[Scene], caption: str, path: Path) -> None:
    """Draw the figure, in the format of the path's suffix."""
    with printed_figure(path) as figure:
        _draw(figure, titles, scenes, caption)


def shows_crops(columns: int) -> bool:
    """Whether whole images would be too small, so that panels show only the enlarged place."""
    return columns > MOST_WHOLE


def _draw(figure: Figure, titles: list[str], scenes: list[Scene], caption: str) -> None:
    draw_rows = _draw_crop_rows if shows_crops(len(titles)) else _draw_whole_rows
    top = draw_rows(figure, titles, scenes)
    _draw_key(figure, scenes[0].panels, top)
    lines = textwrap.fill(caption, CAPTION_CHARACTERS, break_on_hyphens=False)
    figure.text(MARGIN, top - 0.28, lines, va="top", linespacing=1.35)


def _draw_whole_rows(figure: Figure, titles: list[str], scenes: list[Scene]) -> float:
    """Draw each panel as the whole image with an inset, and return where the rows end."""
    step = (WIDTH - MARGIN + GAP) / len(titles)
    width = step - GAP
    lefts = MARGIN + step * np.arange(len(titles))
    for left, title in zip(lefts, titles, strict=True):
        draw_title(figure, title, left, width)
    top = 0.0
    for scene in scenes:
        rows, columns = scene.whole.pixels.shape[:2]
        height = width * min(1, rows / columns)
        figure.text(0, top - height / 2, scene.title, va="center", rotation=90, size=8)
        for left, panel in zip(lefts, scene.panels, strict=True):
            _draw_panel(figure.add_axes((left, top - height, width, height)), scene, panel)
        top = _draw_notes(figure, scene.panels, lefts, width, top - height)
    return top


def _draw_crop_rows(figure: Figure, titles: list[str], scenes: list[Scene]) -> float:
    """Draw each image once, beside its enlarged place for each column. Return where they end."""
    line_count = math.ceil(len(titles) / MOST_CROPS)
    across = math.ceil(len(titles) / line_count)
    step = (WIDTH - MARGIN + GAP) / (across + OVERVIEW_WIDTH)
    width = step - GAP
    height = width / INSET_ASPECT
    lefts = MARGIN + step * (OVERVIEW_WIDTH + np.arange(across))
    top = 0.0
    for scene in scenes:
        for start in range(0, len(titles), across):
            # Where a scene takes several lines, no one title stands over a column.
            if scene is scenes[0] or line_count > 1:
                top = _draw_titles(figure, titles[start : start + across], lefts, width, top)
            if not start:
                _draw_overview(figure, scene, top, step * OVERVIEW_WIDTH - GAP, height)
            panels = scene.panels[start : start + across]
            for left, panel in zip(lefts, panels, strict=False):
                axes = figure.add_axes((left, top - height, width, height))
                _draw_view(axes, scene.inset or scene.whole, panel, line=0.6)
                axes.set_axis_off()
            top = _draw_notes(figure, panels, lefts, width, top - height)
    return top


def _draw_overview(figure: Figure, scene: Scene, top: float, width: float, height: float) -> None:
    figure.text(0, top - height / 2, scene.title, va="center", rotation=90, size=8)
    # It may reach down beside the panels' counts.
    height += 2 * NOTE
    axes = figure.add_axes((MARGIN, top - height, width, height), anchor="N")
    _draw_view(axes, scene.whole, Panel(""), line=0)
    axes.set_axis_off()
    if scene.inset:
        _draw_frame(axes, scene.inset)


def _draw_titles(
    figure: Figure, titles: list[str], lefts: Lengths, width: float, top: float
) -> float:
    """Write the titles of a line of panels below `top`, and return where the panels start."""
    top -= TITLE * max(len(_title_lines(title, width)) for title in titles) + GAP
    for left, title in zip(lefts, titles, strict=False):
        draw_title(figure, title, left, width, top)
    return top


def draw_title(figure: Figure, title: str, left: float, width: float, top: float = 0) -> None:
    """Write a column's title above it."""
    lines = "\n".join(_title_lines(title, width))
    figure.text(left + width / 2, top + GAP, lines, ha="center", va="bottom", size=8, weight="bold")


def _title_lines(title: str, width: float) -> list[str]:
    room = max(8, int(width * TITLE_CHARACTERS))
    return [line for part in title.splitlines() for line in name_lines(part, room)]


def _draw_notes(
    figure: Figure, panels: list[Panel], lefts: Lengths, width: float, top: float
) -> float:
    """Write the counts under a line of panels, and return where the next line may start."""
    longest = max(len(panel.note) for panel in panels)
    # Each count gets a line of its own where the panels are too narrow for all.
    separator = ", " if longest <= NOTE_CHARACTERS * width else "\n"
    notes = [panel.note.replace(", ", separator) for panel in panels]
    for left, note in zip(lefts, notes, strict=False):
        figure.text(left + width / 2, top - 0.03, note, ha="center", va="top")
    return top - NOTE * max(len(note.splitlines()) for note in notes) - 1.5 * GAP


def _draw_frame(axes: Axes, inset: View) -> None:
    frame = xyxy_to_corners(np.array([inset.window[:4]], dtype=float))
    for colour, line in (("black", 1.5), ("white", 0.8)):
        outline = PolyCollection(list(frame), facecolor="none", edgecolor=colour, linewidth=line)
        axes.add_collection(outline, autolim=False)


def _draw_panel(axes: Axes, scene: Scene, panel: Panel) -> None:
    _draw_view(axes, scene.whole, panel, line=0.35)
    axes.set_axis_off()
    if scene.inset is None:
        return
    _draw_frame(axes, scene.inset)
    inset = axes.inset_axes(_inset_place(scene, scene.inset), transform=axes.transData)
    _draw_view(inset, scene.inset, panel, line=0.6)
    inset.set(xticks=[], yticks=[])
    for spine in inset.spines.values():
        spine.set(color="white", linewidth=1.2)


def _inset_place(scene: Scene, inset: View) -> tuple[float, float, float, float]:
    """Choose the corner that hides the fewest labels, and not the part that is enlarged."""
    size = np.array(scene.whole.window[2:4])
    shape = np.array([INSET_ASPECT, 1])
    sides = shape * (INSET_SHARES * size / shape).min()
    starts = np.array([[1, 1], [0, 1], [1, 0], [0, 0]]) * (size - sides)
    corners = np.hstack([starts, starts + sides])
    centres = scene.panels[0].boxes[LABEL].mean(axis=1)[:, None]
    hidden = ((centres >= corners[:, :2]) & (centres <= corners[:, 2:])).all(-1).sum(0)
    covered = xyxy_coverage(np.array(inset.window[:4], dtype=float), corners)
    left, top = starts[np.lexsort((hidden, covered))[0]]
    return left, top, sides[0], sides[1]


def _draw_view(axes: Axes, view: View, panel: Panel, line: float) -> None:
    left, top, right, bottom = view.window[:4]
    if panel.heat:
        pixels = _with_heat(view.pixels, panel.heat[view.window])
    else:
        pixels = (DIMMED * view.pixels).astype(np.uint8)
    axes.imshow(pixels, extent=(left, right, bottom, top), interpolation="lanczos")
    for mark, boxes in panel.boxes.items():
        seen = xyxy_coverage(corners_to_xyxy(boxes), np.array(view.window[:4], dtype=float)) > 0
        corners = list(boxes[seen])
        casings = PolyCollection(corners, facecolor="none", edgecolor=CASING, linewidth=2 * line)
        casings.set_zorder(0.5)
        axes.add_collection(casings, autolim=False)
        outlines = PolyCollection(corners, facecolor="none", linewidth=line, **MARKS[mark])
        axes.add_collection(outlines, autolim=False)


def _with_heat(pixels: Pixels, heat: NDArray[np.float32]) -> Pixels:
    """Lay heat over the image in grey, so that every colour is heat."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)[..., None]
    alpha = OPACITY * np.minimum(heat / OPAQUE_FROM, 1)[..., None]
    colours = HEAT.to_rgba(heat, bytes=True)[..., :3]
    return np.asarray(alpha * colours + (1 - alpha) * grey, dtype=np.uint8)


def _draw_key(figure: Figure, panels: list[Panel], top: float) -> None:
    middle = (WIDTH + MARGIN) / 2
    if panels[-1].heat:
        axes = figure.add_axes((middle - 1, top - 0.08, 2, 0.07))
        figure.colorbar(HEAT, axes, orientation="horizontal", ticks=[0, 0.1, 0.25, 0.5, 0.75, 1])
        axes.tick_params(length=1.5, width=0.4, pad=1)
        figure.text(middle - 1.08, top - 0.045, "Share of the map's peak", ha="right", va="center")
        return
    draw_legend(figure, list(MARKS.values()), top)


def draw_legend(figure: Figure, looks: list[dict[str, Any]], top: float) -> None:
    """Show each kind of box on a dark ground, as it is over an image."""
    handles = [Patch(facecolor="#333333", linewidth=1.2, **look) for look in looks]
    figure.legend(
        handles=handles,
        loc="upper center",
        bbox_to_anchor=((WIDTH + MARGIN) / 2, top),
        borderaxespad=0,
        ncols=min(len(handles), LEGEND_COLUMNS),
        fontsize=7,
        facecolor="#333333",
        edgecolor="none",
        framealpha=1,
        labelcolor="white",
        fancybox=False,
        handlelength=1.4,
    )
