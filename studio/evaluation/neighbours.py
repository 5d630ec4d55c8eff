"""Find the pairs of boxes that touch, in time that grows with the boxes and not with their square.

The plane is cut into horizontal strips. Within a group and a strip, boxes are sorted by their left
edge, so those that another box can touch are a run of that order.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Literal

import numpy as np

from studio.evaluation.columns import Flags, Floats, Ints

BOXES_IN_STRIP = 64
X_STEPS = 2**16
BATCH = 2**15
"""Boxes or pairs that are handled at once, so that they stay in the processor's cache."""


def nearby_pairs(a: Floats, a_group: Ints, b: Floats, b_group: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Yield batches of rows of `a`, in rising order, and of `b`.

    Every pair of one group whose xyxy boxes touch occurs once, among others that lie close.
    """
    if not len(b):
        return
    strips = _Strips(b, b_group)
    for start in range(0, len(a), BATCH):
        batch = slice(start, start + BATCH)
        for rows, others in strips.near(a[batch], a_group[batch]):
            yield rows + start, others


def runs(starts: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """Spell out runs of successive numbers: which run each is in, and the number."""
    run = np.repeat(np.arange(len(starts)), lengths)
    return run, np.arange(len(run)) + (starts - lengths.cumsum() + lengths)[run]


def _places(keys: Ints, values: Ints, side: Literal["left", "right"]) -> Ints:
    """Search only the short stretch of the sorted keys in which a batch's values lie."""
    if not len(values):
        return values
    start, end = keys.searchsorted([values.min(), values.max()], side)
    return np.asarray(start + keys[start:end].searchsorted(values, side))


class _Strips:
    def __init__(self, xyxy: Floats, group: Ints):
        # A stray box far outside must not coarsen the grid, so the outermost share its edge cells.
        some = xyxy[:: len(xyxy) // 1000 + 1]
        self.origin = np.sort(some[:, :2], axis=0)[len(some) // 100]
        far_corner = np.sort(some[:, 2:], axis=0)[-1 - len(some) // 100]
        width, height = np.maximum(far_corner - self.origin, 1)
        fullest = np.unique(group, return_counts=True)[1].max()
        # Thinner strips than the boxes would only repeat them.
        most = height / max(2 * float(np.mean((some[:, 3] - some[:, 1]).clip(max=height))), 1e-9)
        self.count = max(int(min(fullest // BOXES_IN_STRIP, most)), 1)
        self.steps = (X_STEPS / width, self.count / height)
        rows, is_top, left, right = self._keys(xyxy, group)
        order = np.argsort(left)
        self.rows = rows[order]
        self.is_top = is_top[order]
        self.top = xyxy[self.rows, 1]
        self.bottom = xyxy[self.rows, 3]
        self.left = left[order]
        self.reach = np.maximum.accumulate(right[order])

    def near(self, xyxy: Floats, group: Ints) -> Iterator[tuple[Ints, Ints]]:
        rows, is_top, left, right = self._keys(xyxy, group)
        top = xyxy[:, 1].take(rows)
        bottom = xyxy[:, 3].take(rows)
        first = _places(self.reach, left, "left")
        lengths = (_places(self.left, right, "right") - first).clip(0)
        cuts = np.flatnonzero(np.diff(lengths.cumsum() // (8 * BATCH))) + 1
        for start, end in pairwise([0, *cuts, len(rows)]):
            own, other = runs(first[start:end], lengths[start:end])
            own += start
            is_level = (top[own] <= self.bottom[other]) & (bottom[own] >= self.top[other])
            if self.count > 1:
                # Two boxes can share several strips. The first is where one of them begins.
                is_level &= is_top[own] | self.is_top[other]
            level = np.flatnonzero(is_level)
            yield rows[own[level]], self.rows[other[level]]

    def _keys(self, xyxy: Floats, group: Ints) -> tuple[Ints, Flags, Ints, Ints]:
        """For each box and strip: the row, whether it begins there, and its edges' sort keys."""
        left, right = (self._cell(xyxy[:, i], 0, X_STEPS) for i in (0, 2))
        if self.count == 1:
            base = group * X_STEPS
            return np.arange(len(xyxy)), np.ones(len(xyxy), bool), base + left, base + right
        top, bottom = (self._cell(xyxy[:, i], 1, self.count) for i in (1, 3))
        rows, strip = runs(top, (bottom - top + 1).clip(0))
        base = (group[rows] * self.count + strip) * X_STEPS
        return rows, strip == top[rows], base + left[rows], base + right[rows]

    def _cell(self, values: Floats, axis: int, cells: int) -> Ints:
        place = (values - self.origin[axis]) * self.steps[axis]
        return np.asarray(place.clip(0, cells - 1).astype(np.int64))
