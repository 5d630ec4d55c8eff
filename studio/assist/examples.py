"""The user's examples: checking them, and viewing each turned, mirrored and resized."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from backends.common.box_ops import Array, corners_to_xyxy, xyxy_sides
from backends.common.errors import NadirError
from backends.common.xywhr import corners_to_xywhr
from backends.detector import Pixels
from studio.assist.orientation import oriented_within
from studio.assist.patches import patch_around, rotation, warped
from studio.media.picture import Picture

LEAST_SIDE = 2
MOST_VIEWED = 6
"""Further examples count as accepted boxes."""
VIEW = 96
TURNS = 72
SIZES = (1.0, 0.77, 1.3)


class Examples(NamedTuple):
    xyxy: Array
    xywhr: Array
    """Of those that are viewed. The turn of an upright box is estimated from its pixels."""
    is_oriented: bool

    @property
    def sizes(self) -> Array:
        return np.sqrt(self.xywhr[:, 2:4].prod(1))


class Views(NamedTuple):
    pixels: Pixels
    """(N × VIEW, VIEW, 3), each view below the last."""
    shapes: Array
    """(N, 3): the width, height and turn of the object in each."""


def checked_examples(picture: Picture, boxes: ArrayLike) -> Examples:
    """Read (N, 4) xyxy boxes, or the (N, 4, 2) corners of oriented ones."""
    given = _as_boxes(boxes)
    is_oriented = given.ndim == 3
    xyxy = corners_to_xyxy(given) if is_oriented else given
    inside = xyxy.clip(0, picture.size * 2)
    sides = corners_to_xywhr(given)[:, 2:4] if is_oriented else xyxy_sides(xyxy)
    if (sides < LEAST_SIDE).any():
        raise NadirError(
            f"An example is under {LEAST_SIDE} pixels wide or high; "
            "give its left, top, right and bottom in pixels."
        )
    if (xyxy_sides(inside) < np.maximum(LEAST_SIDE, xyxy_sides(xyxy) / 10)).any():
        width, height = picture.size
        raise NadirError(
            f"An example lies outside the image, which is {width} × {height} pixels; "
            "give boxes on it."
        )
    viewed = np.unique(np.linspace(0, len(given) - 1, MOST_VIEWED).round().astype(int))
    if is_oriented:
        return Examples(xyxy, corners_to_xywhr(given[viewed]), True)
    return Examples(xyxy, oriented_within(picture, inside[viewed]), False)


def _as_boxes(boxes: ArrayLike) -> Array:
    malformed = NadirError(
        "The examples are not boxes; give four numbers for each, or its four corners."
    )
    try:
        given = np.array(boxes, dtype=np.float64, ndmin=2)
    except (TypeError, ValueError):
        raise malformed from None
    if not given.size:
        raise NadirError("There is no example to look for; give at least one box.")
    if given.shape[1:] not in ((4,), (4, 2)) or not np.isfinite(given).all():
        raise malformed
    return given


def views_of(picture: Picture, examples: Examples, zoom: float) -> Views:
    """Render the examples as their like may appear in the zoomed image."""
    usual = np.exp(np.log(examples.sizes).mean())
    # An odd example is brought nearer to the rest, so that it fits its view.
    zooms = zoom * (examples.sizes / usual).clip(0.7, 1.4) * usual / examples.sizes
    patches = [
        patch_around(picture, box[:2], own_zoom, 2 * VIEW)
        for box, own_zoom in zip(examples.xywhr, zooms, strict=True)
    ]
    pixels = []
    shapes = []
    for index, turn, mirror, size in _poses(len(patches)):
        matrix = size * rotation(turn) @ np.diag([mirror, 1])
        # One pixel more puts the object's centre on a pixel, and so on a cell.
        pixels.append(warped(patches[index], np.full(2, VIEW), matrix, VIEW + 1)[:-1, :-1])
        box = examples.xywhr[index]
        shapes.append([*(box[2:4] * size * zooms[index]), mirror * box[4] + turn])
    return Views(np.concatenate(pixels), np.array(shapes))


def _poses(count: int) -> list[tuple[int, float, int, float]]:
    """List each view's example, turn, mirror and size. The examples share out the turns."""
    upright = [(i, 0.0, mirror, size) for i in range(count) for mirror in (1, -1) for size in SIZES]
    turned = []
    for step in range(TURNS):
        lap, index = divmod(step, count)
        turn = math.tau * (step + 0.5) / TURNS
        turned.append((index, turn, (1, -1)[lap % 2], SIZES[lap % len(SIZES)]))
    return upright + turned
