"""Open a dataset in whichever format it has."""

import re
from dataclasses import replace
from pathlib import Path
from types import ModuleType

from backends.common.box_ops import corners_are_turned
from backends.common.errors import NadirError
from studio.datasets.dataset import Dataset
from studio.formats import yolo
from studio.formats.agreement import is_copy
from studio.formats.class_files import class_files, is_yaml
from studio.formats.classes import check_class_count, lookalike_notes, with_regions
from studio.formats.listing import Listing
from studio.formats.notes import named
from studio.formats.pairing import LABEL_FOLDER, pair, passed_over
from studio.formats.reach import TERMS_FILE, folder_around, list_dataset, places_read
from studio.formats.recognise import (
    PER_IMAGE,
    Claims,
    format_of,
    is_doubtful,
    recognise,
    why_unknown,
)
from studio.formats.text import read_lines
from studio.media.images import unreadable_format

__all__ = ["TERMS_FILE", "folder_around", "list_dataset", "places_read", "read_dataset"]

RUN_FOLDER = re.compile(r"runs/(detect|obb|segment|pose|train|val)/")
"""Where Ultralytics leaves its plots and drawn images."""

Readings = dict[ModuleType, list[Path]]


def read_dataset(path: Path) -> Dataset:
    """Read a folder, a data.yaml or a label file, and name each file that is not read."""
    listing = list_dataset(path)
    claims = recognise(listing)
    dataset = _read_chosen(listing, claims) if listing.chosen else _read_folder(listing, claims)
    check_class_count(len(dataset.classes), dataset.name)
    dataset = _with_unread_pictures(_without_runs(dataset, listing), listing, claims)
    if not dataset.samples:
        raise NadirError(dataset.skipped[0] if dataset.skipped else f"{path} holds no images.")
    if (terms := listing.root / TERMS_FILE) in listing.files:
        dataset = replace(dataset, terms=" ".join(read_lines(terms)))
    return with_regions(_noted(dataset, lookalike_notes(dataset.classes)))


def _without_runs(dataset: Dataset, listing: Listing) -> Dataset:
    drawn = {s.name for s in dataset.samples if RUN_FOLDER.match(listing.relative(s.path))}
    kept = [sample for sample in dataset.samples if sample.name not in drawn]
    if not any(sample.has_label_file for sample in kept):
        return dataset
    notes = named("Left out as the output of a run", "image", sorted(drawn))
    return _noted(replace(dataset, samples=kept), notes)


def _with_unread_pictures(dataset: Dataset, listing: Listing, claims: Claims) -> Dataset:
    """Name each picture that is not read. Among labelled images, one without labels is a note."""
    if not (pictures := listing.unread_pictures()):
        return dataset
    labelled = {file.stem for files in claims.files.values() for file in files}
    skipped = list(dataset.skipped)
    others = []
    for file in pictures:
        if dataset.format == "folder" or file.stem in labelled:
            skipped.append(unreadable_format(listing.relative(file)))
        else:
            others.append(listing.relative(file))
    notes = named("In a format that Nadir does not read", "picture", others)
    return _noted(replace(dataset, skipped=skipped), notes)


def _read_chosen(listing: Listing, claims: Claims) -> Dataset:
    file = listing.chosen
    assert file
    if is_yaml(file):
        texts = {r: own for r, own in claims.files.items() if own[0].suffix.lower() == ".txt"}
        return _read_folder(
            listing, Claims({yolo: texts[yolo]} if yolo in texts else texts, claims.unknown)
        )
    reader = next((r for r, own in claims.files.items() if file in own), None) or format_of(file)
    if reader is None:
        raise NadirError(why_unknown(file))
    files = claims.files.get(reader, [file]) if reader in PER_IMAGE else [file]
    return reader.read(listing, files)


