"""The oriented box within an upright one, from the directions of the edges there."""

import math

import cv2
import numpy as np

from backends.common.box_ops import Array, xyxy_centres, xyxy_sides
from studio.assist.patches import patch_around
from studio.media.picture import Picture

PATCH = 56
OBJECT = 40
"""An object's longer side in its patch."""
LEAST_SQUARENESS = 0.2
"""Edges that keep less to two directions at right angles show no orientation."""
ASPECT_WEIGHT = 0.2


def oriented_within(picture: Picture, xyxy: Array) -> Array:
    """Estimate the xywhr box of the object in each of (N, 4) upright boxes."""
    return np.array([_oriented(picture, box) for box in xyxy]).reshape(-1, 5)


def _oriented(picture: Picture, xyxy: Array) -> list[float]:
    centre = xyxy_centres(xyxy)
    width, height = sides = xyxy_sides(xyxy).clip(1)
    lengthwise, squareness = _edge_moments(picture, centre, sides)
    if abs(squareness) < LEAST_SQUARENESS:
        return [*centre, width, height, 0.0]
    turn = float(np.angle(squareness)) / 4
    if ((lengthwise + (width - height) / (width + height)) * np.exp(-2j * turn)).real < 0:
        turn += math.pi / 2
    # Near 45° every aspect gives the same hull, so the edges' share along the object decides.
    aspect = 1 + 4 * abs(lengthwise)
    cos = abs(math.cos(turn))
    sin = abs(math.sin(turn))
    equations = np.array([[cos, sin], [sin, cos], [ASPECT_WEIGHT / aspect, -ASPECT_WEIGHT]])
    solved = np.linalg.lstsq(equations, np.array([width, height, 0]))[0]
    return [*centre, *solved.clip(sides.min() / 6), turn]


def _edge_moments(picture: Picture, centre: Array, sides: Array) -> tuple[complex, complex]:
    """Average the edges' directions, doubled and quadrupled, as complex numbers of up to 1.

    Doubling makes opposite sides agree, and quadrupling all four sides of a rectangle.
    """
    zoom = OBJECT / sides.max()
    patch = patch_around(picture, centre, zoom, PATCH).astype(np.float32)
    smooth = cv2.GaussianBlur(patch, (0, 0), 1)
    gradient = cv2.Scharr(smooth, -1, 1, 0) + 1j * cv2.Scharr(smooth, -1, 0, 1)
    doubled = -(gradient**2).sum(-1)
    energy = np.abs(doubled) + 1e-6
    direction = doubled / energy
    offsets = np.arange(PATCH) - (PATCH - 1) / 2
    across, down = (np.exp(-((3 * offsets / (side * zoom)) ** 2) / 2) for side in sides)
    weights = np.outer(down, across) * np.sqrt(energy)
    weights /= weights.sum()
    return complex((direction * weights).sum()), complex((direction**2 * weights).sum())
