"""YOLO text: rows of a class number and a box, a polygon or four corners, relative to the image.

YOLO results: a file for each image, with rows of a class number, a shape and a confidence.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import yaml

from backends.common.box_ops import corners_to_xyxy, cxcywh_to_xyxy
from backends.common.files import write_text
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.labels import FieldError, Label, Labels, Role
from studio.datasets.predictions import Predictions
from studio.formats.class_files import class_names, is_yaml, keypoint_values
from studio.formats.data_yaml import members_of
from studio.formats.fields import centred, confidence, outlined, turned
from studio.formats.found_shapes import scored_shapes
from studio.formats.listing import Listing
from studio.formats.pairing import read_each
from studio.formats.results import Results, Row, Table, are_results, class_number
from studio.formats.text import (
    are_numbers,
    first_row,
    format_numbers,
    numbers,
    read_rows,
    read_table,
    write_lines,
)

TITLE = "YOLO"
IMAGE_FOLDER = "images"
HOLDS = {"class names"}
MAX_RELATIVE = 2.0

Size = tuple[int, int]


def claims(file: Path, head: bytes) -> bool:
    row = first_row(head)
    # The head may end within the last value of a long polygon.
    return len(row) >= 5 and are_numbers(row[:-1]) and numbers(row[:1])[0].is_integer()


def read(listing: Listing, files: list[Path]) -> Dataset:
    names = class_names(listing)
    members = members_of(listing)
    if members.unlisted or listing.find_unlisted:
        listing = replace(listing, find_unlisted=lambda _: members.unlisted)
    rows = _Rows({number: i for i, number in enumerate(names)}, keypoint_values(listing))
    dataset = read_each(listing, files, rows.read, "yolo", names.values())
    if rows.met_angle:
        # One value that can be no confidence settles what the sixth is in every file.
        rows.has_angles = True
        dataset = read_each(listing, files, rows.read, "yolo", names.values())
    return replace(
        dataset,
        samples=[members.with_split(sample) for sample in dataset.samples],
        class_numbers=list(names),
        notes=[*dataset.notes, *members.notes, *rows.notes()],
    )


@dataclass
class _Rows:
    """Reads label files, and remembers what it made of the value after a box."""

    ids: dict[int, int]
    keypoint_values: int
    has_angles: bool = False
    met_angle: bool = False
    met_confidence: bool = False

    def read(self, sample: Sample, file: Path) -> Sample:
        size = sample.size
        labels = read_rows(file, partial(self._label, size))
        return replace(sample, labels=Labels.of(labels), stated_size=size)

    def notes(self) -> list[str]:
        if self.has_angles:
            return ["The sixth value of each row was read as an angle, in radians clockwise."]
        ignored = "The last value of some rows was taken for a confidence, and ignored."
        return [ignored] if self.met_confidence else []

    def _label(self, size: Size, fields: list[str]) -> Label:
        number, *values = numbers(fields)
        if (class_id := self.ids.get(class_number(number))) is None:
            raise FieldError(f"class {number:g} has no name")
        values = _without_keypoints(values, self.keypoint_values)
        # Coordinates come in pairs, so an odd one out is a confidence or an angle.
        last = values.pop() if len(values) % 2 and len(values) > 4 else None
        shape = shape_in_pixels(values, size)
        if last is not None and len(values) == 4 and self._is_angle(last):
            shape = turned(shape.xyxy, last)
        elif last is not None:
            confidence(last)
            self.met_confidence = True
        return shape._replace(class_id=class_id)

    def _is_angle(self, value: float) -> bool:
        """Whole numbers may be a tracker's ids or degrees, so they settle nothing."""
        if abs(value) > math.tau:
            return False
        self.met_angle |= not (0 <= value <= 1 or value.is_integer())
        return self.has_angles


def _without_keypoints(values: list[float], count: int) -> list[float]:
    """Drop a pose row's keypoints. Where their count is not known, visibility flags show them."""
    if count and len(values) > 5:
        if len(values) - count not in (4, 5):
            raise FieldError(f"expected a box and {count} keypoint values, as `kpt_shape` says")
        return values[:4] + values[4 + count :]
    flags = set(values[6::3])
    has_flags = len(values) > 4 and len(values) % 3 == 1 and flags <= {0, 1, 2}
    return values[:4] if has_flags and (2 in flags or not any(values[4:])) else values


