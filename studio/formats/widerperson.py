"""WiderPerson: a count, then rows of `class x1 y1 x2 y2`. Every kind of person is one class."""

from dataclasses import replace
from pathlib import Path

from backends.common.errors import NadirError
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.labels import FieldError, Label, Labels, Role, checked_box
from studio.formats.listing import Listing
from studio.formats.names import without_image_suffix
from studio.formats.pairing import read_each
from studio.formats.split_lists import is_split_list, with_listed_splits
from studio.formats.text import are_numbers, first_row, numbers, read_rows, whole

TITLE = "WiderPerson"
PARTLY_VISIBLE = 3
IGNORE_REGION = 4
TERMS = "WiderPerson: collected and labelled by its authors; see the dataset's own terms."


def claims(file: Path, head: bytes) -> bool:
    if without_image_suffix(file.stem) == file.stem:
        return False
    row = first_row(head)
    return len(row) == 1 and are_numbers(row)


def read(listing: Listing, files: list[Path]) -> Dataset:
    dataset = read_each(listing, files, _read_file, "widerperson", ["person"])
    # The test images come without labels; they are not empty.
    samples = [replace(sample, done=sample.has_label_file) for sample in dataset.samples]
    lists = {f: f.parent for f in listing.find(".txt") if is_split_list(f)}
    return with_listed_splits(replace(dataset, samples=samples, terms=TERMS), listing, lists)


def _read_file(sample: Sample, file: Path) -> Sample:
    count, *rows = read_rows(file, _count_or_label) or [0]
    labels = [row for row in rows if isinstance(row, Label)]
    if count != len(labels) or len(labels) < len(rows):
        raise NadirError(f"{file.name} should begin with its number of boxes, {len(labels)}.")
    return replace(sample, labels=Labels.of(labels))


def _count_or_label(fields: list[str]) -> Label | float:
    number, *box = numbers(fields)
    if not box:
        return number
    if len(box) != 4:
        raise FieldError(f"expected a class and four coordinates, found {len(fields)} values")
    kind = whole(number, "class", range(1, 6))
    if kind == IGNORE_REGION:
        return Label(checked_box(box), role=Role.REGION)
    return Label(checked_box(box), 0, occlusion=int(kind == PARTLY_VISIBLE))
