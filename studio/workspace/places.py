"""Where each indexed dataset is, and which folders and files open it."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from backends.common.errors import NadirError
from backends.common.files import write_text
from studio.datasets.class_keys import KnownClass
from studio.datasets.file_facts import FileFacts
from studio.datasets.revisions import Revisions
from studio.workspace.home import home

FORMAT_VERSION = 1


class Source(BaseModel):
    """A folder or file that was opened. Its id is the `Dataset.id`."""

    id: str
    path: Path
    earlier: list[Path] = []


class Departure(BaseModel):
    """A folder that a dataset was taken to have left, and its revision at the time."""

    folder: Path
    inode: int
    revision: int


class Place(BaseModel):
    """A folder of images. All its sources, such as itself and its data.yaml, share its edits."""

    format_version: int = FORMAT_VERSION
    id: str
    folder: Path
    inode: int = 0
    images: Path | None = None
    """The deepest folder that holds all the images."""
    sources: list[Source] = []
    landmarks: dict[str, tuple[int, int]] = {}
    """The size and modification time of a few of its files, by their paths from the folder."""
    departures: list[Departure] = []
    classes: dict[str, list[KnownClass]] = {}
    """For each set of label files, its classes as they were last read."""

    @property
    def revisions(self) -> Revisions:
        return revisions_with_id(self.id)

    @property
    def facts(self) -> FileFacts:
        return FileFacts(cache_folder() / f"{self.id}.facts")

    def source_at(self, path: Path) -> Source | None:
        return next((source for source in self.sources if source.path == path), None)

    def save(self) -> None:
        text = json.dumps(self.model_dump(), default=os.fspath, indent=1)
        write_text(place_file(self.id), text)


def index_folder() -> Path:
    return home() / "index"


def place_file(id: str) -> Path:
    """Give the file of the place that has this id, or that has a source with it."""
    return index_folder() / f"{_place_id(id)}.json"


def _place_id(id: str) -> str:
    return id.partition("-")[0]


def index_file(id: str) -> Path:
    return index_folder() / "images" / f"{id}.json"


def cache_folder() -> Path:
    return home() / "cache" / "datasets"


def key_of(path: Path) -> str:
    """Name a path in 16 hex digits. A dataset's id starts as the key of its first path."""
    return hashlib.sha256(bytes(path)).hexdigest()[:16]


def revisions_with_id(id: str) -> Revisions:
    """Give the revisions of a place or of any of its sources."""
    return Revisions(home() / "labels" / f"{_place_id(id)}.sqlite")


def all_places() -> list[Place]:
    """List the places. A damaged one is left out, and is made again when its folder is opened."""
    places = []
    for file in sorted(index_folder().glob("[!.]*.json")):
        with suppress(OSError, ValueError, KeyError, TypeError):
            stored = json.loads(file.read_bytes())
            if stored["format_version"] > FORMAT_VERSION:
                raise NadirError(f"{file} was written by a newer Nadir; upgrade to open it.")
            places.append(Place.model_validate(stored))
    return places


def last_seen(id_or_path: str | Path) -> Path | None:
    """Give the present path of the dataset that has this id, or that once was at this path."""
    found = (s.path for s in _all_sources() if id_or_path == s.id or id_or_path in s.earlier)
    return max(found, key=Path.exists, default=None)


def earlier_paths(id: str) -> list[Path]:
    return [path for source in _all_sources() if source.id == id for path in source.earlier]


def _all_sources() -> list[Source]:
    return [source for place in all_places() for source in place.sources]
