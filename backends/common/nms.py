"""Class-wise non-maximum suppression that stays fast on the boxes of a whole survey."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from backends.common import suppression
from backends.common.box_ops import corners_area, corners_to_xyxy, xyxy_area


def nms(
    xyxy: NDArray[np.number],
    scores: NDArray[np.floating],
    class_id: NDArray[np.integer],
    iou: float,
    compiled: bool = True,
) -> NDArray[np.intp]:
    """Return the indices of the boxes that survive, best first. Of equal ones the left one wins.

    For a single call on few boxes, loading `compiled` code takes longer than it saves.
    """
    return _suppress(xyxy, None, scores, class_id, iou, compiled)


def oriented_nms(
    corners: NDArray[np.floating],
    scores: NDArray[np.floating],
    class_id: NDArray[np.integer],
    iou: float,
) -> NDArray[np.intp]:
    """Suppress as `nms` does, by the overlap of (N, 4, 2) corners.

    Ships that lie side by side on a diagonal have hulls that overlap almost entirely.
    """
    return _suppress(corners_to_xyxy(corners), corners, scores, class_id, iou, compiled=True)


def _suppress(
    xyxy: NDArray[np.number],
    corners: NDArray[np.floating] | None,
    scores: NDArray[np.floating],
    class_id: NDArray[np.integer],
    iou: float,
    compiled: bool,
) -> NDArray[np.intp]:
    by_place = np.lexsort((xyxy[:, 0], class_id))
    by_score = np.argsort(-scores[by_place], kind="stable")
    edges = xyxy.take(by_place, 0).T.astype(np.float64, order="C")
    outlines = None if corners is None else corners[by_place].astype(np.float64, order="C")
    areas = xyxy_area(edges.T) if outlines is None else corners_area(outlines)
    columns: list[Any] = [*edges, areas, class_id[by_place].astype(np.int64), by_score]
    if compiled:
        from backends.common.compiled import survivors

        kept = survivors(outlines, iou, *columns)
    else:
        lists = [column.tolist() for column in columns]
        kept = suppression.survivors(outlines, iou, *lists)
    return by_place[by_score[kept[by_score]]]
