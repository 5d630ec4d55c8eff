"""Open a dataset in whichever format it has."""

from dataclasses import replace
from pathlib import Path
from types import ModuleType

from backends.common.errors import NadirError
from studio.datasets.dataset import Dataset
from studio.formats import yolo
from studio.formats.agreement import is_copy
from studio.formats.class_files import is_yaml
from studio.formats.classes import check_class_count, lookalike_notes, with_regions
from studio.formats.listing import Listing
from studio.formats.pairing import LABEL_FOLDER, passed_over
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

__all__ = ["TERMS_FILE", "folder_around", "list_dataset", "places_read", "read_dataset"]

Readings = dict[ModuleType, list[Path]]


def read_dataset(path: Path) -> Dataset:
    """Read a folder, a data.yaml or a label file, and name each file that is not read."""
    listing = list_dataset(path)
    claims = recognise(listing)
    dataset = _read_chosen(listing, claims) if listing.chosen else _read_folder(listing, claims)
    check_class_count(len(dataset.classes), dataset.name)
    dataset = replace(dataset, skipped=[*dataset.skipped, *listing.unread_images()])
    if not dataset.samples:
        raise NadirError(dataset.skipped[0] if dataset.skipped else f"{path} holds no images.")
    if (terms := listing.root / TERMS_FILE) in listing.files:
        dataset = replace(dataset, terms=" ".join(read_lines(terms)))
    return with_regions(_noted(dataset, lookalike_notes(dataset.classes)))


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
    doubtful = {r: own for r, own in claims.files.items() if is_doubtful(listing, r, own)}
    if likely := {r: own for r, own in claims.files.items() if r not in doubtful}:
        dataset = _only_reading(listing, likely)
        passed = [*doubtful.values(), *filter(None, [claims.unknown])]
        return _noted(dataset, [passed_over(listing, files) for files in passed])
    placed = (f for f in claims.unknown if any(map(LABEL_FOLDER.fullmatch, listing.folders(f))))
    if file := next(placed, None):
        raise NadirError(why_unknown(file))
    skipped = [why_unknown(file) for file in claims.unknown]
    try:
        dataset = _only_reading(listing, doubtful) if doubtful else listing.unlabelled()
    except NadirError as error:
        return replace(listing.unlabelled(), skipped=[str(error), *skipped])
    if dataset.format != "folder":
        sources = [file for files in doubtful.values() for file in files]
        dataset = _noted(dataset, [f"The labels are those of {listing.relative(sources[0])}."])
    return replace(dataset, skipped=[*dataset.skipped, *skipped])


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
    (first, dataset), *others = datasets.items()
    notes = [f"The {reader.TITLE} labels here were not used: {error}" for reader, error in errors]
    for reader, other in others:
        if not is_copy(other, dataset):
            ours, theirs = (listing.relative(readings[each][0]) for each in (first, reader))
            raise NadirError(
                f"{listing.root.name} holds {first.TITLE} labels ({ours}) and different "
                f"{reader.TITLE} labels ({theirs}); open one of those two files to choose."
            )
        notes.append(f"Read as {first.TITLE}; the {reader.TITLE} labels here are a copy.")
    return _noted(dataset, notes)


def _noted(dataset: Dataset, notes: list[str]) -> Dataset:
    return replace(dataset, notes=[*dataset.notes, *notes])
