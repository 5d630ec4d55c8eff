"""Open a dataset in whichever format it has."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from backends.common.errors import NadirError
from studio.datasets.dataset import Dataset
from studio.formats import coco, dota, visdrone, voc, widerperson, yolo
from studio.formats.listing import ROLE_FOLDER, Listing
from studio.formats.record import without_outputs
from studio.formats.text import read_lines

# A converted dataset keeps its original labels beside the new ones, and those say more.
READERS = (widerperson, dota, visdrone, coco, voc, yolo)
TERMS_FILE = "TERMS.txt"


def read_dataset(path: Path) -> Dataset:
    listing = list_dataset(path)
    reader = next((reader for reader in READERS if reader.recognises(listing)), None)
    dataset: Dataset = reader.read(listing) if reader else _unlabelled(listing)
    if not dataset.samples:
        raise NadirError(dataset.skipped[0] if dataset.skipped else f"{path} holds no images.")
    if (terms := listing.root / TERMS_FILE).is_file():
        return replace(dataset, terms=" ".join(read_lines(terms)))
    return dataset


def list_dataset(path: Path) -> Listing:
    path = path.expanduser().absolute()
    if path.is_dir():
        return _inputs_in(path)
    if not path.exists():
        raise NadirError(f"{path} does not exist.")
    suffixes = {".json": {".json", ".txt", ".xml"}, ".yaml": {".json", ".xml", ".yaml", ".yml"}}
    rivals = suffixes.get(path.suffix.lower().replace(".yml", ".yaml"))
    if rivals is None:
        raise NadirError(
            f"{path.name} is not a dataset; give a folder, a COCO JSON or a data.yaml."
        )
    # The user chose this one file, so other labels in the folder are passed over.
    listing = _inputs_in(folder_around(path))
    chosen = Listing(
        listing.root, [path, *(f for f in listing.files if f.suffix.lower() not in rivals)]
    )
    if path.suffix.lower() == ".json" and not coco.recognises(chosen):
        raise NadirError(f"{path.name} is not a COCO dataset: it lacks images or categories.")
    return chosen


def places_read(path: Path) -> Iterator[Path]:
    """Yield each folder or file that opening a dataset would read, before looking into it."""
    yield path
    if path.is_file():
        yield folder_around(path)


def _inputs_in(folder: Path) -> Listing:
    listing = Listing.of(folder)
    return replace(listing, files=without_outputs(listing.files))


def folder_around(file: Path) -> Path:
    """Where the images of a COCO JSON or a data.yaml are looked for."""
    return file.parent.parent if ROLE_FOLDER.fullmatch(file.parent.name) else file.parent


def _unlabelled(listing: Listing) -> Dataset:
    samples = [replace(sample, done=False) for sample in listing.blank_samples()]
    return Dataset(listing.root.name, listing.root, "folder", [], samples)
