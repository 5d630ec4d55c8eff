"""Which of a run's boxes suppression keeps, for all images at once.

A model's raw candidates overlap by the hundred, and `nms` never lists those pairs. Finished
predictions have few, which the matcher's own overlaps give without loading compiled code.
"""

import numpy as np

from studio.evaluation.columns import Boxes, Flags, Ints
from studio.evaluation.shapes import Shapes, overlaps


def survivors(boxes: Boxes, group: Ints, iou: float) -> Flags:
    """Mark the boxes that no better survivor of their image and group overlaps by over `iou`."""
    shapes = Shapes.upright(boxes.xyxy, group, boxes.image)
    if boxes.corners is not None:
        shapes = shapes.with_corners(boxes.corners)
    close = [np.empty((2, 0), np.int64)]
    for found in overlaps(shapes, shapes, same_class=True):
        is_close = (found.other < found.row) & (found.shared > iou * found.union(shapes, shapes))
        close.append(np.stack([found.other[is_close], found.row[is_close]]))
    earlier, later = pairs = np.hstack(close)
    # Of equal scores the left box wins, as in `nms`, so that a file's order changes nothing.
    left = shapes.xyxy[:, 0]
    later_wins = (boxes.score[later] == boxes.score[earlier]) & (left[later] < left[earlier])
    better, worse = np.where(later_wins, pairs[::-1], pairs)
    return _unsuppressed(len(boxes), better, worse)


def _unsuppressed(count: int, better: Ints, worse: Ints) -> Flags:
    """Settle pairs in rounds: a box suppresses only once nothing can suppress it."""
    kept = np.ones(count, dtype=bool)
    while len(worse):
        kept[worse[~np.isin(better, worse)]] = False
        is_open = kept[worse] & kept[better]
        worse = worse[is_open]
        better = better[is_open]
    return kept
