"""Box geometry in NumPy. Boxes lie on the last axis, and pairs broadcast against each other.

For every pair of two sets, pass `a[:, None]` and `b`. The losses have their own, with gradients.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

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


def xyxy_to_xywh(xyxy: Array) -> Array:
    return np.concatenate([xyxy[..., :2], xyxy_sides(xyxy)], axis=-1)


def xyxy_to_corners(xyxy: Array) -> Array:
    """Return (..., 4, 2) corners, clockwise on screen from the top left."""
    return xyxy[..., [[0, 1], [2, 1], [2, 3], [0, 3]]]


def corners_to_xyxy(corners: Array) -> Array:
    """Return the upright hull of (..., points, 2)."""
    return np.concatenate([corners.min(-2), corners.max(-2)], axis=-1)


def move_points(points: ArrayLike, zoom: ArrayLike = 1.0, offset: ArrayLike = 0.0) -> Array:
    """Scale boxes or corners by `zoom`, then shift them. Each is a number or an (x, y) pair."""
    pairs = np.asarray(points, dtype=np.float64).reshape(-1, 2)
    return (pairs * np.asarray(zoom) + np.asarray(offset)).reshape(np.shape(points))


def corners_area(corners: Array) -> Array:
    """Return the areas of polygons of (..., points, 2) corners."""
    return np.abs(_signed_area(corners))


def corners_shared_area(a: Array, b: Array) -> Array:
    """Return the area that each pair shares, for convex boxes of (..., 4, 2) corners.

    OpenCV's `intersectConvexConvex` fails where edges coincide, as those of duplicates do.
    """
    a, b = np.broadcast_arrays(a.astype(np.float64), b.astype(np.float64))
    winding = np.sign(_signed_area(b))[..., None, None]
    inside = a
    for i in range(4):
        start = b[..., i - 1, None, :]
        inside = _clip(inside, start, (b[..., i, None, :] - start) * winding)
    return np.minimum(corners_area(inside), corners_area(b))


def corners_iou(a: Array, b: Array) -> Array:
    """Return each pair's intersection over union, for convex boxes of (..., 4, 2) corners."""
    shared = corners_shared_area(a, b)
    return shared / np.maximum(corners_area(a) + corners_area(b) - shared, 1e-12)


def corners_around(points: Array) -> Array:
    """Return the (4, 2) corners of the smallest oriented box that holds (..., 2) points."""
    import cv2

    flat = points.reshape(-1, 2)
    return cv2.boxPoints(cv2.minAreaRect((flat - flat[0]).astype(np.float32))) + flat[0]


def _cross(a: Array, b: Array) -> Array:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def _signed_area(corners: Array) -> Array:
    relative = corners - corners[..., :1, :]
    return _cross(relative[..., :-1, :], relative[..., 1:, :]).sum(-1) / 2


def _clip(polygon: Array, start: Array, direction: Array) -> Array:
    """Cut polygons along a line. Each corner becomes two, so that all keep one shape.

    Corners beyond the line move to a point on it, where they add no area.
    """
    depth = _cross(direction, polygon - start)[..., None]
    next_depth = np.roll(depth, -1, axis=-2)
    crosses = (depth < 0) != (next_depth < 0)
    share = depth / np.where(crosses, depth - next_depth, 1)
    crossing = polygon + share * (np.roll(polygon, -1, axis=-2) - polygon)
    kept = np.where(depth < 0, start, polygon)
    pairs = np.stack([kept, np.where(crosses, crossing, kept)], axis=-2)
    return pairs.reshape(*polygon.shape[:-2], 2 * polygon.shape[-2], 2)
