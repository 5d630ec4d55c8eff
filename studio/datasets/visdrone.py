"""VisDrone-DET: rows of `left,top,width,height,score,category,truncation,occlusion`."""

from dataclasses import replace
from pathlib import Path

from studio.datasets.dataset import Dataset, Sample, plain
from studio.datasets.labels import UNKNOWN, Label, Labels, Role, box_from_xywh, xywh
from studio.datasets.listing import Listing
from studio.datasets.text import numbers, read_rows, spell, whole, write_lines

CLASSES = [
    "pedestrian", "people", "bicycle", "car", "van",
    "truck", "tricycle", "awning-tricycle", "bus", "motor",
]  # fmt: skip
IGNORED_REGION, OTHERS = 0, 11
COLUMNS = "left,top,width,height,score,category,truncation,occlusion"
TERMS = (
    "VisDrone: collected and labelled by the AISKYEYE team, Tianjin University. "
    "For academic, non-commercial use; reported as CC BY-NC-SA 3.0."
)
IMAGE_FOLDER = "images"
HOLDS = {"ignored regions", "others", "crowds", "occlusion", "truncation"}


def recognises(listing: Listing) -> bool:
    return bool(listing.find(".txt", "annotations"))


def read(listing: Listing) -> Dataset:
    samples, skipped = listing.samples(listing.find(".txt", "annotations"), _read_file)
    official = any(sample.clip.isdigit() for sample in samples)
    root, terms = listing.root, TERMS if official else ""
    return Dataset(root.name, root, "visdrone", CLASSES, samples, skipped=skipped, terms=terms)


def _read_file(sample: Sample, file: Path) -> Sample:
    return replace(sample, labels=Labels.of(read_rows(file, _label, ",")))


def _label(fields: list[str]) -> Label:
    if len(fields) != 8:
        raise ValueError(f"expected the 8 comma-separated values {COLUMNS}, found {len(fields)}")
    x, y, width, height, score, number, truncation, occlusion = numbers(fields)
    category = whole(number, "category", range(OTHERS + 1))
    special = {IGNORED_REGION: Role.REGION, OTHERS: Role.OTHER}.get(category)
    return Label(
        box_from_xywh(x, y, width, height),
        class_id=UNKNOWN if special else category - 1,
        role=special or (Role.OBJECT if whole(score, "score", range(2)) else Role.CROWD),
        occlusion=whole(occlusion, "occlusion", range(UNKNOWN, 3)),
        truncation=whole(truncation, "truncation", range(UNKNOWN, 3)),
    )


def category_of(class_name: str) -> int:
    """The format has no place for names, so a class that VisDrone lacks becomes "others"."""
    return CLASSES.index(plain(class_name)) + 1 if plain(class_name) in CLASSES else OTHERS


def write(dataset: Dataset, folder: Path) -> None:
    categories = [*map(category_of, dataset.classes), OTHERS]
    for sample, stem in zip(dataset.samples, dataset.stems.values(), strict=True):
        rows = (_row(label, categories[label.class_id]) for label in sample.labels)
        write_lines(folder / "annotations" / f"{stem}.txt", rows)


def _row(label: Label, category: int) -> str:
    category = IGNORED_REGION if label.role == Role.REGION else category
    scored = label.role in (Role.OBJECT, Role.DIFFICULT) and category != OTHERS
    values = (*xywh(label.xyxy), scored, category, label.truncation, label.occlusion)
    return spell(*values, separator=",")
