"""The region whose labels would teach the model most: where it is least sure."""

import numpy as np
import supervision as sv

from backends.common.box_ops import Array, xyxy_centres, xyxy_coverage, xyxy_iou, xyxy_sides
from studio.datasets.dataset import Sample
from studio.datasets.finished import SAME_OBJECT, centred_in

SIDE_IN_OBJECTS = 5
CANDIDATES = 200
MAX_FINISHED_SHARE = 0.05


def region_around(centres: Array, length: float, size: tuple[int, int]) -> Array:
    """Place squares that hold a few rows of objects of this length, within the image."""
    side = np.minimum(round(SIDE_IN_OBJECTS * length), size)
    corner = (centres - side / 2).clip(0, size - side).round()
    return np.concatenate([corner, corner + side], axis=-1)


def suggest_region(found: sv.Detections, threshold: float, sample: Sample) -> list[float] | None:
    """Find the unfinished square with the most doubt among its unanswered proposals."""
    if sample.done or not len(found):
        return None
    assert found.confidence is not None
    # It is 1 at the threshold, and falls to 0 toward no confidence and toward certainty.
    doubt = np.minimum(found.confidence / threshold, (1 - found.confidence) / (1 - threshold)) ** 2
    is_open = ~centred_in(found.xyxy, sample.finished)
    for box in [*sample.labels.xyxy, *sample.rejected]:
        is_open &= xyxy_iou(found.xyxy, np.array(box)) < SAME_OBJECT
    xyxy = found.xyxy[is_open]
    doubt = doubt[is_open]
    if not len(xyxy):
        return None
    length = float(np.median(xyxy_sides(found.xyxy[:CANDIDATES]).max(1)))
    centres = xyxy_centres(xyxy[np.argsort(-doubt)[:CANDIDATES]])
    squares = region_around(centres, length, sample.size)
    finished = np.array(sample.finished).reshape(-1, 4)
    squares = squares[xyxy_coverage(squares[:, None], finished).sum(1) <= MAX_FINISHED_SHARE]
    return max(squares.tolist(), key=lambda box: doubt[centred_in(xyxy, [box])].sum(), default=None)
