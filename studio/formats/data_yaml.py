"""Where the splits of an Ultralytics data.yaml lie, also if it was written on another machine."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

from backends.common.errors import NadirError
from studio.common.words import counted
from studio.datasets.dataset import Sample
from studio.formats.class_files import class_files, is_yaml, settings_in
from studio.formats.fields import UNPRINTABLE
from studio.formats.listing import Listing
from studio.formats.names import SPELLINGS, fold, parts_of, split_of
from studio.formats.notes import named
from studio.formats.split_lists import SPLITS, lines_of, only_image

KEYS = {"train": ("train",), "test": ("test",), "val": ("val", "valid", "validation")}
NOTHING = ("", "~", "null", "None")


@dataclass
class Members:
    """The images that a dataset's data.yaml lists."""

    splits: dict[Path, str] = field(default_factory=dict)
    """By the image. Empty for one in `train` and `val` alike, where those are the same."""
    unlisted: frozenset[Path] = frozenset()
    notes: list[str] = field(default_factory=list)

    def with_split(self, sample: Sample) -> Sample:
        if sample.path not in self.splits:
            return sample
        return replace(sample, split=self.splits[sample.path] or sample.split or "val")


def data_yamls(listing: Listing) -> list["DataYaml"]:
    """Return the files that define the splits. One above the folder gives only class names."""
    files = [
        file
        for file in filter(is_yaml, class_files(listing))
        if file == listing.chosen or file.is_relative_to(listing.root)
    ]
    return [DataYaml(file, file == listing.chosen and not listing.is_implied) for file in files]


def members_of(listing: Listing) -> Members:
    members = Members()
    files = [each for each in data_yamls(listing) if each.entries]
    for first, second in pairwise(files):
        if first.file.parent == second.file.parent and first.entries != second.entries:
            raise NadirError(
                f"{first.file.name} and {second.file.name} give different splits; "
                "open the one that you mean."
            )
    for each in files:
        each.add_to(members, listing)
    if not files:
        return members
    unlisted = [sample for sample in listing.all_images if sample.path not in members.splits]
    names = [sample.name for sample in unlisted]
    members.notes += named(f"In no split of {files[0].file.name}", "image", names)
    return replace(members, unlisted=frozenset(sample.path for sample in unlisted))


