"""WiderPerson: a count, then rows of `class x1 y1 x2 y2`. Every kind of person is one class."""

from dataclasses import replace
from pathlib import Path

from backends.common.errors import NadirError
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.labels import Label, Labels, Role, checked_box
from studio.formats.listing import Listing, with_listed_splits
from studio.formats.text import numbers, read_lines, read_rows, whole

PARTLY_VISIBLE, IGNORE_REGION = 3, 4
TERMS = "WiderPerson: collected and labelled by its authors; see the dataset's own terms."


def recognises(listing: Listing) -> bool:
    files = listing.find(".jpg.txt", "annotations")
    return (
        bool(files)
        and b"," not in files[0].read_bytes()
        and len(files) == len(listing.find(".txt", "annotations"))
    )


def read(listing: Listing) -> Dataset:
    root = listing.root
    samples, skipped = listing.samples(listing.find(".txt", "annotations"), _read_file)
    lists = {split: root / f"{split}.txt" for split in ("train", "val")}
    # The test images come without labels; they are not empty.
    samples = [replace(s, done=s.has_label_file) for s in with_listed_splits(samples, lists)]
    return Dataset(root.name, root, "widerperson", ["person"], samples, None, skipped, TERMS)


def _read_file(sample: Sample, file: Path) -> Sample:
    labels = read_rows(file, _label)
    stated = next(filter(None, map(str.strip, read_lines(file))), "0")
    if stated != str(len(labels)):
        raise NadirError(f"{file.name} should begin with its number of boxes, {len(labels)}.")
    return replace(sample, labels=Labels.of(labels))


def _label(fields: list[str]) -> Label | None:
    if len(fields) == 1:
        return None
    if len(fields) != 5:
        raise ValueError(f"expected a class and four coordinates, found {len(fields)} values")
    number, *box = numbers(fields)
    kind = whole(number, "class", range(1, 6))
    if kind == IGNORE_REGION:
        return Label(checked_box(box), role=Role.REGION)
    return Label(checked_box(box), 0, occlusion=int(kind == PARTLY_VISIBLE))
