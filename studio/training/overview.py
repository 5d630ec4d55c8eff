"""What a training run on a dataset would learn from."""

from typing import NamedTuple

import numpy as np

from studio.common.palette import CLASS_COLOURS
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.finished import centred_in
from studio.datasets.labels import Role

PICTURES = 8


class ClassCount(NamedTuple):
    name: str
    colour: str
    objects: int


class Overview(NamedTuple):
    images: int
    objects: int
    classes: list[ClassCount]
    """The commonest first."""
    pictures: list[str]
    reserved: int
    """Images of the dataset's own `val` and `test` splits."""
    unfinished: int


def overview_of(dataset: Dataset) -> Overview:
    finished = [sample for sample in dataset.samples if sample.has_finished_part]
    reserved = ("val", "test") if dataset.scored_split else ()
    learned = [sample for sample in finished if sample.split not in reserved]
    class_ids = np.concatenate([np.empty(0, int), *map(_learned_classes, learned)])
    counts = np.bincount(class_ids, minlength=len(dataset.classes)).tolist()
    classes = [
        ClassCount(name, CLASS_COLOURS[i % len(CLASS_COLOURS)], counts[i])
        for i, name in enumerate(dataset.classes)
    ]
    return Overview(
        images=len(learned),
        objects=len(class_ids),
        classes=sorted(classes, key=lambda each: -each.objects),
        pictures=[each.name for each in learned[:: max(1, len(learned) // PICTURES)][:PICTURES]],
        reserved=len(finished) - len(learned),
        unfinished=len(dataset.samples) - len(finished),
    )


def _learned_classes(sample: Sample) -> np.ndarray:
    labels = sample.labels
    learned = (labels.role == Role.OBJECT) | (labels.role == Role.DIFFICULT)
    if not sample.done:
        learned &= centred_in(labels.xyxy, sample.finished)
    return labels.class_id[learned]
