"""A dataset as its files were last read, stored in columns so that it opens again at once."""

import json
import zipfile
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backends.common.files import atomic_write
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.file_facts import FileFacts
from studio.datasets.labels import Labels

LABEL_COLUMNS = [field.name for field in fields(Labels)]
PLAIN_FIELDS = [
    field.name
    for field in fields(Sample)
    if field.name not in ("path", "label_file", "labels", "stated_size", "facts")
]


@dataclass(frozen=True)
class _Table:
    """What the samples of one reading take their labels and paths from."""

    header: dict[str, Any]
    labels: Labels


class StoredSample(Sample):
    """A sample that makes its labels and paths when they are first used."""

    _table: _Table
    _row: int

    @cached_property
    def path(self) -> Path:
        return Path(self._table.header["paths"][self._row])

    @cached_property
    def label_file(self) -> Path | None:
        file = self._table.header["label_files"][self._row]
        return Path(file) if file else None

    @cached_property
    def stated_size(self) -> tuple[int, int] | None:
        size = self._table.header["sizes"][self._row]
        return (size[0], size[1]) if size else None

    @cached_property
    def labels(self) -> Labels:
        start, end = self._table.header["offsets"][self._row : self._row + 2]
        return self._table.labels[np.arange(start, end)]

    @property
    def box_count(self) -> int:
        if "labels" in vars(self):
            return len(self.labels)
        offsets: list[int] = self._table.header["offsets"]
        return offsets[self._row + 1] - offsets[self._row]

    def __reduce__(self) -> tuple[Any, ...]:
        """Send a worker this sample alone, without the table."""
        return Sample, tuple(getattr(self, field.name) for field in fields(Sample))


def store_reading(dataset: Dataset, fingerprint: str, file: Path) -> None:
    samples = dataset.samples
    about = {field.name: getattr(dataset, field.name) for field in fields(Dataset)}
    header = {
        "dataset": about
        | {"samples": [], "root": str(dataset.root), "source": str(dataset.source)},
        "plain": [[getattr(sample, name) for sample in samples] for name in PLAIN_FIELDS],
        "paths": [str(sample.path) for sample in samples],
        "label_files": [str(sample.label_file or "") for sample in samples],
        "sizes": [sample.stated_size for sample in samples],
        "offsets": [0, *accumulate(len(sample.labels) for sample in samples)],
    }
    arrays: dict[str, Any] = {
        name: _packed(np.concatenate([getattr(sample.labels, name) for sample in samples]))
        for name in LABEL_COLUMNS
    }
    text = json.dumps(header, default=np.generic.item).encode()
    with atomic_write(file) as draft:
        np.savez(draft, fingerprint=fingerprint, header=np.frombuffer(text, np.uint8), **arrays)


def load_reading(file: Path, fingerprint: str, facts: FileFacts) -> Dataset | None:
    """Give the stored reading, unless it is missing, damaged or of other files."""
    try:
        with file.open("rb") as stream, np.load(stream) as stored:
            if stored["fingerprint"] != fingerprint:
                return None
            header = json.loads(stored["header"].tobytes())
            count = header["offsets"][-1]
            labels = Labels(*(_unpacked(stored[name], count) for name in LABEL_COLUMNS))
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return None
    table = _Table(header, labels)
    samples = []
    for row, values in enumerate(zip(*header.pop("plain"), strict=True)):
        sample = object.__new__(StoredSample)
        vars(sample).update(zip(PLAIN_FIELDS, values, strict=True), _table=table, _row=row)
        vars(sample)["facts"] = facts
        samples.append(sample)
    about = header["dataset"]
    places = {name: Path(about[name]) for name in ("root", "source")}
    return Dataset(**about | places | {"samples": samples})


def _packed(column: NDArray[Any]) -> NDArray[Any]:
    """Cut a column to one row if all are alike, as the corners of upright boxes are."""
    first = np.broadcast_to(column[:1], column.shape)
    if np.array_equal(column, first, equal_nan=column.dtype.kind == "f"):
        column = column[:1]
    return column.astype(str) if column.dtype == object else column


def _unpacked(column: NDArray[Any], count: int) -> NDArray[Any]:
    column = column.astype(object) if column.dtype.kind == "U" else column
    return np.broadcast_to(column, (count, *column.shape[1:]))
