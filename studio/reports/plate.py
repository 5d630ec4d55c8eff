"""A paper's figure: rows of scenes by columns of labels and runs, drawn with matplotlib."""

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
from studio.reports.printing import printed_figure

LABEL = "label"
# Lengths are in inches. The width is that of a two-column page's text.
WIDTH = 7.16
MARGIN = 0.15
GAP = 0.04
NOTE = 0.11
"""Each line of text under a panel."""
INSET_HEIGHT = 0.6
"""As a share of its panel's shorter side."""
NOTE_CHARACTERS = 19
"""To the inch."""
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


def _draw(figure: Figure, titles: list[str], scenes: list[Scene], caption: str) -> None:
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
        notes = [_fitted(panel.note, width) for panel in scene.panels]
        for left, panel, note in zip(lefts, scene.panels, notes, strict=True):
            _draw_panel(figure.add_axes((left, top - height, width, height)), scene, panel)
            figure.text(left + width / 2, top - height - 0.03, note, ha="center", va="top")
        top -= height + NOTE * max(len(note.splitlines()) for note in notes) + 1.5 * GAP
    _draw_key(figure, scenes[0].panels, top)
    lines = textwrap.fill(caption, CAPTION_CHARACTERS, break_on_hyphens=False)
    figure.text(MARGIN, top - 0.28, lines, va="top", linespacing=1.35)


def draw_title(figure: Figure, title: str, left: float, width: float) -> None:
    """Write a column's title above it."""
    lines = "\n".join(textwrap.fill(line, max(8, int(width * 13))) for line in title.splitlines())
    figure.text(left + width / 2, GAP, lines, ha="center", va="bottom", size=8, weight="bold")


def _fitted(note: str, width: float) -> str:
    """Give each count a line of its own where the panel is too narrow for all."""
    return note if len(note) <= NOTE_CHARACTERS * width else note.replace(", ", "\n")


def _draw_panel(axes: Axes, scene: Scene, panel: Panel) -> None:
    _draw_view(axes, scene.whole, panel, line=0.35)
    axes.set_axis_off()
    if scene.inset is None:
        return
    frame = xyxy_to_corners(np.array([scene.inset.window[:4]], dtype=float))
    for colour, line in (("black", 1.5), ("white", 0.8)):
        outline = PolyCollection(list(frame), facecolor="none", edgecolor=colour, linewidth=line)
        axes.add_collection(outline, autolim=False)
    inset = axes.inset_axes(_inset_place(scene, scene.inset), transform=axes.transData)
    _draw_view(inset, scene.inset, panel, line=0.6)
    inset.set(xticks=[], yticks=[])
    for spine in inset.spines.values():
        spine.set(color="white", linewidth=1.2)


def _inset_place(scene: Scene, inset: View) -> tuple[float, float, float, float]:
    """Choose the corner that hides the fewest labels, and not the part that is enlarged."""
    size = np.array(scene.whole.window[2:4])
    sides = INSET_HEIGHT * size.min() * np.array([INSET_ASPECT, 1])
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
