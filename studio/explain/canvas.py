"""A heatmap, and joining the maps of tiles into one on a single scale."""

from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from backends.common.box_ops import Array, move_points
from backends.common.outlines import has_corners, outline_hull
from studio.media.window import Window

Heat = NDArray[np.float32]
Rows = NDArray[np.float64]
"""Detections as rows of x1, y1, x2, y2, score and class, and then the corners of oriented ones."""
SCORE = 4
CLASS = 5
FIRST_CORNER = 6


@dataclass(frozen=True)
class Heatmap:
    heat: Heat
    """From 0 to 1, at any resolution."""
    frame: tuple[int, ...]
    """The part of the image that it covers, as xyxy."""
    caption: str
    targets: dict[Window, Rows] = field(default_factory=dict)
    """The boxes that it explains, in the image's pixels, by the window that the model saw."""
    diagnosis: str = ""
    """For one object: what the model saw there."""

    @property
    def window(self) -> Window:
        """The frame, at the resolution of the heat."""
        left, top, right, bottom = self.frame
        return Window(left, top, right, bottom, self.heat.shape[1], self.heat.shape[0])

    def at_image_size(self, size: tuple[int, int]) -> Heat:
        left, top, right, bottom = self.frame
        full = np.zeros(size[::-1], dtype=np.float32)
        full[top:bottom, left:right] = cv2.resize(self.heat, (right - left, bottom - top))
        return full


def outline_in(rows: Rows) -> Array:
    """Return the corners of rows that have them, and else their xyxy."""
    if rows.shape[-1] <= FIRST_CORNER:
        return rows[..., :4]
    return rows[..., FIRST_CORNER:].reshape(*rows.shape[:-1], 4, 2)


def row_of(outline: Array, score: float = 0, class_id: int = 0) -> Rows:
    corners = outline.ravel() if has_corners(outline) else np.empty(0)
    return np.array([*outline_hull(outline), score, class_id, *corners], dtype=np.float64)


def moved(boxes: NDArray[np.floating], zoom: ArrayLike = 1.0, offset: ArrayLike = 0.0) -> Rows:
    """Scale the boxes and corners of rows, then shift them. Scores and classes stay."""
    rows = move_points(boxes, zoom, offset)
    rows[..., SCORE:FIRST_CORNER] = boxes[..., SCORE:FIRST_CORNER]
    return rows


def to_window(boxes: NDArray[np.floating], window: Window) -> Rows:
    """Move xyxy or rows from the image's pixels to a window's."""
    return moved(moved(boxes, offset=np.negative(window[:2])), window.zoom)


def to_image(boxes: NDArray[np.floating], window: Window) -> Rows:
    """Move xyxy or rows from a window's pixels to the image's."""
    return moved(boxes, np.reciprocal(window.zoom), window[:2])


def resampled(array: NDArray[Any], source: Window, target: Window) -> NDArray[Any]:
    """Turn a map over one window into a map over another. Where they do not meet it is 0."""
    left, top, right, bottom = to_window(np.array(source[:4]), target)
    across = (right - left) / array.shape[1]
    down = (bottom - top) / array.shape[0]
    # OpenCV's coordinates are those of pixels' centres.
    move = np.array([[across, 0, left + (across - 1) / 2], [0, down, top + (down - 1) / 2]])
    return cv2.warpAffine(array, move, (target.width, target.height))


def inside(heat: Heat, window: Window, size: tuple[int, int]) -> tuple[Heat, Window]:
    """Cut a letterbox's padding off a map, and return it with the window that is left."""
    xyxy = np.clip(window[:4], 0, np.tile(size, 2))
    left, top, right, bottom = to_window(xyxy, window).round().astype(int)
    kept = heat[top : max(bottom, top + 1), left : max(right, left + 1)]
    return kept, Window(*xyxy.tolist(), *kept.shape[::-1])


class Canvas:
    """A map of a whole image, with its longer side limited."""

    def __init__(self, size: tuple[int, int], longest: int):
        self.size = size
        self.window = Window.whole(size, longest)
        self.heat = np.zeros((self.window.height, self.window.width), dtype=np.float32)

    def place(self, heat: Heat, window: Window) -> tuple[Heat, Heat]:
        """Return the view of the canvas under a tile, and the tile's map at that view's size."""
        heat, window = inside(heat, window, self.size)
        corners = to_window(np.array(window[:4]), self.window)
        left, top = np.floor(corners[:2]).astype(int)
        right, bottom = np.ceil(corners[2:]).astype(int)
        view = self.heat[top:bottom, left:right]
        return view, np.asarray(cv2.resize(heat, view.shape[::-1]), dtype=np.float32)


def normalised(heat: Heat) -> Heat:
    return np.asarray(heat / (heat.max() or 1), dtype=np.float32)