class DataYaml:
    def __init__(self, file: Path, opened: bool):
        """A file that was not itself `opened` describes its own folder before any other."""
        self.file = file
        self.opened = opened
        self.settings = settings_in(file)
        self._found: dict[tuple[str, Path], Path | None] = {}

    @cached_property
    def entries(self) -> list[tuple[str, str]]:
        """Each split, with a folder or a list of its images as the file states it."""
        entries = []
        for split in SPLITS:
            stated: Any = next(filter(None, map(self.settings.get, KEYS[split])), [])
            for entry in stated if isinstance(stated, list) else [stated]:
                if not isinstance(entry, str):
                    raise NadirError(f"In {self.file.name}, `{split}` must be a path or a list.")
                if entry not in NOTHING:
                    entries.append((split, UNPRINTABLE.sub(" ", entry)))
        return entries

    def places(self) -> Iterator[Path]:
        """Yield the lists, and the folders of images and of labels, each before it is read."""
        for _, entry in self.entries:
            if (place := self.locate(entry)) is None:
                continue
            yield place
            folders = [place] if place.is_dir() else self._folders_listed_in(place)
            for folder in folders:
                yield folder
                yield from _labels_for(folder)

    def add_to(self, members: Members, listing: Listing) -> None:
        splits: dict[str, set[Path]] = {split: set() for split in SPLITS}
        for split, entry in self.entries:
            if (place := self.locate(entry)) is None:
                images = set()
            elif place.is_dir():
                start = place.parts
                images = {s.path for s in listing.all_images if s.path.parts[: len(start)] == start}
            elif place in listing.files:
                images = self._images_listed_in(place, split, listing, members.notes)
            else:
                # Nothing is read that the listing does not name, since that is what gets checked.
                images = set()
            if images:
                splits[split] |= images
            elif split == "test":
                # Roboflow names a test split whether or not there is one.
                members.notes.append(f"{self._not_found(split, entry, place, listing)}.")
            else:
                problem = self._not_found(split, entry, place, listing)
                raise NadirError(f"{problem}; correct that line, or remove it.")
        for split, images in splits.items():
            members.splits |= dict.fromkeys(images, split)
        if splits["train"] == splits["val"]:
            members.splits |= dict.fromkeys(splits["val"], "")
        elif both := splits["train"] & splits["val"]:
            count = counted(len(both), "image")
            members.notes.append(f"In both train and val of {self.file.name}, so in val: {count}.")

    def _not_found(self, split: str, entry: str, place: Path | None, listing: Listing) -> str:
        opening = f"The {split} split of {self.file.name}, {entry},"
        if place and not self.opened and not place.is_relative_to(listing.root):
            return f"{opening} lies in another folder, so it counts only if that file is opened"
        return f"{opening} {'has no images' if place else 'cannot be found'}"

    def _folders_listed_in(self, file: Path) -> list[Path]:
        folders = (self._folder_of(line, file) for line in lines_of(file))
        return [folder for folder in dict.fromkeys(folders) if folder]

    def _folder_of(self, line: str, file: Path) -> Path | None:
        stated = line.replace("\\", "/").rpartition("/")[0]
        folder = self.locate(stated, file.parent) if stated else None
        return folder if folder and folder.is_dir() else None

    def _images_listed_in(
        self, file: Path, split: str, listing: Listing, notes: list[str]
    ) -> set[Path]:
        images = set()
        absent = []
        for line in lines_of(file):
            folder = self._folder_of(line, file)
            stated = "/".join([folder.as_posix(), *parts_of(line)[-1:]]) if folder else line
            if sample := only_image(listing.index.find(stated), line, file, split):
                images.add(sample.path)
            else:
                absent.append(line)
        notes += named(f"Listed in {file.name}, but not in the folder", "image", absent)
        return images

    def locate(self, entry: str, beside: Path | None = None) -> Path | None:
        """Find a folder or a list. `beside` is the folder of the list that mentions it."""
        key = (entry, beside or Path())
        if key not in self._found:
            self._found[key] = self._locate(entry.replace("\\", "/"), beside)
        return self._found[key]

    def _locate(self, entry: str, beside: Path | None) -> Path | None:
        here = self.file.parent
        base = self.settings.get("path")
        base = base.replace("\\", "/") if isinstance(base, str) and base not in NOTHING else ""
        stated = _existing(here / base / entry)
        if beside and not _is_absolute(entry) and (near := _existing(beside / entry)):
            return near
        ends = list(self._ends(entry))
        tails = ends if _is_absolute(entry) else list(_after_base(base, entry))
        starts = (here, here / "datasets", *filter(None, [beside]))
        local = _first_below(starts, tails)
        is_meant = self.opened and (base or _is_absolute(entry))
        if stated and is_meant and not (local and local.samefile(stated)):
            return stated
        # A folder of settings beside the data: what is left of `path` must name that folder.
        outer = [tail for tail in tails if base and len(tail) > len(parts_of(entry))]
        beside_here = (here.parent, here.parent / "datasets")
        # A relative path may count from wherever the tool was started.
        return local or stated or _first_below(beside_here, outer) or _first_below(starts, ends)

    def _ends(self, entry: str) -> Iterator[list[str]]:
        """Yield ever shorter ends of a path, but none that has lost what tells its split."""
        own = _downwards(entry)
        others = [parts for _, other in self.entries if (parts := _downwards(other)) != own]
        for start in range(len(own)):
            end = own[start:]
            if start and any(other[-len(end) :] == end for other in others):
                return
            yield end
            if split_of(end[0]) and len(end) <= 2:
                return


def _is_absolute(entry: str) -> bool:
    return entry.startswith("/") or entry[1:3] == ":/"


def _downwards(path: str) -> list[str]:
    return [part for part in parts_of(path) if part != ".."]


def _after_base(base: str, entry: str) -> Iterator[list[str]]:
    """Yield a relative path after ever shorter ends of the `path` that it counts from."""
    above = _downwards(base)
    return ([*above[start:], *_downwards(entry)] for start in range(len(above) + 1))


def _first_below(starts: tuple[Path, ...], tails: list[list[str]]) -> Path | None:
    found = (_below(start, tail) for tail in tails for start in starts)
    return next(filter(None, found), None)


def _existing(path: Path) -> Path | None:
    """Unlike `Path.exists`, this takes a name that is too long for one that is not there."""
    normal = os.path.normpath(path)
    return Path(normal) if os.path.exists(normal) else None  # noqa: PTH110


def _below(folder: Path, parts: list[str]) -> Path | None:
    """Follow names down from a folder, whatever their case, and with `valid` for `val`."""
    for part in parts:
        if not _existing(folder / part):
            try:
                names = [each.name for each in folder.iterdir()]
            except OSError:
                return None
            fitting = [name for name in names if _spelling(name) == _spelling(part)]
            if len(fitting) != 1:
                return None
            part = fitting[0]
        folder = folder / part
    return _existing(folder)


def _spelling(name: str) -> str:
    return SPELLINGS.get(fold(name), fold(name))


def _labels_for(images: Path) -> Iterator[Path]:
    """Yield the folder that has `labels` in place of the last `images`, if there is one."""
    parts = images.parts
    last = max((i for i, part in enumerate(parts) if part.lower() == "images"), default=0)
    if last and (found := _below(Path(*parts[:last]), ["labels", *parts[last + 1 :]])):
        yield found
