"""VisDrone-DET: rows of `left,top,width,height,score,category,truncation,occlusion`.

VisDrone results: for each image, a file of `left,top,width,height,score,category,-1,-1`.
"""

from dataclasses import replace
from pathlib import Path

from backends.common.detections import rows_of
from backends.common.errors import NadirError
from studio.datasets.dataset import Dataset, Sample, normalise_class_name
from studio.datasets.labels import UNKNOWN, Label, Labels, Role, box_from_xywh, xywh
from studio.datasets.predictions import Predictions
from studio.formats.collector import Collector, Row
from studio.formats.listing import Listing, stem_of
from studio.formats.numbering import Numbering
from studio.formats.text import format_numbers, numbers, read_rows, whole, write_lines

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
    return (
        CLASSES.index(normalise_class_name(class_name)) + 1
        if normalise_class_name(class_name) in CLASSES
        else OTHERS
    )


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


def read_predictions(
    listing: Listing, dataset: Dataset, into: Collector, given: Numbering | None
) -> list[str]:
    for file in listing.find(".txt"):
        if sample := into.find(stem_of(listing.name(file))):
            into.rows[sample.name] += read_rows(file, _prediction_row, ",")
    return CLASSES


def _prediction_row(fields: list[str]) -> Row | None:
    if len(fields) not in (6, 8):
        raise ValueError(f"expected the 8 values {COLUMNS}, found {len(fields)}")
    x, y, width, height, score, number, *_ = numbers(fields)
    category = whole(number, "category", range(OTHERS + 1))
    if category in (IGNORED_REGION, OTHERS):
        return None
    return [*box_from_xywh(x, y, width, height), score, category - 1]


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
