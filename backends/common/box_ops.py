"""Box geometry in NumPy. Boxes lie on the last axis, and pairs broadcast against each other.

For every pair of two sets, pass `a[:, None]` and `b`. The losses have their own, with gradients.
"""

from typing import Any, cast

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
    width = np.maximum(xyxy[..., 2] - xyxy[..., 0], 0)
    return cast(Array, width * np.maximum(xyxy[..., 3] - xyxy[..., 1], 0))


def xyxy_intersection(a: Array, b: Array) -> Array:
    """Return the box that each pair shares, which is inside out if they share nothing."""
    start = np.maximum(a[..., :2], b[..., :2])
    end = np.minimum(a[..., 2:4], b[..., 2:4])
    return np.concatenate([start, end], axis=-1)


def xyxy_shared_area(a: Array, b: Array) -> Array:
    """Return the area that each pair shares."""
    width = np.minimum(a[..., 2], b[..., 2]) - np.maximum(a[..., 0], b[..., 0])
    height = np.minimum(a[..., 3], b[..., 3]) - np.maximum(a[..., 1], b[..., 1])
    return cast(Array, np.maximum(width, 0) * np.maximum(height, 0))


def xyxy_iou(a: Array, b: Array) -> Array:
    """Return each pair's intersection over union."""
    shared = xyxy_shared_area(a, b)
    return shared / np.maximum(xyxy_area(a) + xyxy_area(b) - shared, 1e-12)


def xyxy_coverage(a: Array, b: Array) -> Array:
    """Return the share of each box of `a` that its partner in `b` covers."""
    return xyxy_shared_area(a, b) / np.maximum(xyxy_area(a), 1e-12)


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
    # NumPy reduces long rows many times faster than a short middle axis.
    points = np.ascontiguousarray(np.moveaxis(corners, (-2, -1), (0, 1)))
    return np.stack([*points.min(0), *points.max(0)], axis=-1)


def move_points(points: ArrayLike, zoom: ArrayLike = 1.0, offset: ArrayLike = 0.0) -> Array:
    """Scale boxes or corners by `zoom`, then shift them. Each is a number or an (x, y) pair."""
    pairs = np.asarray(points, dtype=np.float64).reshape(-1, 2)
    return (pairs * np.asarray(zoom) + np.asarray(offset)).reshape(np.shape(points))


def corners_area(corners: Array) -> Array:
    """Return the areas of polygons of (..., points, 2) corners."""
    return np.abs(_signed_area(corners))


def corners_shared_area(a: Array, b: Array) -> Array:
    """Return the area that each pair of (..., 4, 2) corners shares. They need not be convex."""
    # Importing numba takes longer than most commands do.
    from backends.common.compiled import shared_areas

    a, b = np.broadcast_arrays(a, b)
    flat_a, flat_b = (np.array(each, np.float64, order="C").reshape(-1, 4, 2) for each in (a, b))
    rows = np.arange(len(flat_a))
    return np.reshape(shared_areas(flat_a, rows, flat_b, rows), a.shape[:-2])


def corners_iou(a: Array, b: Array) -> Array:
    """Return each pair's intersection over union, for boxes of (..., 4, 2) corners."""
    shared = corners_shared_area(a, b)
    return shared / np.maximum(corners_area(a) + corners_area(b) - shared, 1e-12)


def corners_around(points: Array) -> Array:
    """Return the (4, 2) corners of the smallest oriented box that holds (..., 2) points."""
    import cv2

    flat = points.reshape(-1, 2)
    return cv2.boxPoints(cv2.minAreaRect((flat - flat[0]).astype(np.float32))) + flat[0]


def corners_uncrossed(corners: Array) -> Array:
    """Put (N, 4, 2) corners whose sides cross, as in a Z, in order around their outline."""
    sides = np.roll(corners, -1, axis=1) - corners
    turns = _cross(sides, np.roll(sides, -1, axis=1))
    crossed = ((turns > 0).sum(1) == 2) & ((turns < 0).sum(1) == 2)
    if not crossed.any():
        return corners
    spokes = corners - corners.mean(1, keepdims=True)
    order = np.argsort(np.arctan2(spokes[..., 1], spokes[..., 0]), axis=1)
    return np.where(
        crossed[:, None, None], np.take_along_axis(corners, order[..., None], axis=1), corners
    )


def corners_are_clockwise(corners: Array) -> Array:
    """Tell which polygons of (..., points, 2) corners run clockwise on screen."""
    return _signed_area(corners) >= 0


def corners_are_turned(corners: Array) -> Array:
    """Tell which (N, 4, 2) corners outline something other than their hull. NaN ones do not."""
    return corners_area(corners_uncrossed(corners)) < 0.99 * xyxy_area(corners_to_xyxy(corners))


def corners_heading(corners: Array) -> Array:
    """Return the direction of each box's longer sides, in radians clockwise on screen."""
    along = corners[..., 1, :] - corners[..., 0, :] + corners[..., 2, :] - corners[..., 3, :]
    across = corners[..., 3, :] - corners[..., 0, :] + corners[..., 2, :] - corners[..., 1, :]
    is_longer = (along**2).sum(-1, keepdims=True) >= (across**2).sum(-1, keepdims=True)
    axis = np.where(is_longer, along, across)
    return np.asarray(np.arctan2(axis[..., 1], axis[..., 0]))


def corners_turned(corners: Array, radians: Array) -> Array:
    """Turn each box about its centre, clockwise on screen."""
    centre = corners.mean(-2, keepdims=True)
    x, y = np.moveaxis(corners - centre, -1, 0)
    cos = np.cos(radians)[..., None]
    sin = np.sin(radians)[..., None]
    return np.asarray(centre + np.stack([x * cos - y * sin, x * sin + y * cos], axis=-1))


def _cross(a: Array, b: Array) -> Array:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def _signed_area(corners: Array) -> Array:
    relative = corners - corners[..., :1, :]
    return _cross(relative[..., :-1, :], relative[..., 1:, :]).sum(-1) / 2
