"""Class-wise non-maximum suppression that stays fast on the boxes of a whole survey."""

import numpy as np
from numba import njit
from numpy.typing import NDArray


def nms(
    xyxy: NDArray[np.number],
    scores: NDArray[np.floating],
    class_id: NDArray[np.integer],
    iou: float,
) -> NDArray[np.intp]:
    """The indices of the boxes that survive, best first."""
    by_place = np.lexsort((xyxy[:, 0], class_id))
    by_score = np.argsort(-scores[by_place], kind="stable")
    boxes, classes = xyxy[by_place].astype(np.float64), class_id[by_place].astype(np.int64)
    return by_place[by_score[_survivors(boxes, classes, by_score, iou)[by_score]]]


@njit(cache=True, nogil=True)
def _survivors(
    boxes: NDArray[np.float64], classes: NDArray[np.int64], by_score: NDArray[np.intp], iou: float
) -> NDArray[np.bool_]:
    """Boxes are sorted by class and left edge, so a box's rivals stand right beside it."""
    kept, settled = np.zeros(len(boxes), np.bool_), np.zeros(len(boxes), np.bool_)
    for i in by_score:
        if settled[i]:
            continue
        kept[i] = settled[i] = True
        left, top, right, bottom = boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3]
        area, farthest = (right - left) * (bottom - top), right - (right - left) / iou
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
