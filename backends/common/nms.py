"""Class-wise non-maximum suppression that stays fast on the boxes of a whole survey."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from backends.common.box_ops import corners_iou, corners_to_xyxy, xyxy_iou, xyxy_sides


def nms(
    xyxy: NDArray[np.number],
    scores: NDArray[np.floating],
    class_id: NDArray[np.integer],
    iou: float,
) -> NDArray[np.intp]:
    """Return the indices of the boxes that survive, best first."""
    by_place = np.lexsort((xyxy[:, 0], class_id))
    by_score = np.argsort(-scores[by_place], kind="stable")
    boxes = xyxy[by_place].astype(np.float64)
    classes = class_id[by_place].astype(np.int64)
    return by_place[by_score[_survivors(boxes, classes, by_score, iou)[by_score]]]


def oriented_nms(
    corners: NDArray[np.floating],
    scores: NDArray[np.floating],
    class_id: NDArray[np.integer],
    iou: float,
) -> NDArray[np.intp]:
    """Suppress as `nms` does, by the overlap of (N, 4, 2) corners.

    Ships that lie side by side on a diagonal have hulls that overlap almost entirely.
    """
    hulls = corners_to_xyxy(corners)
    by_left = np.argsort(hulls[:, 0])
    lefts = hulls[by_left, 0]
    widest = xyxy_sides(hulls)[:, 0].max(initial=0)
    settled = np.zeros(len(hulls), dtype=bool)
    kept = []
    for best in np.argsort(-scores, kind="stable"):
        if settled[best]:
            continue
        kept.append(best)
        settled[best] = True
        near = by_left[slice(*lefts.searchsorted([hulls[best, 0] - widest, hulls[best, 2]]))]
        near = near[~settled[near] & (class_id[near] == class_id[best])]
        near = near[xyxy_iou(hulls[best], hulls[near]) > 0]
        if len(near):
            settled[near] = corners_iou(corners[best], corners[near]) > iou
    return np.array(kept, dtype=np.intp)


@njit(cache=True, nogil=True)
def _survivors(
    boxes: NDArray[np.float64], classes: NDArray[np.int64], by_score: NDArray[np.intp], iou: float
) -> NDArray[np.bool_]:
    """Mark the survivors of boxes sorted by class and left edge, so that rivals are neighbours."""
    kept = np.zeros(len(boxes), np.bool_)
    settled = np.zeros(len(boxes), np.bool_)
    for i in by_score:
        if settled[i]:
            continue
        kept[i] = settled[i] = True
        left, top, right, bottom = boxes[i]
        area = (right - left) * (bottom - top)
        farthest = right - (right - left) / iou
        j = i
        while j > 0 and classes[j - 1] == classes[i] and boxes[j - 1, 0] >= farthest:
            j -= 1
        while j < len(boxes) and classes[j] == classes[i] and boxes[j, 0] < right:
            height = min(bottom, boxes[j, 3]) - max(top, boxes[j, 1])
            if height > 0 and not settled[j]:
                shared = height * (min(right, boxes[j, 2]) - max(left, boxes[j, 0]))
                other = (boxes[j, 2] - boxes[j, 0]) * (boxes[j, 3] - boxes[j, 1])
                settled[j] = shared > iou * (area + other - shared)
            j += 1
    return kept
