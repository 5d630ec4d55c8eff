"""Class-wise non-maximum suppression that stays fast on the boxes of a whole survey."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from backends.common.box_ops import corners_to_xyxy, xyxy_area
from backends.common.polygons import Floats, area, new_scratch, shared_area


def nms(
    xyxy: NDArray[np.number],
    scores: NDArray[np.floating],
    class_id: NDArray[np.integer],
    iou: float,
) -> NDArray[np.intp]:
    """Return the indices of the boxes that survive, best first."""
    return _suppress(xyxy, None, scores, class_id, iou)


def oriented_nms(
    corners: NDArray[np.floating],
    scores: NDArray[np.floating],
    class_id: NDArray[np.integer],
    iou: float,
) -> NDArray[np.intp]:
    """Suppress as `nms` does, by the overlap of (N, 4, 2) corners.

    Ships that lie side by side on a diagonal have hulls that overlap almost entirely.
    """
    return _suppress(corners_to_xyxy(corners), corners, scores, class_id, iou)


def _suppress(
    xyxy: NDArray[np.number],
    corners: NDArray[np.floating] | None,
    scores: NDArray[np.floating],
    class_id: NDArray[np.integer],
    iou: float,
) -> NDArray[np.intp]:
    by_place = np.lexsort((xyxy[:, 0], class_id))
    by_score = np.argsort(-scores[by_place], kind="stable")
    hulls = xyxy[by_place].astype(np.float64)
    outlines = None if corners is None else corners[by_place].astype(np.float64, order="C")
    areas = xyxy_area(hulls) if outlines is None else _areas(outlines)
    classes = class_id[by_place].astype(np.int64)
    kept = _survivors(hulls, outlines, areas, classes, by_score, iou)
    return by_place[by_score[kept[by_score]]]


@njit(cache=True, nogil=True)
def _areas(corners: Floats) -> Floats:
    return np.array([area(quad) for quad in corners])


@njit(cache=True, nogil=True)
def _survivors(
    hulls: Floats,
    corners: Floats | None,
    areas: Floats,
    classes: NDArray[np.int64],
    by_score: NDArray[np.intp],
    iou: float,
) -> NDArray[np.bool_]:
    """Mark the survivors of boxes sorted by class and left edge, so that rivals are neighbours."""
    kept = np.zeros(len(hulls), np.bool_)
    settled = np.zeros(len(hulls), np.bool_)
    scratch = new_scratch()
    # A rival that began further left would have too little of its area beside this box.
    reach = 1 / iou if corners is None else 2 / iou
    for i in by_score:
        if settled[i]:
            continue
        kept[i] = settled[i] = True
        left, top, right, bottom = hulls[i]
        farthest = right - (right - left) * reach
        j = i
        while j > 0 and classes[j - 1] == classes[i] and hulls[j - 1, 0] >= farthest:
            j -= 1
        while j < len(hulls) and classes[j] == classes[i] and hulls[j, 0] < right:
            height = min(bottom, hulls[j, 3]) - max(top, hulls[j, 1])
            if height > 0 and not settled[j]:
                both = areas[i] + areas[j]
                shared = height * (min(right, hulls[j, 2]) - max(left, hulls[j, 0]))
                # Hulls share at least as much as their boxes do, and cost far less.
                if corners is not None and shared > iou * (both - shared):
                    shared = shared_area(corners[i], corners[j], scratch)
                settled[j] = shared > iou * (both - shared)
            j += 1
    return kept
