"""Imported predictions, read once and kept while the user steps through the images."""

from pathlib import Path
from threading import Lock
from typing import NamedTuple

from studio.datasets.dataset import Dataset, Sample
from studio.media.files import visible_files
from studio.results.formats import read_predictions
from studio.results.predictions import Predictions

KEPT = 4


class _Read(NamedTuple):
    samples: list[Sample]
    """The dataset's own list, which is replaced whenever its files or labels change."""
    fingerprint: int
    predictions: Predictions


_read: dict[tuple[Path, Path, str], _Read] = {}
_reading = Lock()


def imported_predictions(path: Path, dataset: Dataset, classes: str) -> Predictions:
    """For the whole dataset. `classes` names numbered classes."""
    key, fingerprint = (path, dataset.source, classes), _fingerprint(path)
    with _reading:
        known = _read.pop(key, None)
        if not known or known.samples is not dataset.samples or known.fingerprint != fingerprint:
            found = read_predictions(path, dataset, dataset.samples, classes or None)
            known = _Read(dataset.samples, fingerprint, found)
        _read[key] = known
        for stale in list(_read)[:-KEPT]:
            del _read[stale]
    return known.predictions


def _fingerprint(path: Path) -> int:
    path = path.expanduser()
    files = visible_files(path) if path.is_dir() else [path]
    stats = ((file, file.stat()) for file in files if file.exists())
    return hash(tuple((file, stat.st_mtime_ns, stat.st_size) for file, stat in stats))
