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
    kept = np.ones(len(boxes), dtype=bool)
    for found in overlaps(shapes, shapes, same_class=True):
        close = (found.other < found.row) & (found.iou(shapes, shapes) > iou)
        _suppress(kept, found.row[close], found.other[close])
    return kept


def _suppress(kept: Flags, worse: Ints, better: Ints) -> None:
    """Settle pairs in rounds: a box suppresses only once nothing can suppress it."""
    while len(worse):
        is_sure = ~np.isin(better, worse)
        kept[worse[is_sure & kept[better]]] = False
        is_open = kept[worse] & kept[better]
        worse = worse[is_open]
        better = better[is_open]
