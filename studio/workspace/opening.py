"""Reading a dataset through its index, so that files which have not changed are not read again."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from threading import Lock, Thread
from time import monotonic, time_ns

from cachetools import LRUCache, cached
from filelock import FileLock

from backends.common.errors import NadirError
from studio.datasets.class_keys import keyed_classes
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.file_facts import MISSING, Stamp
from studio.datasets.index import Matcher, document_of, read_index, relative, write_index
from studio.datasets.overlay import Overlay
from studio.datasets.readings import load_reading, store_reading
from studio.formats.read_dataset import list_dataset, read_dataset
from studio.workspace.home import home
from studio.workspace.identity import Arrival
from studio.workspace.migrations import migrate_revisions
from studio.workspace.places import (
    Place,
    all_places,
    cache_folder,
    index_file,
    index_folder,
    key_of,
    place_file,
)

KEPT_OPEN = 6
FEW_FILES = 200
QUICK_CHECK = 0.1
"""Seconds. A dataset of more files that take longer to check is browsed while they are checked."""
CHECKING_SHARE = 0.02
"""The most of its time that browsing spends on such checks."""
READING_CODE = ("formats", "datasets", "media")


class OpenDataset:
    """One path's dataset in this process. Its locks keep no other dataset waiting."""

    def __init__(self, path: Path):
        self.path = path
        self._checking = Lock()
        self._revising = Lock()
        self.overlay: Overlay | None = None
        self._fingerprint = ""
        self._place_stamp = MISSING
        self._checked_at = 0
        self._is_slow = False
        self._next_check = 0.0

    def check(self, library: Callable[[], list[Path]]) -> None:
        """Look at every file, and read the dataset again if one has changed."""
        with self._checking:
            started_at = time_ns()
            start = monotonic()
            try:
                files = list_dataset(self.path).files
                fingerprint = fingerprint_of(files)
                seconds = monotonic() - start
                if fingerprint != self._fingerprint or self._place_has_changed():
                    self.overlay = _overlay_of(self.path, files, fingerprint, library)
                    self._place_stamp = Stamp.of(place_file(self.overlay.original.id))
            except BaseException:
                self._is_slow = False
                raise
            self._fingerprint = fingerprint
            self._checked_at = started_at
            self._is_slow = len(files) > FEW_FILES and seconds >= QUICK_CHECK
            self._next_check = monotonic() + seconds / CHECKING_SHARE

    def check_soon(self, library: Callable[[], list[Path]], image: str) -> None:
        """Check a large dataset in the background, unless one image's own files have changed."""
        if not self._is_slow or self._has_changed(image) or self._place_has_changed():
            self.check(library)
        elif monotonic() > self._next_check:
            self._next_check = float("inf")
            Thread(target=self._check_quietly, args=[library], daemon=True).start()

    def expire(self) -> None:
        self._is_slow = False

    def at(self, revision: int | None) -> Dataset:
        assert self.overlay
        if revision is not None:
            return self.overlay.at(revision)
        with self._revising:
            return self.overlay.newest()

    def _check_quietly(self, library: Callable[[], list[Path]]) -> None:
        # After a failure the next opening checks again, and reports it.
        with suppress(NadirError, OSError):
            self.check(library)

    def _place_has_changed(self) -> bool:
        """Notice that the dataset was opened elsewhere while its unchanged folder was away."""
        if not self.overlay:
            return True
        return Stamp.of(place_file(self.overlay.original.id)) != self._place_stamp

    def _has_changed(self, image: str) -> bool:
        if not image or not self.overlay:
            return not self.path.exists()
        if not (sample := self.overlay.original.by_name.get(image)):
            return True
        stamps = [Stamp.of(file) for file in (sample.path, sample.label_file) if file]
        return any(stamp == MISSING or stamp.changed >= self._checked_at for stamp in stamps)


@cached(LRUCache(KEPT_OPEN), key=lambda path: (home(), path), lock=Lock())
def opened(path: Path) -> OpenDataset:
    return OpenDataset(path)


def fingerprint_of(files: list[Path]) -> str:
    """Hash the names and stamps of files, with the version of the code that reads them."""
    digest = hashlib.sha256(readers_version().encode())
    names = list(map(str, files))
    digest.update(os.fsencode("\0".join(names)))
    digest.update(b"".join([b"%d %d %d %d;" % Stamp.of(name) for name in names]))
    return digest.hexdigest()


@cache
def readers_version() -> str:
    package = Path(__file__).parents[1]
    files = sorted(file for part in READING_CODE for file in (package / part).rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


def _overlay_of(
    path: Path, files: list[Path], fingerprint: str, library: Callable[[], list[Path]]
) -> Overlay:
    try:
        index_folder().mkdir(parents=True, exist_ok=True)
        cache_folder().mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise NadirError(
            f"The workspace {home()} cannot be written ({error.strerror}); set NADIR_HOME to a "
            "folder that can."
        ) from error
    file = cache_folder() / f"{key_of(path)}.npz"
    # Of several processes that open one dataset together, only the first reads it.
    with FileLock(file.with_suffix(".lock")):
        if not (found := _stored(path, file, fingerprint)):
            found = _indexed(path, files, library())
            # On a full disk the dataset still opens, and is only read again next time.
            with suppress(OSError):
                store_reading(found[1], fingerprint, file)
    place, dataset = found
    return Overlay(dataset, place.revisions, place.folder, index_file(place.id), readers_version())


def _stored(path: Path, file: Path, fingerprint: str) -> tuple[Place, Dataset] | None:
    for place in all_places():
        if (source := place.source_at(path)) and place.revisions.version() != 1:
            dataset = load_reading(file, fingerprint, place.facts)
            return (place, dataset) if dataset and dataset.id == source.id else None
    return None


def _indexed(path: Path, files: list[Path], library: list[Path]) -> tuple[Place, Dataset]:
    """Read the files, and give the dataset, its classes and its images their lasting ids."""
    reading = read_dataset(path)
    with FileLock(index_folder() / "places.lock"):
        arrival = Arrival(path, reading, files, library)
        place = arrival.place()
        keys = _class_keys(place, reading)
        place.save()
    migrate_revisions(place.revisions, relative(place.sources[0].path, place.folder))
    source = place.source_at(path)
    assert source
    return place, replace(
        reading,
        id=source.id,
        source=path,
        first_names=keys,
        samples=_with_ids(reading.samples, place),
        notes=[*reading.notes, *arrival.notes(place)],
    )


def _class_keys(place: Place, reading: Dataset) -> list[str]:
    documents = set(filter(None, map(document_of, reading.samples)))
    names = sorted(relative(document, place.folder) for document in documents)
    scope = " ".join([reading.format.partition("-")[0], *names[:8]])
    before = place.classes.pop(scope, [])
    elsewhere = [known for classes in place.classes.values() for known in classes]
    place.classes[scope] = keyed_classes(reading, before, elsewhere)
    return [known.key for known in place.classes[scope]]


def _with_ids(samples: list[Sample], place: Place) -> list[Sample]:
    file = index_file(place.id)
    facts = place.facts
    with FileLock(file.with_suffix(".lock")):
        edited = place.revisions.bases()
        matcher = Matcher(read_index(file, edited), place.folder, facts)
        ids = matcher.match(samples)
        write_index(file, matcher.index(edited))
    return [replace(sample, id=id, facts=facts) for sample, id in zip(samples, ids, strict=True)]
