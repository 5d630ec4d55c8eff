"""The labels and the detections of many images, each as one set of columns."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import supervision as sv
from numpy.typing import NDArray

from studio.datasets.dataset import Sample
from studio.datasets.labels import Labels

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]


def starts_of(group: Ints, groups: int) -> Ints:
    """Where each group begins in a column that is sorted by group, and where the last one ends."""
    return np.searchsorted(group, np.arange(groups + 1))


@dataclass(frozen=True)
class GroundTruth:
    samples: list[Sample]
    classes: list[str]
    labels: Labels
    image: Ints

    @classmethod
    def of(cls, samples: list[Sample], classes: list[str], class_ids: list[int]) -> "GroundTruth":
        """`class_ids` gives the scored class of each of the dataset's own."""
        labels = Labels.join([sample.labels for sample in samples]).renumbered(class_ids)
        image = np.repeat(np.arange(len(samples)), [len(sample.labels) for sample in samples])
        return cls(samples, classes, labels, image)

    @cached_property
    def starts(self) -> Ints:
        return starts_of(self.image, len(self.samples))


@dataclass(frozen=True)
class Boxes:
    """Detections by image and then by falling score."""

    xyxy: Floats
    score: Floats
    class_id: Ints
    image: Ints

    @classmethod
    def of(cls, per_image: list[sv.Detections | None], class_ids: list[int]) -> "Boxes":
        """`class_ids` gives the scored class of each of the model's own, or -1 to drop it."""
        parts: list[Any] = [(np.empty((0, 4)), np.empty(0), np.empty(0, int), np.empty(0, int))]
        for image, found in enumerate(per_image):
            if found:
                assert found.confidence is not None and found.class_id is not None
                order = np.argsort(-found.confidence, kind="stable")
                columns = (found.xyxy, found.confidence, found.class_id)
                parts.append((*(c.take(order, 0) for c in columns), np.full(len(order), image)))
        boxes = cls(*(np.concatenate(column) for column in zip(*parts, strict=True)))
        boxes = replace(boxes, class_id=np.array(class_ids, dtype=np.int64)[boxes.class_id])
        return boxes[boxes.class_id >= 0] if -1 in class_ids else boxes

    def __len__(self) -> int:
        return len(self.score)

    def __getitem__(self, index: Any) -> "Boxes":
        return Boxes(self.xyxy[index], self.score[index], self.class_id[index], self.image[index])
