"""LabelMe and X-AnyLabeling: a JSON file of `shapes` for each image, usually beside it.

In results, each shape has a `score`, as in those that X-AnyLabeling's models make.
"""

import json
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from backends.common.files import write_text
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.labels import MAX_BOXES, UNKNOWN, FieldError, Label, Role
from studio.datasets.predictions import Predictions
from studio.formats.classes import HELD_BY_NAME, ClassIds, with_sorted_classes, written_class
from studio.formats.documents import explained, read_json
from studio.formats.entries import boxless_notes, labelled
from studio.formats.fields import centred, described, has_corners, outlined, text_of
from studio.formats.found_shapes import scored_shapes
from studio.formats.listing import Listing
from studio.formats.pairing import read_each
from studio.formats.results import Results, Row
from studio.formats.text import numbers, too_many_boxes
from studio.formats.upright import line_up

TITLE = "LabelMe"
VERSION = "5.4.1"
"""Of the LabelMe whose files ours are like."""
IMAGE_FOLDER = "images"
HOLDS = HELD_BY_NAME
BOXLESS = ("point", "points", "line", "linestrip", "cuboid")
Json = dict[str, Any]


def claims(file: Path, head: bytes) -> bool:
    return head.startswith(b"{") and any(key in head for key in (b'"shapes"', b'"imageData"'))


def read(listing: Listing, files: list[Path]) -> Dataset:
    ids = ClassIds()
    boxless: Counter[str] = Counter()
    dataset = read_each(listing, files, partial(_read_file, ids, boxless), "labelme", ids)
    # The tool writes a file when an image is labelled, so one without is still to do.
    samples = [replace(s, done=s.done and s.has_label_file) for s in dataset.samples]
    notes = [*dataset.notes, *boxless_notes(boxless)]
    return with_sorted_classes(replace(dataset, samples=samples, notes=notes))


def _read_file(ids: ClassIds, boxless: Counter[str], sample: Sample, file: Path) -> Sample:
    document = read_json(file)
    labels = []
    left_out = boxless.total()
    with explained(f"{file.name} is not a LabelMe file"):
        for entry, shape in _shapes(document, boxless):
            attributes = {**entry, **(entry.get("flags") or {}), **(entry.get("attributes") or {})}
            labels.append(described(shape, ids.id_of(entry["label"]), attributes))
    size = (document.get("imageWidth"), document.get("imageHeight"))
    return line_up(labelled(sample, labels, boxless.total() > left_out), *size)


def _shapes(document: Json, boxless: Counter[str]) -> Iterator[tuple[Json, Label]]:
    """Yield the entries that have a box, and count the others."""
    for entry in document["shapes"]:
        kind = text_of(entry.get("shape_type") or "polygon", "a kind of shape").strip().lower()
        if (shape := _shape(kind, entry["points"])) is None:
            boxless[kind] += 1
        else:
            yield entry, shape


def _shape(kind: str, points: list[list[Any]]) -> Label | None:
    values = numbers(value for x, y in points for value in (x, y))
    if kind in ("rectangle", "mask"):
        return Label(outlined(values).xyxy)
    if kind in ("polygon", "rotation", "oriented_rectangle", "quadrilateral"):
        # The points of a rotated box are already turned.
        return outlined(values)
    if kind == "circle":
        diameter = 2 * math.dist(values[:2], values[2:])
        return Label(centred(values[0], values[1], diameter, diameter))
    if kind in BOXLESS:
        return None
    raise FieldError(f"{kind} is no kind of shape that Nadir knows")


def write(dataset: Dataset, folder: Path) -> None:
    for sample, stem in zip(dataset.samples, dataset.stems.values(), strict=True):
        named = ((label, written_class(label, dataset.classes)) for label in sample.labels)
        shapes = [_entry(label, name) for label, name in named if name]
        _write_file(folder / IMAGE_FOLDER / f"{stem}.json", sample, shapes)


def _write_file(file: Path, sample: Sample, shapes: list[Json]) -> None:
    document: Json = {
        "version": VERSION,
        "flags": {},
        "shapes": shapes,
        "imagePath": sample.path.name if "/" in sample.name else sample.name,
        "imageData": None,
        "imageHeight": sample.size[1],
        "imageWidth": sample.size[0],
    }
    write_text(file, json.dumps(document, indent=1))


def _entry(label: Label, name: str) -> Json:
    """Write an oriented box as a polygon, which both tools open."""
    values = [round(value, 4) for value in (label.corners if has_corners(label) else label.xyxy)]
    levels = {"occlusion": label.occlusion, "truncation": label.truncation}
    return {
        "label": name,
        "points": list(zip(values[::2], values[1::2], strict=True)),
        "group_id": None,
        "shape_type": "polygon" if has_corners(label) else "rectangle",
        "flags": {},
        "difficult": label.role in (Role.DIFFICULT, Role.CROWD),
        "attributes": {key: value for key, value in levels.items() if value != UNKNOWN},
    }


def read_predictions(files: list[Path], dataset: Dataset, into: Results) -> None:
    boxless: Counter[str] = Counter()
    into.add_files(files, partial(_prediction_rows, into, boxless))
    into.notes += boxless_notes(boxless)


def _prediction_rows(into: Results, boxless: Counter[str], file: Path) -> list[Row]:
    document = read_json(file)
    rows = []
    with explained(f"{file.name} cannot be read as predictions"):
        if len(document["shapes"]) > MAX_BOXES:
            raise too_many_boxes(file)
        for entry, shape in _shapes(document, boxless):
            if entry.get("score") is None:
                raise FieldError("a shape has no `score`")
            rows.append(into.row(shape, entry["score"], text_of(entry["label"], "a class")))
    return rows


def write_predictions(predictions: Predictions, dataset: Dataset, folder: Path) -> None:
    for name, found in predictions.by_image.items():
        shapes = [
            _entry(shape, predictions.classes[shape.class_id]) | {"score": round(score, 6)}
            for shape, score in scored_shapes(found)
        ]
        _write_file(folder / f"{dataset.stems[name]}.json", dataset.by_name[name], shapes)
