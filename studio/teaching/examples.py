"""Which of a dataset's images and classes a round learns from."""

from dataclasses import replace

import numpy as np

from studio.datasets.dataset import Dataset, Sample
from studio.datasets.finished import centred_in
from studio.datasets.labels import UNKNOWN

MOST_DONE_IMAGES = 20
"""Of those without a finished region. In a short round, more would drown the regions."""


def taught_classes(dataset: Dataset) -> list[int]:
    """List the classes that have an object in a finished region whose image is still there."""
    found: set[int] = set()
    for sample in dataset.samples:
        if sample.finished and sample.path.is_file():
            objects = sample.labels.objects
            found.update(objects.class_id[centred_in(objects.xyxy, sample.finished)].tolist())
    return sorted(found)


def examples(dataset: Dataset, classes: list[int]) -> list[Sample]:
    """Select the images to learn from, with the labels of these classes, numbered as listed."""
    open_to_training = [
        sample
        for sample in dataset.samples
        if not (sample.finished or (dataset.scored_split and sample.split in ("val", "test")))
    ]
    done = [s for s in open_to_training if s.done and np.isin(s.labels.class_id, classes).any()]
    chosen = [
        *(sample for sample in dataset.samples if sample.finished),
        *done[-MOST_DONE_IMAGES:],
        *(sample for sample in open_to_training if sample.negatives and not sample.done),
    ]
    count = len(dataset.classes)
    return [with_classes(sample, classes, count) for sample in chosen if sample.path.is_file()]


def with_classes(sample: Sample, classes: list[int], count: int) -> Sample:
    """Keep the labels of some of a dataset's `count` classes, and its ignored regions."""
    labels = sample.labels[np.isin(sample.labels.class_id, [*classes, UNKNOWN])]
    new_ids = [classes.index(i) if i in classes else UNKNOWN for i in range(count)]
    return replace(sample, labels=labels.renumbered(new_ids))