def _read_folder(listing: Listing, claims: Claims) -> Dataset:
    doubtful = _doubtful(listing, claims.files)
    if likely := {r: own for r, own in claims.files.items() if r not in doubtful}:
        dataset = _only_reading(listing, likely)
        passed = [*doubtful.values(), *filter(None, [claims.unknown])]
        return _noted(dataset, [passed_over(listing, files) for files in passed])
    placed = (f for f in claims.unknown if any(map(LABEL_FOLDER.fullmatch, listing.folders(f))))
    if file := next(placed, None):
        raise NadirError(why_unknown(file))
    skipped = [why_unknown(file) for file in claims.unknown]
    strays = {r: own for r, own in doubtful.items() if _names_no_image(listing, r, own)}
    doubtful = {r: own for r, own in doubtful.items() if r not in strays}
    try:
        dataset = _only_reading(listing, doubtful) if doubtful else listing.unlabelled()
    except NadirError as error:
        return replace(listing.unlabelled(), skipped=[str(error), *skipped])
    if dataset.format != "folder":
        sources = [file for files in doubtful.values() for file in files]
        dataset = _noted(dataset, [f"The labels are those of {listing.relative(sources[0])}."])
    dataset = _noted(dataset, [passed_over(listing, files) for files in strays.values()])
    return replace(dataset, skipped=[*dataset.skipped, *skipped])


def _doubtful(listing: Listing, readings: Readings) -> Readings:
    """Pick the likely predictions, and labels that lie apart while others pair by their folders."""
    doubtful = {r: own for r, own in readings.items() if is_doubtful(listing, r, own)}
    rivals = {r: own for r, own in readings.items() if r in PER_IMAGE and r not in doubtful}
    if len(rivals) < 2:
        return doubtful
    apart = {r: own for r, own in rivals.items() if not pair(listing, own).by_place}
    return doubtful | apart if len(apart) < len(rivals) else doubtful


def _names_no_image(listing: Listing, reader: ModuleType, files: list[Path]) -> bool:
    """Whether these are rows of numbers that belong to no image, such as a flight's log."""
    return reader is yolo and not (class_files(listing) or pair(listing, files).files)


def _only_reading(listing: Listing, readings: Readings) -> Dataset:
    """Read each format. A converted copy yields to its original; any other rival is a question."""
    datasets = {}
    errors = []
    for reader, files in readings.items():
        try:
            dataset = reader.read(listing, files)
            if dataset.skipped and not any(sample.has_label_file for sample in dataset.samples):
                raise NadirError(dataset.skipped[0])
            datasets[reader] = dataset
        except NadirError as error:
            errors.append((reader, error))
    if not datasets:
        raise errors[0][1]
    notes = [f"The {reader.TITLE} labels here were not used: {error}" for reader, error in errors]
    original = _original(listing, readings, datasets)
    dataset = datasets.pop(original)
    for reader, copy in datasets.items():
        dataset = _with_splits_of(copy, dataset)
        notes.append(f"Read as {original.TITLE}; the {reader.TITLE} labels here are a copy.")
    return _noted(dataset, notes)


def _original(
    listing: Listing, readings: Readings, datasets: dict[ModuleType, Dataset]
) -> ModuleType:
    """Return the first format of which every other is a copy, in whole or in part."""
    if len(datasets) == 1:
        return next(iter(datasets))
    rivals = []
    # Hulls that were made from oriented labels agree with them both ways.
    for reader, dataset in sorted(datasets.items(), key=lambda each: not _has_turned(each[1])):
        others = (other for other in datasets if other is not reader)
        rival = next((other for other in others if not is_copy(datasets[other], dataset)), None)
        if rival is None:
            return reader
        rivals.append((reader, rival))
    ours, theirs = (f"{r.TITLE} labels ({listing.relative(readings[r][0])})" for r in rivals[0])
    raise NadirError(
        f"{listing.root.name} holds {ours} and different {theirs}; "
        "open one of those two files to choose."
    )


def _has_turned(dataset: Dataset) -> bool:
    corners = (sample.labels.corners.reshape(-1, 4, 2) for sample in dataset.samples)
    return any(corners_are_turned(own).any() for own in corners)


def _with_splits_of(copy: Dataset, dataset: Dataset) -> Dataset:
    """Labels are often divided only after they are converted, as by a data.yaml."""
    splits = {sample.path: sample.split for sample in copy.samples}
    samples = [replace(s, split=s.split or splits.get(s.path, "")) for s in dataset.samples]
    return replace(dataset, samples=samples)


def _noted(dataset: Dataset, notes: list[str]) -> Dataset:
    return replace(dataset, notes=[*dataset.notes, *notes])
