"""Whether two readings of one folder hold the same labels, as after a conversion."""

import numpy as np

from studio.datasets.dataset import Dataset, Sample, normalise_class_name
from studio.datasets.labels import Role

TOLERANCE = 2.0
"""In pixels. Converters round, and disagree on whether pixels count from 0 or from 1."""
COMPARED = 200
"""How many boxes of an image are compared by position. All are counted."""


def is_copy(copy: Dataset, original: Dataset) -> bool:
    """Whether `copy` says nothing that `original` does not. It may leave out whole images."""
    originals = {sample.path: sample for sample in original.samples}
    ids = {normalise_class_name(name): i for i, name in enumerate(original.classes)}
    class_ids = [ids.get(normalise_class_name(name), -1) for name in copy.classes]
    return all(
        sample.path in originals and _has_same_boxes(sample, originals[sample.path], class_ids)
        for sample in copy.samples
        if sample.has_label_file
    )


def _has_same_boxes(copy: Sample, original: Sample, class_ids: list[int]) -> bool:
    ours = original.labels
    if not (ours.role == Role.OBJECT).sum() <= len(copy.labels) <= len(ours):
        return False
    theirs = copy.labels[:COMPARED].renumbered(class_ids)
    limits = np.tile(copy.stated_size or original.stated_size or (np.inf, np.inf), 2)
    gaps = np.abs(theirs.xyxy.clip(0, limits)[:, None] - ours.xyxy.clip(0, limits))
    classes = theirs.class_id[:, None]
    same_class = (classes == ours.class_id) | (classes < 0) | (ours.class_id < 0)
    return bool(((gaps <= TOLERANCE).all(-1) & same_class).any(1).all())
