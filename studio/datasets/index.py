"""The ids of a dataset's images, which follow them through renames and moves."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from itertools import count
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter

from backends.common.files import write_text
from studio.datasets.dataset import Sample
from studio.datasets.file_facts import MISSING, FileFacts, Stamp
from studio.datasets.revisions import Basis


class IndexedImage(NamedTuple):
    path: str
    """From the dataset's folder."""
    document: str = ""
    """The COCO or other file that lists it. Two such files can give one image different labels."""
    stamp: Stamp = MISSING
    hash: str = ""
    """Empty until someone has needed it."""

    @property
    def name_and_size(self) -> tuple[str, int]:
        return self.path.rpartition("/")[2], self.stamp.bytes


Index = dict[str, IndexedImage]
"""By id."""


def read_index(file: Path, edited: Mapping[str, Basis]) -> Index:
    """Read an index. Each edit knows its image, so a lost index loses no edit."""
    try:
        index = TypeAdapter(Index).validate_python(json.loads(file.read_bytes()))
    except (OSError, ValueError):
        index = {}
    # Edits that were restored from a backup bring the ids that they were made under.
    restored = {(basis.path, basis.document) for id, basis in edited.items() if id not in index}
    index = {id: image for id, image in index.items() if id in edited or image[:2] not in restored}
    for id, basis in edited.items():
        image = index.get(id) or IndexedImage(basis.path, basis.document, Stamp(basis.bytes))
        same_size = image.stamp.bytes == basis.bytes
        index[id] = image._replace(hash=image.hash or (basis.image if same_size else ""))
    return index


def write_index(file: Path, index: Index) -> None:
    write_text(file, json.dumps(index))


def relative(path: Path, folder: Path) -> str:
    # Nearly every path lies in the folder, and cutting it is ten times quicker than `relpath`.
    rest = str(path).removeprefix(f"{folder}{os.sep}")
    if rest == str(path) or ".." in rest:
        rest = os.path.relpath(path, folder)
    return rest.replace(os.sep, "/")


def document_of(sample: Sample) -> Path | None:
    """Give the sample's label file if it is one for many images, and so not named after it."""
    file = sample.label_file
    return file if file and file.stem not in (sample.path.stem, sample.path.name) else None


def as_indexed(sample: Sample, folder: Path) -> IndexedImage:
    document = document_of(sample)
    return IndexedImage(
        relative(sample.path, folder),
        relative(document, folder) if document else "",
        Stamp.of(sample.path),
    )


class Matcher:
    """Gives each image of a new reading the id that it had before, or a new one."""

    def __init__(self, index: Index, folder: Path, facts: FileFacts):
        self.folder = folder
        self.facts = facts
        self.before = {id: self._with_known_hash(image) for id, image in index.items()}
        self.unclaimed = dict(self.before)
        self.images: list[IndexedImage] = []
        self.ids: dict[int, str] = {}

    def match(self, samples: Iterable[Sample]) -> list[str]:
        self.images = [as_indexed(sample, self.folder) for sample in samples]
        self._claim(lambda image: image.path, self._is_same_file)
        # Content goes before a path, since renumbering gives each image another one's name.
        self._claim(lambda image: image.stamp[:3], self._was_renamed)
        self._claim(lambda image: image.stamp.bytes, self._was_renamed, hashed_only=True)
        self._claim(lambda image: image.path, lambda old, new: True)
        taken = set(self.before)
        for position, image in enumerate(self.images):
            if position not in self.ids:
                self.ids[position] = _new_id(image.path, taken)
                taken.add(self.ids[position])
        return [self.ids[position] for position in range(len(self.images))]

    def index(self, edited: Iterable[str]) -> Index:
        """Give the index after `match`. An edited image stays in it while it is missing."""
        kept = set(edited)
        index = {
            id: image
            for id, image in self.unclaimed.items()
            if id in kept or (self.folder / image.path).exists()
        }
        for position, id in self.ids.items():
            image = self.images[position]
            if old := self.before.get(id):
                hash = old.hash if old.stamp == image.stamp else ""
                image = image._replace(document=image.document or old.document, hash=hash)
            index[id] = image
        return index

    def _claim(
        self,
        key: Callable[[IndexedImage], object],
        fits: Callable[[IndexedImage, IndexedImage], bool],
        hashed_only: bool = False,
    ) -> None:
        """Pair the images that are left with unclaimed ones of the same key that fit."""
        candidates = defaultdict(list)
        for id, old in self.unclaimed.items():
            if old.hash or not hashed_only:
                candidates[key(old)].append(id)
        for position, new in enumerate(self.images):
            if position in self.ids:
                continue
            rivals = candidates.get(key(new), [])
            for id in sorted(rivals, key=lambda id: self.before[id].document != new.document):
                old = self.before[id]
                if self._may_share_labels(old, new) and fits(old, new):
                    self.ids[position] = id
                    del self.unclaimed[id]
                    rivals.remove(id)
                    break

    def _may_share_labels(self, old: IndexedImage, new: IndexedImage) -> bool:
        if old.document in ("", new.document) or not new.document:
            return True
        return not (self.folder / old.document).exists()

    def _is_same_file(self, old: IndexedImage, new: IndexedImage) -> bool:
        return old.stamp == new.stamp or self._has_same_content(old, new)

    def _was_renamed(self, old: IndexedImage, new: IndexedImage) -> bool:
        if new.stamp == MISSING or not self._has_same_content(old, new):
            return False
        # An image that still lies in its place was copied or linked, and keeps its id.
        present = old._replace(stamp=Stamp.of(self.folder / old.path))
        return not self._is_same_file(old, present)

    def _has_same_content(self, old: IndexedImage, new: IndexedImage) -> bool:
        if new.stamp == MISSING or old.stamp.bytes != new.stamp.bytes:
            return False
        if old.hash:
            return old.hash == self.facts.content_hash(self.folder / new.path)
        # Renaming changes only the last part of a stamp.
        return old.stamp[:3] == new.stamp[:3]

    def _with_known_hash(self, image: IndexedImage) -> IndexedImage:
        known = self.facts.known_hash(self.folder / image.path, image.stamp)
        return image._replace(hash=known) if known else image


def _new_id(path: str, taken: set[str]) -> str:
    """Make an id from the image's first path, so that a rebuilt index gives the same one."""
    name = os.fsencode(path).decode(errors="backslashreplace")
    ids = (f"{name}#{number}" if number > 1 else name for number in count(1))
    return next(id for id in ids if id not in taken)
