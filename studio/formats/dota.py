"""DOTA: rows of `x1 y1 x2 y2 x3 y3 x4 y4 class [difficult]`.

DOTA results: `Task1_<class>.txt`, with rows of an image, a score and four corners, or
`Task2_<class>.txt`, with rows `image score xmin ymin xmax ymax`.
"""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

from backends.common.errors import NadirError
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.labels import FieldError, Label, Labels, Role, checked_box
from studio.datasets.predictions import Predictions
from studio.formats.classes import ClassIds, with_classes
from studio.formats.fields import corners_of, flag, outlined
from studio.formats.found_shapes import scored_shapes
from studio.formats.listing import Listing
from studio.formats.pairing import read_each
from studio.formats.results import MAX_RESULTS, Results
from studio.formats.text import (
    are_numbers,
    first_row,
    format_numbers,
    numbers,
    read_rows,
    write_lines,
)

TITLE = "DOTA"
CLASSES = [
    "plane",
    "baseball-diamond",
    "bridge",
    "ground-track-field",
    "small-vehicle",
    "large-vehicle",
    "ship",
    "tennis-court",
    "basketball-court",
    "storage-tank",
    "soccer-ball-field",
    "roundabout",
    "harbor",
    "swimming-pool",
    "helicopter",
]
HEADERS = ("imagesource:", "gsd:", "acquisition")
TERMS = "DOTA: collected and labelled by CAPTAIN, Wuhan University. For academic use only."
PREFIX_LENGTH = len("Task1_")
RESULT_FILE = re.compile(r"task([12])_(.+)\.txt", re.IGNORECASE)
IMAGE_FOLDER = "images"
HOLDS = {"difficult flags", "oriented corners", "class names"}


def claims(file: Path, head: bytes) -> bool:
    row = first_row(head) or [""]
    if row[0].lower().startswith(HEADERS):
        return True
    if len(row) < 9 or not are_numbers(row[:8]):
        return False
    # A class may be a number, but then the row is in pixels, unlike YOLO's.
    in_pixels = len(row) <= 10 and max(numbers(row[1:8])) > 2 and b"," not in head
    return in_pixels or not are_numbers(row[8:9])


def read(listing: Listing, files: list[Path]) -> Dataset:
    ids = ClassIds(CLASSES)

    def read_file(sample: Sample, file: Path) -> Sample:
        return replace(sample, labels=Labels.of(read_rows(file, partial(_label, ids))))

    dataset = read_each(listing, files, read_file, "dota", ids)
    used = {i for sample in dataset.samples for i in sample.labels.class_id.tolist()}
    # A dataset that only borrows the format has none of DOTA's classes, and should not list them.
    if used and min(used) >= len(CLASSES):
        dataset = with_classes(dataset, dataset.classes[len(CLASSES) :])
    official = any(re.match(r"P\d{4}", sample.path.name) for sample in dataset.samples)
    return replace(dataset, terms=TERMS if official else "")


def _label(ids: ClassIds, fields: list[str]) -> Label | None:
    if fields[0].lower().startswith(HEADERS):
        return None
    if len(fields) < 9 or (len(fields) > 10 and not are_numbers(fields[-1:])):
        raise FieldError(f"expected 8 coordinates, a class and a flag, found {len(fields)} values")
    words = fields[8:]
    has_flag = len(words) > 1 and are_numbers(words[-1:])
    role = Role.DIFFICULT if has_flag and flag(words[-1]) else Role.OBJECT
    name = words[:-1] if has_flag else words
    if len(name) > 1 and any(are_numbers([word]) for word in name):
        raise FieldError(f"expected 8 coordinates, a class and a flag, found {len(fields)} values")
    return outlined(fields[:8])._replace(class_id=ids.id_of(" ".join(name)), role=role)


def token(class_name: str) -> str:
    """Return a class name that is safe as a field and in a file name."""
    return re.sub(r'[\s/\\:*?"<>|]+', "-", class_name.strip())


def write(dataset: Dataset, folder: Path) -> None:
    for sample, stem in zip(dataset.samples, dataset.stems.values(), strict=True):
        rows = (_row(label, dataset.classes) for label in sample.labels if label.class_id >= 0)
        write_lines(folder / "labelTxt" / f"{stem}.txt", rows)


def _row(label: Label, classes: list[str]) -> str:
    difficult = int(label.role != Role.OBJECT)
    return f"{format_numbers(*corners_of(label))} {token(classes[label.class_id])} {difficult}"


def result_files(files: list[Path]) -> list[Path]:
    return [file for file in files if RESULT_FILE.fullmatch(file.name)]


def one_task(files: list[Path], prefer_oriented: bool) -> tuple[list[Path], str]:
    """Return the files of one task, and a remark on the choice if there are both."""
    oriented = [file for file in files if _is_oriented(file)]
    upright = [file for file in files if not _is_oriented(file)]
    if not (oriented and upright):
        return files, ""
    if prefer_oriented:
        return oriented, ""
    return upright, "holds both tasks. Task 2 was read; for Task 1, set --geometry to oriented."


def _is_oriented(file: Path) -> bool:
    return file.name.lower().startswith("task1")


def read_predictions(files: list[Path], dataset: Dataset, into: Results) -> None:
    sources: dict[tuple[str, str], Path] = {}
    for file in files:
        name = file.stem[PREFIX_LENGTH:]
        into.class_index(name)
        parse = partial(_add, into, name, 8 if _is_oriented(file) else 4)
        for image in set(read_rows(file, parse, str.split, MAX_RESULTS)):
            if (other := sources.setdefault((name, image), file)) != file:
                raise NadirError(
                    f"{other.parent.name} and {file.parent.name} both hold {file.name} for the "
                    "same images; give one of those folders."
                )


def _add(into: Results, class_name: str, coordinates: int, fields: list[str]) -> str:
    """Add a row, and return the name of its image."""
    # An image's name may hold spaces, so the row is read from its end.
    image = fields[: -coordinates - 1]
    if not image or (coordinates == 4 and len(image) > 4 and are_numbers(image[-4:])):
        raise FieldError(
            f"expected an image, a score and {coordinates} coordinates, found {len(fields)} values"
        )
    score, *values = numbers(fields[len(image) :])
    shape = outlined(values) if coordinates == 8 else Label(checked_box(values))
    into.add(" ".join(image), into.row(shape, score, class_name))
    return " ".join(image)


def write_predictions(predictions: Predictions, dataset: Dataset, folder: Path) -> None:
    """Write oriented boxes for Task 1, and upright ones for Task 2."""
    is_oriented = predictions.oriented
    rows: dict[str, list[str]] = {token(name): [] for name in predictions.classes}
    by_class = [rows[token(name)] for name in predictions.classes]
    for name, found in predictions.by_image.items():
        for shape, score in scored_shapes(found):
            values = format_numbers(*(corners_of(shape) if is_oriented else shape.xyxy))
            by_class[shape.class_id].append(f"{dataset.stems[name]} {score:.6f} {values}")
    for class_name, lines in rows.items():
        write_lines(folder / f"Task{1 if is_oriented else 2}_{class_name}.txt", lines)
