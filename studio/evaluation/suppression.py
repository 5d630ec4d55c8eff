"""Which of a run's boxes suppression keeps, for all images at once."""

import numpy as np

from backends.common.nms import nms, oriented_nms
from studio.evaluation.columns import Boxes, Flags, Ints
from studio.evaluation.shapes import Shapes, overlaps

FEW_PAIRS = 100_000
"""Suppressing so many overlaps in plain Python is quicker than loading compiled code."""


def survivors(boxes: Boxes, group: Ints, iou: float) -> Flags:
    """Mark the boxes that no better survivor of their image and group overlaps by over `iou`."""
    shapes = Shapes.upright(boxes.xyxy, group, boxes.image)
    cell = boxes.image * (group.max(initial=0) + 1) + group
    kept = np.zeros(len(boxes), dtype=bool)
    if boxes.corners is not None:
        corners = shapes.with_corners(boxes.corners).corners
        kept[oriented_nms(corners, boxes.score, cell, iou)] = True
    elif (rows := _rivals_if_few(shapes, iou)) is None:
        kept[nms(boxes.xyxy, boxes.score, cell, iou)] = True
    else:
        best = nms(boxes.xyxy[rows], boxes.score[rows], cell[rows], iou, compiled=False)
        kept[:] = True
        kept[np.delete(rows, best)] = False
    return kept


def _rivals_if_few(shapes: Shapes, iou: float) -> Ints | None:
    """Return the boxes that another of their image and class overlaps, or None if many do."""
    has_rival = np.zeros(len(shapes), dtype=bool)
    pairs = 0
    for found in overlaps(shapes, shapes, same_class=True):
        is_close = (found.row != found.other) & (found.iou(shapes, shapes) >= iou)
        has_rival[found.row[is_close]] = True
        pairs += int(np.count_nonzero(is_close))
        if pairs > FEW_PAIRS:
            return None
    return np.flatnonzero(has_rival)
