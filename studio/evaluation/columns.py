"""The labels and the detections of many images, each as one set of columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from backends.common.box_ops import xyxy_to_corners
from studio.datasets.dataset import Sample
from studio.datasets.finished import as_scored
from studio.datasets.labels import Labels
from studio.datasets.predictions import Columns, Predictions, columns_of

if TYPE_CHECKING:
    import supervision as sv

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]


def starts_of(group: Ints, groups: int) -> Ints:
    """Where each group begins in a column that is sorted by group, and where the last one ends."""
    return np.searchsorted(group, np.arange(groups + 1))


def as_rows(index: Ints | Flags) -> Ints:
    """Turn a mask into positions, for `take`, which is several times as fast as indexing."""
    return np.flatnonzero(index) if index.dtype == bool else index.astype(np.int64, copy=False)


def falling(scores: NDArray[np.floating]) -> Ints:
    """Return the stable order of scores from the highest down.

    NumPy sorts integers many times faster than it finds a stable order. So each score's last bits
    give way to its place, and the stable sort only mends what that leaves out of order.
    """
    place_bits = np.uint64(2 ** len(scores).bit_length() - 1)
    keys = ~(scores.astype(np.float64).view(np.uint64) | place_bits)
    keys |= np.arange(len(scores), dtype=np.uint64)
    keys.sort()
    order = (keys & place_bits).view(np.int64)
    ranked = scores[order]
    if (ranked[1:] <= ranked[:-1]).all():
        return order
    return order[np.argsort(-ranked, kind="stable")]


@dataclass(frozen=True)
class GroundTruth:
    samples: list[Sample]
    classes: list[str]
    labels: Labels
    image: Ints

    @classmethod
    def of(cls, samples: list[Sample], classes: list[str], class_ids: list[int]) -> "GroundTruth":
        """`class_ids` gives the scored class of each of the dataset's own."""
        labels = Labels.join([(as_scored(s) if s.finished else s).labels for s in samples])
        labels = labels.renumbered(class_ids)
        image = np.repeat(np.arange(len(samples)), [len(sample.labels) for sample in samples])
        return cls(samples, classes, labels, image)

    @cached_property
    def starts(self) -> Ints:
        return starts_of(self.image, len(self.samples))

    @cached_property
    def partly_labelled(self) -> list[int]:
        """The images of which only some regions are finished."""
        return [i for i, sample in enumerate(self.samples) if sample.finished and not sample.done]


@dataclass(frozen=True)
class Boxes:
    """Detections by image and then by falling score."""

    xyxy: Floats
    score: Floats
    class_id: Ints
    image: Ints
    corners: Floats | None = None
    """(N, 4, 2), if any of the detections is oriented."""

    @classmethod
    def of(cls, per_image: list["sv.Detections | None"], class_ids: list[int]) -> "Boxes":
        return cls._joined(list(map(columns_of, per_image))).renumbered(class_ids)

    @classmethod
    def of_run(cls, run: Predictions, samples: Sequence[Sample], least_score: float = 0) -> "Boxes":
        """Gather a run's boxes on some images, with the run's own classes."""
        per_image = run.columns([sample.name for sample in samples])
        if least_score:
            per_image = [found and found.above(least_score) for found in per_image]
        return cls._joined(per_image)

    @classmethod
    def _joined(cls, per_image: list[Columns | None]) -> "Boxes":
        counts = [len(found.score) if found else 0 for found in per_image]
        total = sum(counts)
        is_oriented = any(found and found.corners is not None for found in per_image)
        corners = np.empty((total, 4, 2)) if is_oriented else None
        image = np.repeat(np.arange(len(counts)), counts)
        boxes = cls(np.empty((total, 4)), np.empty(total), np.empty_like(image), image, corners)
        start = 0
        for found in filter(None, per_image):
            order = falling(found.score)
            own = slice(start, start + len(order))
            boxes.xyxy[own] = found.xyxy.take(order, 0)
            boxes.score[own] = found.score[order]
            boxes.class_id[own] = found.class_id[order]
            if corners is not None:
                given = xyxy_to_corners(found.xyxy) if found.corners is None else found.corners
                corners[own] = given[order]
            start = own.stop
        return boxes

    def renumbered(self, class_ids: list[int]) -> "Boxes":
        """Give class i the number `class_ids[i]`, and drop it if that is -1."""
        boxes = replace(self, class_id=np.array(class_ids, dtype=np.int64)[self.class_id])
        return boxes[boxes.class_id >= 0] if -1 in class_ids else boxes

    def __len__(self) -> int:
        return len(self.score)

    def __getitem__(self, index: Ints | Flags) -> "Boxes":
        rows = as_rows(index)
        corners = None if self.corners is None else self.corners.take(rows, 0)
        columns = (self.xyxy.take(rows, 0), self.score[rows], self.class_id[rows], self.image[rows])
        return Boxes(*columns, corners)
