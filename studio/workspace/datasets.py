"""Opening a dataset by name or path, with its edits; and the library that gives it a name."""

import hashlib
import json
import shutil
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from threading import Lock
from time import monotonic

from cachetools import LRUCache
from filelock import FileLock

from backends.common.errors import NadirError
from backends.common.files import content_hash, fingerprint, write_text
from studio.common.progress import Progress, quietly
from studio.datasets.dataset import Dataset
from studio.datasets.revisions import Json, Revisions, revised
from studio.formats.read_dataset import list_dataset, read_dataset
from studio.formats.text import read_json
from studio.workspace.archive import unpack
from studio.workspace.home import ASSETS, checked_name, free_name, home

FORMAT_VERSION = 1
SAMPLE = "Sample (synthetic)"


@dataclass(frozen=True)
class Entry:
    name: str
    path: str
    mapping: str = ""
    """The class mapping that the page remembers for this dataset."""


def library() -> dict[str, Entry]:
    file = home() / "datasets.json"
    stored: Json = read_json(file) if file.exists() else {"format_version": 0, "datasets": []}
    if stored["format_version"] > FORMAT_VERSION:
        raise NadirError(f"{file} was written by a newer Nadir; upgrade to open it.")
    entries = {fields["name"]: Entry(**fields) for fields in stored["datasets"]}
    sample = replace(entries.pop(SAMPLE, Entry(SAMPLE, "")), path=str(ASSETS / "sample"))
    return {SAMPLE: sample, **entries}


def _change(old: str | None, new: Entry | None) -> None:
    home().mkdir(parents=True, exist_ok=True)
    with FileLock(home() / "datasets.lock"):
        entries = library()
        if new and new.name != old and new.name in entries:
            raise NadirError(f"A dataset is already called {new.name}; choose another name.")
        kept = [new if entry.name == old else entry for entry in entries.values()]
        rows = [asdict(entry) for entry in (kept if old else [*kept, new]) if entry]
        stored = {"format_version": FORMAT_VERSION, "datasets": rows}
        write_text(home() / "datasets.json", json.dumps(stored, indent=1))


def add_dataset(path: Path, name: str = "", progress: Progress = quietly) -> str:
    """Gives its name in the library. A folder stays where it is; a zip is unpacked."""
    source = locate(path, progress)
    if known := next((e for e in library().values() if Path(e.path) == source), None):
        return known.name
    wanted = name or (path.stem if path.suffix.lower() == ".zip" else open_dataset(source).name)
    open_dataset(source)
    entry = Entry(free_name(wanted, set(library())), str(source))
    _change(None, entry)
    return entry.name


def rename_dataset(name: str, new_name: str) -> None:
    _change(name, replace(_own_entry(name), name=checked_name(new_name)))


def remember_mapping(name: str, mapping: str) -> None:
    _change(name, replace(library()[name], mapping=mapping))


def remove_dataset(name: str) -> None:
    """Only a copy that Nadir unpacked is deleted. Edits stay, and return with the same source."""
    path = Path(_own_entry(name).path)
    _change(name, None)
    if path.parent == (home() / "unpacked").resolve():
        shutil.rmtree(path, ignore_errors=True)


def _own_entry(name: str) -> Entry:
    if name == SAMPLE:
        raise NadirError("The sample is part of Nadir, and cannot be renamed or removed.")
    if name not in library():
        raise NadirError(f"The library has no dataset called {name}.")
    return library()[name]


def locate(source: str | Path, progress: Progress = quietly) -> Path:
    """Where a dataset's files are. A string that is no path may be a name in the library."""
    if isinstance(source, str) and not Path(source).exists():
        entry = library().get(SAMPLE if source == "sample" else source)
        source = entry.path if entry else source
    path = Path(source).expanduser().resolve()
    if path.suffix.lower() != ".zip" or not path.is_file():
        return path
    target = (home() / "unpacked" / content_hash(path)).resolve()
    if not target.exists():
        unpack(path, target, progress)
    return target


def revisions_of(dataset: Dataset) -> Revisions:
    return _revisions_at(dataset.source)


def _revisions_at(source: Path) -> Revisions:
    key = hashlib.sha256(bytes(source.resolve())).hexdigest()[:16]
    return Revisions(home() / "labels" / f"{key}.sqlite")


@dataclass
class _Opened:
    fingerprint: int
    trusted_until: float
    source: Dataset
    edited: Dataset


KEPT_OPEN = 6
_opened: LRUCache[Path, _Opened] = LRUCache(KEPT_OPEN)
_opening = Lock()


def open_dataset(source: str | Path, revision: int | None = None) -> Dataset:
    """With every edit, or with those up to a revision. Unchanged files are not read again."""
    path = locate(source)
    with _opening:
        state = _opened[path] = _refreshed(path, _opened.pop(path, None))
        state.edited = revised(state.edited, _revisions_at(path))
    dataset = (
        state.edited if revision is None else revised(state.source, _revisions_at(path), revision)
    )
    name = next((entry.name for entry in library().values() if Path(entry.path) == path), None)
    return replace(dataset, name=name) if name else dataset


def forget(path: Path) -> None:
    """Make the next opening look at the files again, after adding some."""
    _opened.pop(path, None)


def _refreshed(path: Path, state: _Opened | None) -> _Opened:
    if state and monotonic() < state.trusted_until:
        return state
    start = monotonic()
    current = fingerprint(list_dataset(path).files)
    # Checking a huge folder on every click would make the page slow; a small one is always checked.
    spent = monotonic() - start
    pause = 50 * spent if spent > 0.2 else 0
    if not state or state.fingerprint != current:
        dataset = replace(read_dataset(path), source=path)
        state = _Opened(current, 0, dataset, dataset)
    state.trusted_until = monotonic() + pause
    return state
