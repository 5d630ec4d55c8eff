"""What a viewer shows, drawn again for print: the image's own pixels under lines and text."""

import io
import math
from pathlib import Path
from typing import Annotated

from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.path import Path as Outline
from PIL import Image
from pydantic import Base64Bytes, BaseModel, Field, FiniteFloat

from backends.common.errors import NadirError
from studio.media.picture import Picture
from studio.reports.plate import GAP, MARGIN, WIDTH, View, draw_legend, draw_title
from studio.reports.printing import printed_figure

MAX_HEIGHT = 6.0
BAR = (2.0, 0.07)
"""Both are in inches."""
POINTS_PER_INCH = 72
NARROWING = 0.88
"""DejaVu Sans is wider than a browser's font, and must fit the ground that was drawn for that."""
DASHES = (0, (3, 2))
Colour = Annotated[str, Field(pattern="^(#[0-9a-f]{6}([0-9a-f]{2})?|none)$")]
Point = tuple[FiniteFloat, FiniteFloat]


class Shape(BaseModel):
    """A line or polygon. Every length is in the image's pixels."""

    points: Annotated[list[Point], Field(min_length=1)]
    closed: bool = True
    stroke: Colour = "none"
    fill: Colour = "none"
    width: Annotated[FiniteFloat, Field(ge=0)] = 0
    dashed: bool = False


class Text(BaseModel):
    text: str
    at: Point
    size: Annotated[FiniteFloat, Field(gt=0)]
    colour: Colour


class Pane(BaseModel):
    title: str
    shapes: list[Shape]
    texts: list[Text]
    underlay: Base64Bytes | None = None
    """A PNG of the frame that lies between the image and the shapes, such as a heatmap."""


class Bar(BaseModel):
    """The colours of a heatmap, as a PNG, and the words at its ends."""

    colours: Base64Bytes
    low: str
    high: str


class ShownView(BaseModel):
    frame: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    """The part of the image that is in sight, as xyxy."""
    panes: Annotated[list[Pane], Field(min_length=1, max_length=8)]
    seconds: FiniteFloat = 0
    """The time of a video's frame."""
    legend: list[tuple[str, Colour]] = []
    bar: Bar | None = None


def write_view(shown: ShownView, picture: Picture, path: Path) -> None:
    """Draw the panes side by side, in the format of the path's suffix."""
    left, top, right, bottom = shown.frame
    view = View.of(picture, _whole_pixels(shown, picture))
    aspect = (bottom - top) / (right - left)
    count = len(shown.panes)
    width = min((WIDTH - MARGIN + GAP) / count - GAP, MAX_HEIGHT / aspect)
    height = width * aspect
    start = (WIDTH + MARGIN + GAP - count * (width + GAP)) / 2
    with printed_figure(path) as figure:
        for place, pane in enumerate(shown.panes):
            corner = start + place * (width + GAP)
            draw_title(figure, pane.title, corner, width)
            axes = figure.add_axes((corner, -height, width, height))
            _draw_pixels(axes, view, pane, shown)
            _draw_marks(axes, pane, POINTS_PER_INCH * width / (right - left))
        bottom = -height - GAP
        if shown.bar:
            _draw_bar(figure, shown.bar, bottom)
            bottom -= BAR[1] + 2 * GAP
        if shown.legend:
            looks = [{"label": label, "edgecolor": colour} for label, colour in shown.legend]
            draw_legend(figure, looks, bottom)


def _draw_bar(figure: Figure, bar: Bar, top: float) -> None:
    width, height = BAR
    axes = figure.add_axes(((WIDTH + MARGIN - width) / 2, top - height, width, height))
    axes.imshow(_png(bar.colours), aspect="auto", extent=(0, 1, 0, 1))
    axes.set_axis_off()
    axes.text(-0.02, 0.5, bar.low, ha="right", va="center")
    axes.text(1.02, 0.5, bar.high, va="center")


def _png(content: bytes) -> Image.Image:
    return Image.open(io.BytesIO(content), formats=["PNG"])


def _whole_pixels(shown: ShownView, picture: Picture) -> list[int]:
    left, top, right, bottom = shown.frame
    if not (0 <= left < right <= picture.size[0] and 0 <= top < bottom <= picture.size[1]):
        raise NadirError("The view shows no part of the image; click Fit, and save again.")
    return [math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)]


def _draw_pixels(axes: Axes, view: View, pane: Pane, shown: ShownView) -> None:
    read = view.window
    extent = (read.left, read.right, read.bottom, read.top)
    axes.imshow(view.pixels, extent=extent, interpolation="lanczos")
    left, top, right, bottom = shown.frame
    if pane.underlay:
        underlay = _png(pane.underlay)
        axes.imshow(underlay, extent=(left, right, bottom, top), interpolation="bilinear")
    axes.set(xlim=(left, right), ylim=(bottom, top))
    axes.set_axis_off()


def _draw_marks(axes: Axes, pane: Pane, points_per_pixel: float) -> None:
    if shapes := pane.shapes:
        outlines = PathCollection(
            [_outline(shape) for shape in shapes],
            edgecolors=[shape.stroke for shape in shapes],
            facecolors=[shape.fill for shape in shapes],
            linewidths=[shape.width * points_per_pixel for shape in shapes],
            linestyles=[DASHES if shape.dashed else "solid" for shape in shapes],
        )
        axes.add_collection(outlines, autolim=False)
    for text in pane.texts:
        size = NARROWING * text.size * points_per_pixel
        axes.text(*text.at, text.text, size=size, color=text.colour, clip_on=True)


def _outline(shape: Shape) -> Outline:
    if shape.closed:
        return Outline([*shape.points, shape.points[0]], closed=True)
    return Outline(shape.points)
