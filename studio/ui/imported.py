"""Imported predictions, read once and kept while the user steps through the images."""

from pathlib import Path
from threading import Lock
from typing import NamedTuple

from cachetools import LRUCache

from backends.common.files import fingerprint
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.predictions import Predictions
from studio.formats.read_predictions import read_predictions
from studio.media.files import visible_files
from studio.workspace.archive import unpacked

KEPT = 4


class _Read(NamedTuple):
    samples: list[Sample]
    """The dataset's own list, which is replaced whenever its files or labels change."""
    fingerprint: int
    predictions: Predictions


_read: LRUCache[tuple[Path, Path, str, bool], _Read] = LRUCache(KEPT)
_reading = Lock()


def imported_predictions(
    path: Path, dataset: Dataset, classes: str, oriented: bool = False
) -> Predictions:
    """Read a run's files for the whole dataset, with the options of `read_predictions`."""
    path = unpacked(path.expanduser())
    key = (path, dataset.source, classes, oriented)
    current = fingerprint(visible_files(path) if path.is_dir() else [path])
    with _reading:
        known = _read.pop(key, None)
        if not known or known.samples is not dataset.samples or known.fingerprint != current:
            found = read_predictions(path, dataset, dataset.samples, classes or None, oriented)
            known = _Read(dataset.samples, current, found)
        _read[key] = known
    return known.predictions
