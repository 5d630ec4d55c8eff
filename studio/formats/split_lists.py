"""Splits from text files that hold an image's id or path on each line."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from backends.common.errors import NadirError
from studio.common.words import counted
from studio.datasets.dataset import Dataset, Sample
from studio.formats.listing import Listing
from studio.formats.names import ImageIndex, narrowed, split_of
from studio.formats.text import read_lines

SPLITS = ("train", "test", "val")
"""An image that is in several takes the last."""


def lines_of(file: Path) -> list[str]:
    lines = (line.strip().strip('"') for line in read_lines(file))
    return [line for line in lines if line and not line.startswith("#")]


def only_image(found: list[Sample], line: str, file: Path, split: str) -> Sample | None:
    """Return the image that a list's line means, if there is one."""
    found = narrowed(found, lambda sample: sample.split == split)
    if len(found) > 1:
        raise NadirError(
            f"{line}, in {file.name}, could be {found[0].name} or {found[1].name}; "
            "list it with its folder and extension."
        )
    return found[0] if found else None


def with_listed_splits(dataset: Dataset, listing: Listing, lists: dict[Path, Path]) -> Dataset:
    """Set splits from lists that are called after them. Each comes with the folder it covers."""
    by_folder = defaultdict(list)
    for file in sorted(lists, key=lambda file: SPLITS.index(split_of(file.stem))):
        by_folder[lists[file]].append(file)
    splits: dict[str, str] = {}
    notes = []
    for folder, files in by_folder.items():
        everything = listing.all_images or dataset.samples
        index = ImageIndex([s for s in everything if s.path.is_relative_to(folder)])
        for file in files:
            split = split_of(file.stem)
            found = [only_image(index.find(line), line, file, split) for line in lines_of(file)]
            splits |= {sample.name: split for sample in found if sample}
            if absent := found.count(None):
                notes.append(f"{file.name} lists {counted(absent, 'absent image')}.")
    samples = [replace(s, split=splits[s.name]) if s.name in splits else s for s in dataset.samples]
    return replace(dataset, samples=samples, notes=[*dataset.notes, *notes])


def is_split_list(file: Path) -> bool:
    return file.stem.lower() in ("train", "val", "valid", "test")
