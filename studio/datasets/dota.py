"""DOTA: rows of `x1 y1 x2 y2 x3 y3 x4 y4 class [difficult]`."""

import math
import re
from dataclasses import replace
from pathlib import Path

from studio.datasets.dataset import Dataset, Sample
from studio.datasets.labels import Label, Labels, Role, box_around
from studio.datasets.listing import Listing
from studio.datasets.text import number, numbers, read_rows, spell, write_lines

CLASSES = [
    "plane", "baseball-diamond", "bridge", "ground-track-field", "small-vehicle",
    "large-vehicle", "ship", "tennis-court", "basketball-court", "storage-tank",
    "soccer-ball-field", "roundabout", "harbor", "swimming-pool", "helicopter",
]  # fmt: skip
HEADERS = ("imagesource:", "gsd:", "acquisition")
TERMS = "DOTA: collected and labelled by CAPTAIN, Wuhan University. For academic use only."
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
    return f"{spell(*corners)} {token(classes[label.class_id])} {int(label.role != Role.OBJECT)}"
