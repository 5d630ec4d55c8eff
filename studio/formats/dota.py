"""DOTA: rows of `x1 y1 x2 y2 x3 y3 x4 y4 class [difficult]`.

DOTA Task 2 results: `Task2_<class>.txt`, with rows `image score xmin ymin xmax ymax`.
"""

import math
import re
from dataclasses import replace
from pathlib import Path

from backends.common.detections import rows_of
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.labels import Label, Labels, Role, box_around, checked_box
from studio.datasets.predictions import Predictions
from studio.formats.collector import Collector
from studio.formats.listing import Listing
from studio.formats.numbering import Numbering
from studio.formats.text import format_numbers, number, numbers, read_rows, write_lines

CLASSES = [
    "plane", "baseball-diamond", "bridge", "ground-track-field", "small-vehicle",
    "large-vehicle", "ship", "tennis-court", "basketball-court", "storage-tank",
    "soccer-ball-field", "roundabout", "harbor", "swimming-pool", "helicopter",
]  # fmt: skip
HEADERS = ("imagesource:", "gsd:", "acquisition")
TERMS = "DOTA: collected and labelled by CAPTAIN, Wuhan University. For academic use only."
PREFIX = "Task2_"
IMAGE_FOLDER = "images"
HOLDS = {"difficult flags", "oriented corners", "class names"}


def recognises(listing: Listing) -> bool:
    return bool(listing.find(".txt", "labeltxt.*"))


def read(listing: Listing) -> Dataset:
    ids = {name: i for i, name in enumerate(CLASSES)}

    def read_file(sample: Sample, file: Path) -> Sample:
        return replace(sample, labels=Labels.of(read_rows(file, lambda row: _label(row, ids))))

    samples, skipped = listing.samples(listing.find(".txt", "labeltxt.*"), read_file)
    used = {i for sample in samples for i in sample.labels.class_id.tolist()}
    # A dataset that only borrows the format has none of DOTA's classes, and should not list them.
    first = len(CLASSES) if used and min(used) >= len(CLASSES) else 0
    if first:
        new_ids = range(-first, len(ids) - first)
        samples = [replace(s, labels=s.labels.renumbered(new_ids)) for s in samples]
    official = any(re.match(r"P\d{4}", sample.path.name) for sample in samples)
    root, terms = listing.root, TERMS if official else ""
    return Dataset(root.name, root, "dota", list(ids)[first:], samples, None, skipped, terms)


def _label(fields: list[str], ids: dict[str, int]) -> Label | None:
    if fields[0].lower().startswith(HEADERS):
        return None
    if len(fields) not in (9, 10):
        raise ValueError(f"expected 8 coordinates, a class and a flag, found {len(fields)} values")
    corners = numbers(fields[:8])
    role = Role.DIFFICULT if len(fields) == 10 and number(fields[9]) else Role.OBJECT
    return Label(box_around(corners), ids.setdefault(fields[8], len(ids)), role, corners=corners)


def token(class_name: str) -> str:
    """A class name that is safe as a field and in a file name."""
    return re.sub(r'[\s/\\:*?"<>|]+', "-", class_name.strip())


def write(dataset: Dataset, folder: Path) -> None:
    for sample, stem in zip(dataset.samples, dataset.stems.values(), strict=True):
        rows = (_row(label, dataset.classes) for label in sample.labels if label.class_id >= 0)
        write_lines(folder / "labelTxt" / f"{stem}.txt", rows)


def _row(label: Label, classes: list[str]) -> str:
    left, top, right, bottom = label.xyxy
    level = (left, top, right, top, right, bottom, left, bottom)
    corners = level if math.isnan(label.corners[0]) else label.corners
    difficult = int(label.role != Role.OBJECT)
    return f"{format_numbers(*corners)} {token(classes[label.class_id])} {difficult}"


def files_in(listing: Listing) -> list[Path]:
    return [file for file in listing.find(".txt") if file.name.lower().startswith(PREFIX.lower())]


def read_predictions(
    listing: Listing, dataset: Dataset, into: Collector, given: Numbering | None
) -> list[str]:
    files = files_in(listing)
    for class_id, file in enumerate(files):
        for image, row in read_rows(file, _prediction_row, limit=math.inf):
            if sample := into.find(image):
                into.rows[sample.name].append([*row, class_id])
    return [file.stem[len(PREFIX) :] for file in files]


def _prediction_row(fields: list[str]) -> tuple[str, list[float]]:
    if len(fields) < 6:
        raise ValueError(f"expected an image, a score and four coordinates, found {len(fields)}")
    score, *box = numbers(fields[-5:])
    return " ".join(fields[:-5]), [*checked_box(box), score]


def write_predictions(predictions: Predictions, dataset: Dataset, folder: Path) -> None:
    rows: dict[str, list[str]] = {token(name): [] for name in predictions.classes}
    by_class = [rows[token(name)] for name in predictions.classes]
    for name, found in predictions.by_image.items():
        for box, score, class_id in rows_of(found):
            by_class[class_id].append(f"{dataset.stems[name]} {score:.6f} {format_numbers(*box)}")
    for class_name, lines in rows.items():
        write_lines(folder / f"{PREFIX}{class_name}.txt", lines)
