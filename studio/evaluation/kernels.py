"""The matcher's steps, each on whole columns. Detections are sorted by image and falling score."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from studio.evaluation.columns import Flags, Floats, Ints
from studio.evaluation.neighbours import BATCH
from studio.evaluation.shapes import Shapes, overlaps

Codes = NDArray[np.int8]

# What a label asks of detections.
ABSENT, WANTED, OPTIONAL, ABSORBING = 0, 1, 2, 3
# What became of a detection.
FALSE, HIT, IGNORED = 0, 1, 2


class Pairs(NamedTuple):
    """Detections and the labels that they could take."""

    box: Ints
    label: Ints
    overlap: Floats

    def take(self, rows: Ints) -> "Pairs":
        return Pairs(self.box[rows], self.label[rows], self.overlap[rows])


def candidates(
    boxes: Shapes, active: Flags, labels: Shapes, gt_status: Codes, least: float
) -> Pairs:
    """Return the pairs that overlap enough to match, in no order."""
    parts = [Pairs(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))]
    for has_class in (True, False):
        rows = np.flatnonzero((gt_status != ABSENT) & ((labels.class_id >= 0) == has_class))
        rivals = labels.take(rows)
        for found in overlaps(boxes, rivals, same_class=has_class):
            label = rows[found.other]
            is_crowd = gt_status[label] == ABSORBING
            overlap = np.where(is_crowd, found.coverage(boxes), found.iou(boxes, rivals))
            enough = np.flatnonzero((overlap >= least) & active[found.row])
            parts.append(Pairs(found.row, label, overlap).take(enough))
    return Pairs(*map(np.concatenate, zip(*parts, strict=True)))


def by_overlap(pairs: Pairs, earlier_label_first: bool) -> Pairs:
    """Sort pairs by detection, and each detection's by falling overlap."""
    pairs = pairs.take(np.argsort(pairs.box, kind="stable"))
    is_first = firsts(pairs.box)
    several = np.flatnonzero(~(is_first & np.roll(is_first, -1)))
    box, label, overlap = pairs.take(several)
    order = np.arange(len(is_first))
    order[several] = several[np.lexsort((label if earlier_label_first else -label, -overlap, box))]
    return pairs.take(order)


def firsts(values: Ints) -> Flags:
    """Mark where each run of equal values begins."""
    is_first = np.ones(len(values), dtype=bool)
    is_first[1:] = values[1:] != values[:-1]
    return is_first


def assign(box: Ints, label: Ints, is_exclusive: Flags) -> Ints:
    """Return the pairs that result if each detection in turn takes its best free label.

    Pairs are sorted by detection, and then by its preference. All detections ask at once, and one
    that loses a label to a better detection asks for its next. That deferred acceptance ends as
    taking turns would, because every label ranks the detections alike.
    """
    nobody = len(box)
    is_first = np.append(firsts(box), True)
    holder = np.full(len(is_exclusive), nobody)
    holds = np.zeros(len(box), dtype=bool)
    asking = np.flatnonzero(is_first[:-1])
    while len(asking):
        holds[asking] = True
        asking = asking[is_exclusive[label[asking]]]
        wanted = label[asking]
        before = holder[wanted]
        np.minimum.at(holder, wanted, asking)
        won = holder[wanted] == asking
        lost = np.concatenate([asking[~won], before[won & (before != nobody)]])
        holds[lost] = False
        asking = lost[~is_first[lost + 1]] + 1
    return np.flatnonzero(holds)


def ranks(image: Ints, group: Ints, active: Flags) -> Ints:
    """Count the active detections of the same image and group that come before each one."""
    rank = np.empty(len(image), np.int64)
    # A few whole images at a time stay in the processor's cache.
    for start, end in pairwise([*np.unique(image.searchsorted(image[::BATCH])), len(image)]):
        order = start + by_group(group[start:end])
        is_active = active[order]
        before = is_active.cumsum() - is_active
        is_first = firsts(image[order]) | firsts(group[order])
        rank[order] = before - np.maximum.accumulate(before * is_first)
    return rank


def by_group(group: Ints) -> Ints:
    """Return the stable order of small numbers, which NumPy sorts in linear time."""
    return np.argsort(group.astype(np.min_scalar_type(group.max(initial=0))), kind="stable")


def split_by_class(rows: Ints, class_id: Ints, classes: int) -> list[Ints]:
    """Deal rows out to their classes, keeping their order."""
    own = class_id[rows]
    return np.split(rows[by_group(own)], np.bincount(own, minlength=classes).cumsum())[:classes]
