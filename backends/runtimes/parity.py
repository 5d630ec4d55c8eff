"""Comparing two runtimes' boxes, which may come in different orders."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from backends.common.box_code import decoded
from backends.common.box_ops import Array, corners_to_xyxy
from backends.common.xywhr import is_xywhr, xywhr_to_corners

MAX_REORDERED = 3000
"""No detector reorders more rows than this, and pairing more would take long."""


def comparable_rows(boxes: Array, scores: Array, side: int) -> Array:
    """Join boxes, as shares of the input's side, to their scores.

    An oriented box becomes its hull and its sorted sides, which stay put when its turn wraps.
    """
    boxes = decoded(boxes)
    if is_xywhr(boxes):
        boxes = np.hstack([corners_to_xyxy(xywhr_to_corners(boxes)), np.sort(boxes[:, 2:4])])
    return np.hstack([boxes / side, scores])


def row_differences(expected: Array, actual: Array, tolerance: float) -> Array:
    """Pair whole rows one to one, and return the largest difference within each pair.

    Rows that agree within `tolerance` where they stand are left there.
    """
    if expected.shape != actual.shape:
        return np.full(max(len(expected), len(actual)), np.inf)
    differences = np.nan_to_num(np.abs(expected - actual).max(1), nan=np.inf, posinf=np.inf)
    moved = np.flatnonzero(differences > tolerance)
    if 0 < len(moved) <= MAX_REORDERED and np.isfinite(differences).all():
        costs = cdist(expected[moved], actual[moved], "chebyshev")
        differences[moved] = costs[linear_sum_assignment(costs)]
    return differences
