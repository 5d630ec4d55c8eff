"""The classes that label files name, and the names that stand for an ignored region."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from backends.common.errors import NadirError
from studio.common.words import counted
from studio.datasets.dataset import Dataset, Sample, normalise_class_name
from studio.datasets.labels import UNKNOWN, Label, Labels, Role
from studio.formats.fields import text_of

MAX_CLASSES = 10_000
REGION_CLASS = "ignored"
"""What Nadir calls a region in the formats that have only classes."""
HELD_BY_NAME = {
    "ignored regions",
    "difficult flags",
    "occlusion",
    "truncation",
    "oriented corners",
    "class names",
}
"""What a format of named shapes with free attributes holds."""
REGION_NAME = re.compile(r"don'?t[\s_-]?care|ignored?([\s_-]?regions?)?", re.IGNORECASE)


class ClassIds(dict[str, int]):
    """Numbers the names of classes as they are met."""

    def __init__(self, known: Iterable[str] = ()):
        super().__init__()
        self._spellings: dict[str, str] = {}
        for name in known:
            self.id_of(name)

    def id_of(self, name: Any) -> int:
        """Return a name's number. Its Unicode forms are one class, spelled as it first came."""
        text = text_of(name, "a class").strip()
        spelling = self._spellings.setdefault(unicodedata.normalize("NFC", text), text)
        return self.setdefault(spelling, len(self))


def check_class_count(count: int, owner: str) -> None:
    if count > MAX_CLASSES:
        raise NadirError(f"{owner} is over the limit of {MAX_CLASSES:,} classes.")


def lookalike_notes(classes: list[str]) -> list[str]:
    """Point out classes such as `Car` and `car`, which are likely one."""
    first: dict[str, str] = {}
    pairs = ((first.setdefault(normalise_class_name(name), name), name) for name in classes)
    return [f"The classes “{a}” and “{b}” differ only in spelling." for a, b in pairs if a != b]


def written_class(label: Label, classes: list[str]) -> str | None:
    """Return the name under which a label is written, or None if it has no place."""
    if label.role == Role.REGION:
        return REGION_CLASS
    return None if label.class_id == UNKNOWN else classes[label.class_id]


def with_sorted_classes(dataset: Dataset) -> Dataset:
    """Order the classes by name, so that their order does not depend on which file is first."""
    return with_classes(dataset, sorted(dataset.classes))


def with_classes(dataset: Dataset, classes: list[str]) -> Dataset:
    """Reorder the classes, or drop some that no label has."""
    if classes == dataset.classes:
        return dataset
    position = {name: i for i, name in enumerate(classes)}
    new_ids = np.array([*(position.get(name, UNKNOWN) for name in dataset.classes), UNKNOWN])
    samples = [
        replace(sample, labels=replace(sample.labels, class_id=new_ids[sample.labels.class_id]))
        for sample in dataset.samples
    ]
    return replace(dataset, classes=classes, samples=samples)


def with_regions(dataset: Dataset) -> Dataset:
    """Make ignored regions of the boxes whose class is called `DontCare` or `ignored`."""
    names = [name for name in dataset.classes if REGION_NAME.fullmatch(name.strip())]
    if not names:
        return dataset
    is_region = np.array([*(name in names for name in dataset.classes), False])
    count = 0
    samples: list[Sample] = []
    for sample in dataset.samples:
        rows = is_region[sample.labels.class_id]
        count += int(rows.sum())
        samples.append(replace(sample, labels=_as_regions(sample.labels, rows)))
    note = f"Read as ignored regions: {counted(count, 'box')} of class {' or '.join(names)}."
    dataset = replace(dataset, samples=samples, notes=[*dataset.notes, note])
    if dataset.class_numbers:
        # Predictions are numbered as the files are, so the class keeps its place.
        return dataset
    return with_classes(dataset, [name for name in dataset.classes if name not in names])


def _as_regions(labels: Labels, rows: Any) -> Labels:
    return replace(
        labels,
        class_id=np.where(rows, UNKNOWN, labels.class_id),
        role=np.where(rows, Role.REGION, labels.role),
    )
