"""Box geometry in NumPy. Boxes lie on the last axis, and pairs broadcast against each other.

For every pair of two sets, pass `a[:, None]` and `b`. The losses have their own, with gradients.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def xyxy_sides(xyxy: Array) -> Array:
    """Return widths and heights, (..., 2)."""
    return xyxy[..., 2:4] - xyxy[..., :2]


def xyxy_centres(xyxy: Array) -> Array:
    """Return the centres' x and y, (..., 2)."""
    return (xyxy[..., :2] + xyxy[..., 2:4]) / 2


def xyxy_area(xyxy: Array) -> Array:
    """Return areas. A box that is turned inside out has none."""
    sides = xyxy_sides(xyxy).clip(0)
    return sides[..., 0] * sides[..., 1]


def xyxy_intersection(a: Array, b: Array) -> Array:
    """Return the box that each pair shares, which is inside out if they share nothing."""
    start = np.maximum(a[..., :2], b[..., :2])
    end = np.minimum(a[..., 2:4], b[..., 2:4])
    return np.concatenate([start, end], axis=-1)


def xyxy_iou(a: Array, b: Array) -> Array:
    """Return each pair's intersection over union."""
    shared = xyxy_area(xyxy_intersection(a, b))
    return shared / np.maximum(xyxy_area(a) + xyxy_area(b) - shared, 1e-12)


def xyxy_coverage(a: Array, b: Array) -> Array:
    """Return the share of each box of `a` that its partner in `b` covers."""
    return xyxy_area(xyxy_intersection(a, b)) / np.maximum(xyxy_area(a), 1e-12)


def xyxy_to_cxcywh(xyxy: Array) -> Array:
    return np.concatenate([xyxy_centres(xyxy), xyxy_sides(xyxy)], axis=-1)


def cxcywh_to_xyxy(cxcywh: Array) -> Array:
    centres = cxcywh[..., :2]
    half = cxcywh[..., 2:4] / 2
    return np.concatenate([centres - half, centres + half], axis=-1)


def xyxy_to_corners(xyxy: Array) -> Array:
    """Return (..., 4, 2) corners, clockwise on screen from the top left."""
    return xyxy[..., [[0, 1], [2, 1], [2, 3], [0, 3]]]


def corners_to_xyxy(corners: Array) -> Array:
    """Return the upright hull of (..., points, 2)."""
    return np.concatenate([corners.min(-2), corners.max(-2)], axis=-1)
