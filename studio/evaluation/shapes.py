"""Labels or detections as they are matched, upright or oriented, and how much they overlap."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from backends.common.box_ops import (
    corners_area,
    corners_to_xyxy,
    corners_uncrossed,
    xyxy_area,
    xyxy_shared_area,
    xyxy_to_corners,
)
from studio.evaluation.columns import Flags, Floats, Ints, as_rows
from studio.evaluation.neighbours import nearby_pairs

NO_CORNERS = np.empty((0, 4, 2))


@dataclass(frozen=True)
class Shapes:
    xyxy: Floats
    class_id: Ints
    image: Ints
    corners: Floats
    """(N, 4, 2) if the shapes are oriented, and else empty."""
    oriented: bool

    @classmethod
    def upright(cls, xyxy: Floats, class_id: Ints, image: Ints) -> "Shapes":
        return cls(xyxy, class_id, image, NO_CORNERS, oriented=False)

    def with_corners(self, corners: Floats | None) -> "Shapes":
        """Make them oriented. A box whose corners are missing or NaN is one at angle 0."""
        quads = xyxy_to_corners(self.xyxy).astype(np.float64)
        if corners is not None:
            given = corners.reshape(-1, 4, 2)
            quads = corners_uncrossed(np.where(np.isnan(given), quads, given))
        # A stated hull may have been cut at the image's edge.
        hulls = corners_to_xyxy(quads)
        return replace(self, xyxy=hulls, corners=np.ascontiguousarray(quads), oriented=True)

    def __len__(self) -> int:
        return len(self.xyxy)

    def take(self, index: Ints | Flags) -> "Shapes":
        rows = as_rows(index)
        corners = self.corners.take(rows, 0) if self.oriented else NO_CORNERS
        columns = (self.xyxy.take(rows, 0), self.class_id[rows], self.image[rows])
        return Shapes(*columns, corners, self.oriented)

    @cached_property
    def area(self) -> Floats:
        """Of an oriented box itself: its hull grows up to many times as it turns."""
        return corners_area(self.corners) if self.oriented else xyxy_area(self.xyxy)


class Overlaps(NamedTuple):
    """Pairs of a row of one set of shapes and a row of another."""

    row: Ints
    other: Ints
    shared: Floats
    """The area that they share, which is above 0."""

    def union(self, a: Shapes, b: Shapes) -> Floats:
        return a.area[self.row] + b.area[self.other] - self.shared

    def iou(self, a: Shapes, b: Shapes) -> Floats:
        return self.shared / self.union(a, b).clip(1e-12)

    def coverage(self, a: Shapes) -> Floats:
        """Return the share of the first shape that the other covers."""
        return self.shared / a.area[self.row].clip(1e-12)


def overlaps(a: Shapes, b: Shapes, same_class: bool = False) -> Iterator[Overlaps]:
    """Yield, in batches, the pairs of shapes of one image that overlap."""
    a_group = a.image
    b_group = b.image
    if same_class:
        classes = max(a.class_id.max(initial=0), b.class_id.max(initial=0)) + 2
        a_group = a.image * classes + a.class_id
        b_group = b.image * classes + b.class_id
    for row, other in nearby_pairs(a.xyxy, a_group, b.xyxy, b_group):
        shared = xyxy_shared_area(a.xyxy.take(row, 0), b.xyxy.take(other, 0))
        found = _positive(row, other, shared)
        if a.oriented:
            # Importing numba takes longer than scoring most upright datasets does.
            from backends.common.compiled import shared_areas

            shared = shared_areas(a.corners, found.row, b.corners, found.other)
            found = _positive(found.row, found.other, shared)
        yield found


def _positive(row: Ints, other: Ints, shared: Floats) -> Overlaps:
    kept = np.flatnonzero(shared > 0)
    return Overlaps(row[kept], other[kept], shared[kept])


class Best:
    """For each row, the highest value that it was offered, and with which other row, or -1."""

    def __init__(self, rows: int):
        self.value = np.zeros(rows)
        self._other = np.full(rows, np.iinfo(np.int64).max)

    def offer(self, row: Ints, other: Ints, value: Floats) -> None:
        """Of equal values, the one with the earlier other row wins."""
        self._other[row[value > self.value[row]]] = np.iinfo(np.int64).max
        np.maximum.at(self.value, row, value)
        won = value == self.value[row]
        np.minimum.at(self._other, row[won], other[won])

    @property
    def other(self) -> Ints:
        return np.where(self.value > 0, self._other, -1)


def nearest(a: Shapes, b: Shapes, usable: Flags | None = None) -> tuple[Floats, Ints]:
    """Return the IoU and row of each shape's nearest other, each as (2, N).

    The first is the nearest of its own class, and the second that of any other class.
    """
    best = Best(2 * len(a))
    for found in overlaps(a, b):
        iou = found.iou(a, b) if usable is None else found.iou(a, b) * usable[found.other]
        is_other_class = a.class_id[found.row] != b.class_id[found.other]
        best.offer(found.row + len(a) * is_other_class, found.other, iou)
    return best.value.reshape(2, -1), best.other.reshape(2, -1)


def most_covered(shapes: Shapes, usable: Flags) -> Floats:
    """Return the largest share of each shape that one of the usable others covers."""
    covered = np.zeros(len(shapes))
    for found in overlaps(shapes, shapes):
        counts = usable[found.other] & (found.row != found.other)
        np.maximum.at(covered, found.row[counts], found.coverage(shapes)[counts])
    return covered
