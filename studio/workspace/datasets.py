"""Opening a dataset by name, id or path, with its edits; and the library that gives it a name."""

import json
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from filelock import FileLock
from pydantic.dataclasses import dataclass

from backends.common.errors import NadirError
from backends.common.files import content_hash, write_text
from studio.common.progress import Progress, quietly
from studio.datasets.dataset import Dataset
from studio.datasets.overlay import Overlay
from studio.datasets.revisions import Revisions
from studio.workspace.archive import unpack
from studio.workspace.fiftyone_edits import collect_fiftyone_edits
from studio.workspace.home import ASSETS, checked_name, free_name, home
from studio.workspace.opening import opened
from studio.workspace.places import last_seen, revisions_with_id

FORMAT_VERSION = 1
SAMPLE = "Sample (synthetic)"


@dataclass(frozen=True)
class Entry:
    name: str
    path: str
    mapping: str = ""
    """The class mapping that the page remembers for this dataset."""
    former_names: tuple[str, ...] = ()
    """So that a link to the dataset outlives a rename."""


def library() -> dict[str, Entry]:
    entries = {entry.name: entry for entry in _stored_entries()}
    sample = replace(entries.pop(SAMPLE, Entry(SAMPLE, "")), path=str(ASSETS / "sample"))
    return {SAMPLE: sample, **entries}


def _stored_entries() -> list[Entry]:
    file = home() / "datasets.json"
    if not file.exists():
        return []
    try:
        stored = json.loads(file.read_bytes())
        if stored["format_version"] > FORMAT_VERSION:
            raise NadirError(f"{file} was written by a newer Nadir; upgrade to open it.")
        return [Entry(**fields) for fields in stored["datasets"]]
    except (ValueError, KeyError, TypeError):
        raise NadirError(
            f"{file}, the list of the library's datasets, is damaged; restore it from a backup, "
            "or delete it and add the datasets again, which keeps their edits."
        ) from None


def _update(change: Callable[[dict[str, Entry]], list[Entry]]) -> None:
    home().mkdir(parents=True, exist_ok=True)
    with FileLock(home() / "datasets.lock"):
        rows = [asdict(entry) for entry in change(library())]
        stored = {"format_version": FORMAT_VERSION, "datasets": rows}
        write_text(home() / "datasets.json", json.dumps(stored, indent=1))


def _change(old: str | None, new: Entry | None) -> None:
    """Add an entry, replace the one called `old`, or remove it."""

    def changed(entries: dict[str, Entry]) -> list[Entry]:
        if new and new.name != old and new.name in entries:
            raise NadirError(f"A dataset is already called {new.name}; choose another name.")
        kept = [new if entry.name == old else entry for entry in entries.values()]
        return [entry for entry in (kept if old else [*kept, new]) if entry]

    _update(changed)


def add_dataset(path: Path, name: str = "", progress: Progress = quietly) -> str:
    """Add a dataset and give its name. A folder stays where it is; a zip is unpacked."""
    source = locate(path, progress)
    dataset = open_dataset(source)
    if known := next((e for e in library().values() if Path(e.path) == source), None):
        return known.name
    wanted = name or (path.stem if path.suffix.lower() == ".zip" else dataset.name)
    entry = Entry(free_name(wanted, set(library())), str(source))
    _change(None, entry)
    return entry.name


def rename_dataset(name: str, new_name: str) -> None:
    entry = own_entry(name)
    former_names = (*entry.former_names, name)
    _change(name, replace(entry, name=checked_name(new_name), former_names=former_names))


def present_name(name: str) -> str:
    """Follow a dataset's renames, unless another dataset has taken the name since."""
    entries = _readable_entries()
    if any(entry.name == name for entry in entries):
        return name
    return next((entry.name for entry in reversed(entries) if name in entry.former_names), name)


def remember_mapping(name: str, mapping: str) -> None:
    _change(name, replace(library()[name], mapping=mapping))


