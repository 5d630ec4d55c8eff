"""One geometry for boxes of either kind. An outline is (..., 4) xyxy or (..., 4, 2) corners.

Pairs broadcast as in `box_ops`. Where only one side is oriented, its hull stands in, as in scoring.
"""

from typing import TYPE_CHECKING

import numpy as np

from backends.common.box_code import decoded
from backends.common.box_ops import (
    Array,
    corners_area,
    corners_shared_area,
    corners_to_xyxy,
    xyxy_area,
    xyxy_shared_area,
)
from backends.common.detections import corners_of
from backends.common.xywhr import is_xywhr, xywhr_to_corners

if TYPE_CHECKING:
    import supervision as sv


def outlines_of(found: "sv.Detections") -> Array:
    corners = corners_of(found)
    return found.xyxy if corners is None else corners


def outlines_from(boxes: Array) -> Array:
    """Convert a network's boxes, which are xyxy, xywhr or an oriented head's."""
    boxes = decoded(boxes)
    return xywhr_to_corners(boxes) if is_xywhr(boxes) else boxes


def has_corners(outlines: Array) -> bool:
    return bool(outlines.shape[-1] == 2)


def outline_hull(outlines: Array) -> Array:
    return corners_to_xyxy(outlines) if has_corners(outlines) else outlines


def outline_area(outlines: Array) -> Array:
    return corners_area(outlines) if has_corners(outlines) else xyxy_area(outlines)


def outline_iou(a: Array, b: Array) -> Array:
    """Return each pair's intersection over union."""
    a, b = _of_one_kind(a, b)
    shared = _shared_area(a, b)
    return shared / np.maximum(outline_area(a) + outline_area(b) - shared, 1e-12)


def outline_coverage(a: Array, b: Array) -> Array:
    """Return the share of each outline of `a` that its partner in `b` covers."""
    a, b = _of_one_kind(a, b)
    return _shared_area(a, b) / np.maximum(outline_area(a), 1e-12)


def _of_one_kind(a: Array, b: Array) -> tuple[Array, Array]:
    return (a, b) if has_corners(a) == has_corners(b) else (outline_hull(a), outline_hull(b))


def _shared_area(a: Array, b: Array) -> Array:
    shared = np.asarray(xyxy_shared_area(outline_hull(a), outline_hull(b)))
    if has_corners(a):
        # Most pairs lie apart, which their hulls tell far more cheaply.
        meet = shared > 0
        a, b = np.broadcast_arrays(a, b)
        shared[meet] = corners_shared_area(a[meet], b[meet])
    return shared