def shape_in_pixels(values: list[float], size: Size) -> Label:
    if len(values) < 4:
        raise FieldError("expected a class and at least four coordinates, separated by spaces")
    if max(values) > MAX_RELATIVE:
        raise FieldError(f"{max(values):g} looks like pixels, but YOLO coordinates run from 0 to 1")
    points = [value * size[i % 2] for i, value in enumerate(values)]
    return Label(centred(*points)) if len(points) == 4 else outlined(points)


def format_box(xyxy: Sequence[float], size: Size) -> str:
    left, top, right, bottom = (min(max(v / size[i % 2], 0), 1) for i, v in enumerate(xyxy))
    centre = ((left + right) / 2, (top + bottom) / 2)
    return format_numbers(*centre, right - left, bottom - top, digits=7)


def _hull(label: Label, size: Size) -> str:
    return format_box(label.xyxy, size)


def write(dataset: Dataset, folder: Path) -> None:
    write_shapes(dataset, folder, _hull)


def write_shapes(dataset: Dataset, folder: Path, shape: Callable[[Label, Size], str]) -> None:
    for sample, stem in zip(dataset.samples, dataset.stems.values(), strict=True):
        objects = (label for label in sample.labels if label.role in (Role.OBJECT, Role.DIFFICULT))
        rows = (f"{label.class_id} {shape(label, sample.size)}" for label in objects)
        write_lines(folder / "labels" / f"{stem}.txt", rows)
    write_settings(dataset.classes, folder, {"train": "images", "val": "images"})


def write_settings(classes: list[str], folder: Path, splits: dict[str, str]) -> None:
    settings = {**splits, "names": dict(enumerate(classes))}
    write_text(folder / "data.yaml", yaml.safe_dump(settings, allow_unicode=True, sort_keys=False))


def read_predictions(files: list[Path], dataset: Dataset, into: Results) -> None:
    into.relative = True
    keypoints = keypoint_values_of(dataset)
    read = partial(read_rows, parse=partial(_prediction_row, into, keypoints))
    into.add_files(files, read, lambda file: None if keypoints else _regular(into, file))


def _regular(into: Results, file: Path) -> Table | None:
    """Read a file in columns, if it has only plain, valid rows of boxes or of four corners."""
    values = read_table(file, None)
    if values is None or values.shape[1] not in (6, 10) or values[:, 1:-1].max() > MAX_RELATIVE:
        return None
    shapes = values[:, 1:-1]
    is_upright = shapes.shape[1] == 4
    xyxy = cxcywh_to_xyxy(shapes) if is_upright else corners_to_xyxy(shapes.reshape(-1, 4, 2))
    table = np.column_stack([xyxy, values[:, -1], values[:, 0], *([] if is_upright else [shapes])])
    kinds = values[:, 0].tolist()
    try:
        numbers_in_order = {kind: class_number(kind) for kind in dict.fromkeys(kinds)}
    except FieldError:
        return None
    if not are_results(table):
        return None
    places = {kind: into.class_index(number) for kind, number in numbers_in_order.items()}
    table[:, 5] = [places[kind] for kind in kinds]
    return table


def keypoint_values_of(dataset: Dataset) -> int:
    if dataset.format != "yolo":
        return 0
    chosen = dataset.source if is_yaml(dataset.source) else None
    return keypoint_values(Listing(dataset.root, sorted(dataset.root.glob("[!.]*.y*ml")), chosen))


def _prediction_row(into: Results, keypoint_values: int, fields: list[str]) -> Row:
    number, *values = numbers(fields)
    values = _without_keypoints(values, keypoint_values)
    if len(values) % 2 == 0:
        raise FieldError("the row has no confidence; predict again with save_conf=True")
    return into.row(shape_in_pixels(values[:-1], (1, 1)), values[-1], class_number(number))


def write_predictions(predictions: Predictions, dataset: Dataset, folder: Path) -> None:
    write_scored_shapes(predictions, dataset, folder, _hull)


def write_scored_shapes(
    predictions: Predictions, dataset: Dataset, folder: Path, shape: Callable[[Label, Size], str]
) -> None:
    for name, found in predictions.by_image.items():
        size = dataset.by_name[name].size
        rows = (f"{s.class_id} {shape(s, size)} {score:.6f}" for s, score in scored_shapes(found))
        write_lines(folder / f"{dataset.stems[name]}.txt", rows)
