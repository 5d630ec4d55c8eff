"""Parsing files of results once, so that scoring again after a label edit need not."""

from dataclasses import replace
from pathlib import Path
from threading import Lock
from time import time_ns

from cachetools import LRUCache

from studio.datasets.dataset import Dataset
from studio.datasets.file_facts import Stamp
from studio.formats.results import Results
from studio.formats.writers import PREDICTION_WRITERS
from studio.formats.yolo import keypoint_values_of

KEPT_BYTES = 2**28
SETTLED_NS = 10**8
"""A file younger than this could change again without a new stamp."""
SECOND_NS = 10**9

_kept: LRUCache[object, Results] = LRUCache(
    KEPT_BYTES, lambda results: sum(table.nbytes + 500 for table in results.tables.values()) + 500
)
_lock = Lock()


def parsed_results(root: Path, format: str, files: list[Path], dataset: Dataset) -> Results:
    """Read the files, or recall them if they have not changed."""
    # Shapes on a map become pixels by way of the images, which may have changed.
    if format == "geojson":
        return _parsed(root, format, files, dataset)
    started = time_ns()
    stamps = tuple(map(Stamp.of, files))
    key = (root, format, tuple(files), stamps, _pose_key(format, dataset))
    with _lock:
        results = _kept.get(key)
    if results is None:
        results = _parsed(root, format, files, dataset)
        is_settled = all(_settles_at(stamp) < started for stamp in stamps)
        if is_settled and not results.errors and _kept.getsizeof(results) <= KEPT_BYTES:
            with _lock:
                _kept[key] = results
    # Matching them with a dataset leaves its findings on this copy.
    return replace(results)


def _settles_at(stamp: Stamp) -> int:
    # FAT and some network drives count time in steps of up to two seconds.
    step = 0 if stamp.modified % SECOND_NS else 2 * SECOND_NS
    return max(stamp.modified, stamp.changed) + step + SETTLED_NS


def _pose_key(format: str, dataset: Dataset) -> int:
    return keypoint_values_of(dataset) if format.startswith("yolo") else 0


def _parsed(root: Path, format: str, files: list[Path], dataset: Dataset) -> Results:
    results = Results(root)
    PREDICTION_WRITERS[format].read_predictions(files, dataset, results)
    results.stack_rows()
    return results
