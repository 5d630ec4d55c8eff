"""Which label file belongs to which image, in the formats that have a file for each."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from backends.common.errors import NadirError
from studio.datasets.dataset import Dataset, Sample
from studio.formats.listing import Listing, collect
from studio.formats.names import (
    Key,
    fold,
    folders_key,
    narrowed,
    split_in,
    split_of,
    stem_of,
    without_image_suffix,
)
from studio.formats.notes import named
from studio.formats.orphans import Unlabelled

LABEL_FOLDER = re.compile(r"annotations?|labels?|labeltxt.*|obj_.*_data", re.IGNORECASE)
ORPHANS_SHOWN = 10

Reader = Callable[[Sample, Path], Sample]


@dataclass
class Pairs:
    blanks: list[Sample]
    files: dict[str, list[Path]] = field(default_factory=lambda: defaultdict(list))
    """By an image's name, the label files that fit it."""
    orphans: list[Path] = field(default_factory=list)
    by_place: bool = False
    """Whether any file is paired by its folders as well as by its name."""


def pair(listing: Listing, files: list[Path]) -> Pairs:
    """Pair by the path without folders like `images`, or by the name where only that is left."""
    pairs = Pairs(listing.all_images or _imagined(listing, files))
    by_key: dict[Key, list[Sample]] = defaultdict(list)
    for sample in pairs.blanks:
        by_key[_key(listing, sample.path, sample.path.name)].append(sample)
    waiting = []
    for file in files:
        found = _best(listing, file, by_key.get(_key(listing, file, file.stem), []))
        for sample in found:
            pairs.files[sample.name].append(file)
        if not found:
            waiting.append(file)
    pairs.by_place = bool(pairs.files)
    placed = {file.parent for own in pairs.files.values() for file in own}
    labelled = set(pairs.files)
    for file in waiting:
        # Beside labels that pair by place, another folder of such files is likely predictions.
        eligible = file.parent not in placed and (not placed or _is_in_label_folder(listing, file))
        found = listing.index.find(stem_of(listing.name(file))) if eligible else []
        if len(found) == 1 and found[0].name not in labelled:
            pairs.files[found[0].name].append(file)
        else:
            pairs.orphans.append(file)
    return pairs


def _imagined(listing: Listing, files: list[Path]) -> list[Sample]:
    """Stand in for absent images, since other tools' predictions can be scored on labels alone."""
    labels = [file for file in files if _is_in_label_folder(listing, file)] or files
    stems = sorted({stem_of(listing.name(file)) for file in labels})
    names = (stem if without_image_suffix(stem) != stem else f"{stem}.jpg" for stem in stems)
    return [Sample(name, listing.root / name, split=split_in(name)) for name in names]


def _key(listing: Listing, file: Path, name: str) -> Key:
    return (*folders_key(listing.folders(file)), without_image_suffix(fold(name)))


def _best(listing: Listing, file: Path, found: list[Sample]) -> list[Sample]:
    if len(found) < 2:
        return found
    stem = stem_of(listing.name(file))
    return narrowed(
        found,
        lambda sample: fold(sample.path.name) == fold(file.stem),
        lambda sample: stem in (sample.name, stem_of(sample.name)),
        lambda sample: sample.path.parent == file.parent,
    )


def _is_in_label_folder(listing: Listing, file: Path) -> bool:
    """Whether the file is below `labels` or the like, with at most a split's folder above that."""
    folders = (folder for folder in listing.folders(file) if not split_of(folder))
    return bool(LABEL_FOLDER.fullmatch(next(folders, "")))


def read_each(
    listing: Listing, files: list[Path], read: Reader, format: str, classes: Iterable[str]
) -> Dataset:
    """Read each image's own label file. `classes` is looked at last, so `read` may add to it."""
    pairs = pair(listing, files)
    if not pairs.files:
        raise NadirError(
            f"No label file in {listing.root} is named after one of its images, as "
            f"{listing.relative(files[0])} shows; give each the name of its image."
        )
    uses = Counter(file for own in pairs.files.values() for file in own)
    own_file = {
        name: _only(listing, [file for file in own if uses[file] == 1] or own)
        for name, own in pairs.files.items()
    }

    def fill(sample: Sample) -> Sample:
        if (file := own_file.get(sample.name)) is None:
            return sample
        if uses[file] > 1:
            raise NadirError(
                f"{file.name} could label {sample.name} or another image of that stem; "
                f"name it {sample.path.name}{file.suffix}."
            )
        return read(replace(sample, has_label_file=True, label_file=file), file)

    samples, skipped = collect((s for s in pairs.blanks if s.path not in listing.unlisted), fill)
    lost, notes = _orphans(listing, pairs)
    if not pairs.by_place:
        notes.append("The labels' folders differ from the images', so they pair by name alone.")
    return replace(listing.dataset(format, classes, samples, skipped + lost), notes=notes)


def _only(listing: Listing, files: list[Path]) -> Path:
    if len(files) == 1:
        return files[0]
    if listing.chosen:
        # The folder of the file that was opened says which of two sets of labels is meant.
        wanted = set(listing.folders(listing.chosen))
        shared = [len(wanted.intersection(listing.folders(file))) for file in files]
        if shared.count(max(shared)) == 1:
            return files[shared.index(max(shared))]
    first, second, *_ = map(listing.relative, files)
    remedy = "keep only one"
    if files[0].parent != files[1].parent:
        remedy += ", or open one of these files to use its folder"
    raise NadirError(f"{first} and {second} label the same image; {remedy}.")


def _orphans(listing: Listing, pairs: Pairs) -> tuple[list[str], list[str]]:
    """Name the label files without an image: as errors if they seem misnamed, or else in notes."""
    if not pairs.orphans:
        return [], []
    used = {file.parent for own in pairs.files.values() for file in own}
    blanks = [sample for sample in pairs.blanks if sample.path not in listing.unlisted]
    unlabelled = Unlabelled(
        listing,
        [sample for sample in blanks if sample.name not in pairs.files],
        [sample for sample in blanks if sample.name in pairs.files],
    )
    misnamed = []
    left_over = []
    strays: dict[Path, list[Path]] = defaultdict(list)
    for file in pairs.orphans:
        if file.parent not in used and not _is_in_label_folder(listing, file):
            strays[file.parent].append(file)
        elif sample := unlabelled.likely_image(file):
            misnamed.append(
                f"{listing.relative(file)} has no image, and {sample.name} has no label file; "
                "name and place each label file as its image is, or remove it."
            )
        else:
            left_over.append(listing.relative(file))
    notes = [passed_over(listing, files) for files in strays.values()]
    notes += named("Without an image, so not read", "label file", left_over, ORPHANS_SHOWN)
    return misnamed, notes


def passed_over(listing: Listing, files: list[Path]) -> str:
    [note] = named("Not read as labels", "file", [*map(listing.relative, files)])
    return note
