"""Telling whether a path holds a known dataset, a moved one, a copy or a new one."""

import os
import uuid
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from backends.common.files import content_hash
from studio.datasets.dataset import Dataset
from studio.datasets.file_facts import MISSING, Stamp
from studio.datasets.index import Index, IndexedImage, as_indexed, read_index, relative
from studio.datasets.revisions import Basis, StoreUnavailable
from studio.formats.names import ROLE_FOLDER
from studio.formats.read_dataset import folder_around
from studio.workspace.home import home
from studio.workspace.migrations import image_paths, migrate_revisions
from studio.workspace.places import (
    Departure,
    Place,
    Source,
    all_places,
    index_file,
    key_of,
    revisions_with_id,
)

LANDMARKS = 16
HASHES_COMPARED = 8
"""The most images of a known dataset that are looked for by content in a new folder."""
SOURCE_SUFFIXES = (".yaml", ".yml", ".json")
"""Of the files that could be opened as a dataset when revisions had version 1."""
Item = TypeVar("Item")


class Arrival:
    """A dataset that has just been read, and the search for its place."""

    def __init__(self, path: Path, reading: Dataset, files: list[Path], library: list[Path]):
        self.path = path
        self.reading = reading
        self.files = files
        self.library = library
        self.folder = _folder_of(path)
        self.inode = Stamp.of(self.folder).inode
        parents = {str(sample.path).rpartition(os.sep)[0] or os.sep for sample in reading.samples}
        self.images_folder = Path(os.path.commonpath(list(parents)))
        self.places = all_places()

    def place(self) -> Place:
        """Find or make the place, with this path among its sources. The caller saves it."""
        place = (
            self._known()
            or self._unrecorded(self.path)
            or self._related()
            or self._moved([place for place in self.places if self._has_left(place)])
            or self._moved_unrecorded()
            or self._new()
        )
        self._add_source(place)
        place.images = self.images_folder
        place.inode = Stamp.of(place.folder).inode
        place.landmarks = self._landmarks(place.folder)
        return place

    def _known(self) -> Place | None:
        known = next((place for place in self.places if place.source_at(self.path)), None)
        if known and known.inode != Stamp.of(known.folder).inode:
            # Another dataset's folder may have been given this one's name.
            renamed = [p for p in self.places if p is not known and self._was_renamed_here(p)]
            if newcomer := self._moved(renamed):
                known.sources = [s for s in known.sources if not newcomer.source_at(s.path)]
                known.save()
                return newcomer
        return known

    def _unrecorded(self, path: Path) -> Place | None:
        """Make the place of edits that are stored under a path's key, as version 1 stored all."""
        id = key_of(path)
        if self._is_recorded(id) or not revisions_with_id(id).file.exists():
            return None
        place = Place(id=id, folder=_folder_of(path), sources=[Source(id=id, path=path)])
        migrate_revisions(place.revisions, relative(path, place.folder))
        return place

    def _related(self) -> Place | None:
        """Find the place of another source of the same images: a folder's data.yaml, say."""
        inside = self.images_folder.is_relative_to(self.folder)
        related = [
            place
            for place in self.places
            if any(source.path.exists() for source in place.sources) or self.path.is_file()
            if place.images == self.images_folder or (inside and self._shares_folder(place))
        ]
        if edited := [place for place in related if place.revisions.file.exists()]:
            return edited[0]
        unrecorded = filter(None, map(self._unrecorded, self._other_sources() if inside else []))
        return next(unrecorded, None) or next(iter(related), None)

    def _other_sources(self) -> list[Path]:
        """List the other paths to these images under whose key edits are stored."""
        keys = {file.stem for file in (home() / "labels").glob("*.sqlite")}
        if self.path.is_file():
            return [self.folder] if key_of(self.folder) in keys else []
        roots = (self.folder, self.reading.root)
        files = (file for file in self.files if file.name.lower().endswith(SOURCE_SUFFIXES))
        paths = (path for path in [self.reading.root, *files] if key_of(path) in keys)
        return [path for path in paths if _folder_of(path) in roots]

    def notes(self, place: Place) -> list[str]:
        """Name other sources of these images whose edits version 1 kept apart.

        They stay apart, since joining them would change what each revision number means.
        """
        moved_away = {p.id for p in self.places if p.folder != self.folder}
        return [
            f"{path} has edits of its own from an older Nadir, which do not apply here; open that "
            "path to use them."
            for path in self._other_sources()
            if key_of(path) not in {place.id, *moved_away}
        ]

    def _shares_folder(self, place: Place) -> bool:
        if place.folder != self.folder or not place.images:
            return False
        # Several data.yaml files side by side usually describe different datasets.
        paths = [self.path, *(source.path for source in place.sources)]
        only_yaml = all(path.suffix.lower() in (".yaml", ".yml") for path in paths)
        return place.images.is_relative_to(place.folder) and not only_yaml

    def _has_left(self, place: Place) -> bool:
        """Tell a move from a copy, which leaves the original where it was."""
        present = any(source.path.exists() for source in place.sources) and any(
            (place.folder / path).exists() for path in place.landmarks
        )
        return not present or self._was_renamed_here(place)

    def _was_renamed_here(self, place: Place) -> bool:
        return place.inode == self.inode != Stamp.of(place.folder).inode

    def _moved(self, candidates: list[Place]) -> Place | None:
        # A dataset and its copy may have been moved together.
        candidates.sort(key=lambda p: (p.inode != self.inode, p.folder.name != self.folder.name))
        place = next(filter(self._holds_images_of, candidates), None)
        if place:
            self._move(place)
        return place

    def _move(self, place: Place) -> None:
        revision = place.revisions.newest()
        place.departures.append(
            Departure(folder=place.folder, inode=place.inode, revision=revision)
        )
        old, new = self._old_and_new_folder(place)
        for source in place.sources:
            gone = source.path.is_relative_to(old) and not source.path.exists()
            if gone or source.path.is_relative_to(place.folder):
                _relocate(source, new / source.path.relative_to(old))
        place.folder = new / place.folder.relative_to(old)

    def _old_and_new_folder(self, place: Place) -> tuple[Path, Path]:
        """Give the paths of what was moved: `a` and `b`, if `a/images` is now `b/images`."""
        old = place.images
        new = self.images_folder
        if old and old.name == new.name:
            while old.name and old.name == new.name:
                old = old.parent
                new = new.parent
            if place.folder.is_relative_to(old):
                return old, new
        return place.folder, self.folder

    def _holds_images_of(self, place: Place) -> bool:
        found = [Stamp.of(self.folder / path)[:2] == was for path, was in place.landmarks.items()]
        if _most(found):
            return True
        before = [image for image in _index_of(place.id).values() if image.stamp != MISSING]
        dated = {image.stamp[:2] for image in self.images}
        named = {image.name_and_size for image in self.images}
        # Uncompressed tiles all have one size, which then proves nothing.
        if len({image.stamp.bytes for image in before}) < max(2, len(before) / 2):
            named.clear()
        kept = [image.stamp[:2] in dated or image.name_and_size in named for image in before]
        if _most(kept):
            return True
        hashed = _spread([image for image in before if image.hash], HASHES_COMPARED)
        sized = [image.stamp.bytes in self.by_size for image in before]
        return _most(sized) and _most([self._holds(image) for image in hashed])

    def _moved_unrecorded(self) -> Place | None:
        """Find edits that have no place: it was damaged, or was never made before the move."""
        lost = {key_of(path): path for path in self.library if not path.exists()}
        for file in sorted((home() / "labels").glob("[!.]*.sqlite")):
            id = file.stem
            if self._is_recorded(id):
                continue
            with suppress(StoreUnavailable):
                if id in lost and self._holds_names_of(id, lost[id]):
                    place = self._unrecorded(lost[id])
                    assert place
                    self._move(place)
                    return place
                if self._holds_edited_images(id, None):
                    return Place(id=id, folder=self.folder)
        return None

    def _holds_names_of(self, id: str, path: Path) -> bool:
        """Tell whether each edited image's path is here. Version 1 stored nothing else of it."""
        store = revisions_with_id(id)
        edited = set(image_paths(store, relative(path, _folder_of(path))).values())
        here = {image.path for image in self.images}
        return store.version() == 1 and bool(edited) and edited <= here

    def _new(self) -> Place:
        id = key_of(self.path)
        place = Place(id=uuid.uuid4().hex[:16] if self._is_recorded(id) else id, folder=self.folder)
        for other in self.places:
            if revision := self._inherited_revision(other):
                other.revisions.copy_to(place.revisions.file, revision)
                place.classes = other.classes
                break
        return place

    def _inherited_revision(self, other: Place) -> int:
        """Give the revision up to which another place's edits were made on these very images."""
        for left in reversed(other.departures):
            # What seemed a move was a copy, opened while the original was unplugged or renamed.
            returned = left.folder == self.folder or left.inode == self.inode
            if returned and self._holds_images_of(other):
                return left.revision
        # What seemed a change of images was a move, with other images put in the old folder.
        return other.revisions.newest() if self._holds_edited_images(other.id, other.folder) else 0

    def _holds_edited_images(self, id: str, old_folder: Path | None) -> bool:
        """Tell whether most edited images are here, and no longer in their old folder."""
        bases = _bases_of(id)
        index = _index_of(id) if bases else {}

        def came_here(image_id: str) -> bool:
            basis = bases[image_id]
            if old_folder and Stamp.of(old_folder / index[image_id].path).bytes == basis.bytes:
                return False
            return self._holds(IndexedImage(basis.path, "", Stamp(basis.bytes), basis.image))

        return _most([came_here(each) for each in _spread(list(bases), HASHES_COMPARED)])

    def _holds(self, image: IndexedImage) -> bool:
        same_size = self.by_size.get(image.stamp.bytes, []) if image.hash else []
        likeliest = sorted(same_size, key=lambda path: path != image.path)[:HASHES_COMPARED]
        return any(content_hash(self.folder / path) == image.hash for path in likeliest)

    def _add_source(self, place: Place) -> None:
        if place.source_at(self.path):
            return
        for source in place.sources:
            if not source.path.exists() and source.path.suffix == self.path.suffix:
                _relocate(source, self.path)
                return
        id = f"{place.id}-{uuid.uuid4().hex[:6]}" if place.sources else place.id
        place.sources.append(Source(id=id, path=self.path))

    def _landmarks(self, folder: Path) -> dict[str, tuple[int, int]]:
        samples = _spread(self.reading.samples, LANDMARKS)
        files = (sample.path if sample.path.exists() else sample.label_file for sample in samples)
        return {relative(file, folder): Stamp.of(file)[:2] for file in files if file}

    def _is_recorded(self, id: str) -> bool:
        return any(place.id == id for place in self.places)

    @cached_property
    def images(self) -> list[IndexedImage]:
        return [as_indexed(sample, self.folder) for sample in self.reading.samples]

    @cached_property
    def by_size(self) -> dict[int, list[str]]:
        paths = defaultdict(list)
        for image in self.images:
            if image.stamp != MISSING:
                paths[image.stamp.bytes].append(image.path)
        return paths


def _folder_of(path: Path) -> Path:
    if path.exists():
        return folder_around(path) if path.is_file() else path
    if path.suffix.lower() not in SOURCE_SUFFIXES:
        return path
    return path.parent.parent if ROLE_FOLDER.fullmatch(path.parent.name) else path.parent


def _relocate(source: Source, path: Path) -> None:
    source.earlier = [each for each in [*source.earlier, source.path] if each != path]
    source.path = path


def _bases_of(id: str) -> dict[str, Basis]:
    """Give the bases of another dataset's edits, whose damage must not keep this one shut."""
    with suppress(StoreUnavailable):
        return revisions_with_id(id).bases()
    return {}


def _index_of(id: str) -> Index:
    return read_index(index_file(id), _bases_of(id))


def _spread(items: list[Item], count: int) -> list[Item]:
    return items[:: max(1, len(items) // count)][:count]


def _most(answers: list[bool]) -> bool:
    return 2 * sum(answers) > len(answers)