def remove_dataset(name: str) -> None:
    """Take a dataset out of the library. Its edits stay, and return with the same images."""
    entry = own_entry(name)
    _change(name, None)
    if is_own_copy(entry):
        shutil.rmtree(entry.path, ignore_errors=True)


def is_own_copy(entry: Entry) -> bool:
    """Tell whether Nadir unpacked the dataset, so that removing it deletes its files."""
    return Path(entry.path).parent == (home() / "unpacked").resolve()


def own_entry(name: str) -> Entry:
    if name == SAMPLE:
        raise NadirError("The sample is part of Nadir, and cannot be renamed or removed.")
    if name not in library():
        raise NadirError(f"The library has no dataset called {name}.")
    return library()[name]


def locate(source: str | Path, progress: Progress = quietly) -> Path:
    """Give the path of a dataset's files, following a move that Nadir has seen.

    A string that is no path may be a name in the library, or a dataset's id.
    """
    if isinstance(source, str) and not Path(source).expanduser().exists():
        entry = library().get(SAMPLE if source == "sample" else source)
        source = entry.path if entry else last_seen(source) or source
    path = Path(source).expanduser().resolve()
    if not path.exists():
        return last_seen(path) or path
    if path.suffix.lower() != ".zip" or not path.is_file():
        return path
    target = (home() / "unpacked" / content_hash(path)).resolve()
    if not target.exists():
        unpack(path, target, progress)
    return target


def open_dataset(source: str | Path, revision: int | None = None) -> Dataset:
    """Open a dataset as its files are now, with every edit or with those up to a revision."""
    notes = collect_fiftyone_edits()
    state = opened(locate(source))
    state.check(_library_paths)
    return _presented(state.at(revision), notes)


def browse_dataset(source: str | Path, image: str = "") -> Dataset:
    """Open a dataset for looking at, without waiting while a large one's files are checked.

    Its edits and the files of `image` are always up to date. Scores need `open_dataset`.
    """
    notes = collect_fiftyone_edits()
    state = opened(locate(source))
    state.check_soon(_library_paths, image)
    return _presented(state.at(None), notes)


def forget(path: Path) -> None:
    """Make browsing wait for the next check of a dataset's files, after adding some."""
    opened(path).expire()


def revisions_of(dataset: Dataset) -> Revisions:
    return revisions_with_id(dataset.id)


def overlay_of(dataset: Dataset) -> Overlay:
    """Give what lies behind an open dataset: its unedited samples and its edits."""
    state = opened(locate(dataset.source))
    if not state.overlay:
        state.check(_library_paths)
        state.at(None)
    assert state.overlay
    return state.overlay


def _readable_entries() -> list[Entry]:
    """List the library, or nothing if it is damaged: a path can be opened without it."""
    with suppress(NadirError):
        return list(library().values())
    return []


def _library_paths() -> list[Path]:
    return [Path(entry.path) for entry in _readable_entries()]


def _presented(dataset: Dataset, notes: list[str]) -> Dataset:
    """Give a dataset its name in the library, whose entry follows it if it was moved."""
    name = _name_at(dataset.source)
    if not name and any(_followed(entry) != entry for entry in _readable_entries()):
        _update(lambda entries: [_followed(entry) for entry in entries.values()])
        name = _name_at(dataset.source)
    named = replace(dataset, name=name or dataset.name, notes=[*dataset.notes, *notes])
    # The samples are the same, and indexing 50,000 names again would slow every click.
    vars(named)["by_name"] = dataset.by_name
    return named


def _name_at(path: Path) -> str | None:
    return next((entry.name for entry in _readable_entries() if Path(entry.path) == path), None)


def _followed(entry: Entry) -> Entry:
    path = Path(entry.path)
    moved = None if path.exists() else last_seen(path)
    return replace(entry, path=str(moved)) if moved and moved.exists() else entry
