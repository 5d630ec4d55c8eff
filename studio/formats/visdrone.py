"""VisDrone-DET: rows of `left,top,width,height,score,category,truncation,occlusion`.

VisDrone results: for each image, a file of `left,top,width,height,score,category,-1,-1`.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from backends.common.detections import rows_of
from backends.common.errors import NadirError
from studio.datasets.dataset import Dataset, Sample, normalise_class_name
from studio.datasets.labels import UNKNOWN, FieldError, Label, Labels, Role, box_from_xywh, xywh
from studio.datasets.predictions import Predictions
from studio.formats.fields import level
from studio.formats.listing import Listing
from studio.formats.pairing import read_each
from studio.formats.results import Results, Row, Table, are_results
from studio.formats.text import (
    are_numbers,
    first_row,
    format_numbers,
    numbers,
    read_rows,
    read_table,
    whole,
    write_lines,
)

TITLE = "VisDrone"
CLASSES = [
    "pedestrian",
    "people",
    "bicycle",
    "car",
    "van",
    "truck",
    "tricycle",
    "awning-tricycle",
    "bus",
    "motor",
]
IGNORED_REGION = 0
OTHERS = 11
COLUMNS = "left,top,width,height,score,category,truncation,occlusion"
TERMS = (
    "VisDrone: collected and labelled by the AISKYEYE team, Tianjin University. "
    "For academic, non-commercial use; reported as CC BY-NC-SA 3.0."
)
IMAGE_FOLDER = "images"
HOLDS = {"ignored regions", "others", "crowds", "occlusion", "truncation"}


def claims(file: Path, head: bytes) -> bool:
    """Recognise rows of six to eight values that are not YOLO's shares of the image."""
    row = first_row(head)
    if not (6 <= len(row) <= 8 and are_numbers(row[:1])):
        return False
    if not are_numbers(row):
        return b"," in head
    sides = numbers(row[1:4])
    in_pixels = max(sides) > 2 or all(side.is_integer() for side in sides)
    return in_pixels and (b"," in head or b";" in head or len(row) == 8)


def read(listing: Listing, files: list[Path]) -> Dataset:
    dataset = read_each(listing, files, _read_file, "visdrone", CLASSES)
    official = any(sample.clip.isdigit() for sample in dataset.samples)
    return replace(dataset, terms=TERMS if official else "")


def _read_file(sample: Sample, file: Path) -> Sample:
    return replace(sample, labels=Labels.of(read_rows(file, _label)))


def _label(fields: list[str]) -> Label:
    if len(fields) != 8:
        raise FieldError(f"expected the 8 comma-separated values {COLUMNS}, found {len(fields)}")
    x, y, width, height, score, number, truncation, occlusion = numbers(fields)
    category = whole(number, "category", range(OTHERS + 1))
    special = {IGNORED_REGION: Role.REGION, OTHERS: Role.OTHER}.get(category)
    return Label(
        box_from_xywh(x, y, width, height),
        class_id=UNKNOWN if special else category - 1,
        role=special or (Role.OBJECT if whole(score, "score", range(2)) else Role.CROWD),
        occlusion=level(occlusion),
        truncation=level(truncation),
    )


def category_of(class_name: str) -> int:
    """Return a class's number. The format has no names, so one that VisDrone lacks is "others"."""
    name = normalise_class_name(class_name)
    return CLASSES.index(name) + 1 if name in CLASSES else OTHERS


def write(dataset: Dataset, folder: Path) -> None:
    categories = [*map(category_of, dataset.classes), OTHERS]
    for sample, stem in zip(dataset.samples, dataset.stems.values(), strict=True):
        rows = (_row(label, categories[label.class_id]) for label in sample.labels)
        write_lines(folder / "annotations" / f"{stem}.txt", rows)


def _row(label: Label, category: int) -> str:
    category = IGNORED_REGION if label.role == Role.REGION else category
    scored = label.role in (Role.OBJECT, Role.DIFFICULT) and category != OTHERS
    values = (*xywh(label.xyxy), scored, category, label.truncation, label.occlusion)
    return format_numbers(*values, separator=",")


def read_predictions(files: list[Path], dataset: Dataset, into: Results) -> None:
    into.classes = {name: i for i, name in enumerate(CLASSES)}
    into.add_files(files, partial(read_rows, parse=partial(_prediction_row, into)), _regular)


def _regular(file: Path) -> Table | None:
    """Read a file in columns, if it has only plain, valid rows of the ten classes."""
    values = read_table(file, ",")
    if values is None or values.shape[1] not in (6, 8):
        return None
    table = values[:, :6].copy()
    table[:, 2:4] += table[:, :2]
    table[:, 5] -= 1
    return table if are_results(table) and np.isin(table[:, 5], range(len(CLASSES))).all() else None


def _prediction_row(into: Results, fields: list[str]) -> Row | None:
    if len(fields) not in (6, 8):
        raise FieldError(f"expected the 8 values {COLUMNS}, found {len(fields)}")
    x, y, width, height, score, number, *_ = numbers(fields)
    category = whole(number, "category", range(OTHERS + 1))
    if category in (IGNORED_REGION, OTHERS):
        return None
    return into.row(Label(box_from_xywh(x, y, width, height)), score, CLASSES[category - 1])


def check(classes: list[str]) -> None:
    if all(category_of(name) == OTHERS for name in classes):
        raise NadirError("The visdrone format can hold none of this model's classes; choose coco.")


def write_predictions(predictions: Predictions, dataset: Dataset, folder: Path) -> None:
    categories = [category_of(name) for name in predictions.classes]
    for name, found in predictions.by_image.items():
        rows = (
            f"{format_numbers(*xywh(box), separator=',')},{score:.6f},{categories[class_id]},-1,-1"
            for box, score, class_id in rows_of(found)
        )
        write_lines(folder / f"{dataset.stems[name]}.txt", rows)
