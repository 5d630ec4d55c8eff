"""YOLO text: rows of a class number and a box, a polygon or four corners, relative to the image.

YOLO results: a file for each image, with rows of a class number, a shape and a confidence.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from backends.common.detections import rows_of
from backends.common.errors import NadirError
from backends.common.files import write_text
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.labels import NO_CORNERS, Label, Labels, Role, box_around, box_from_xywh
from studio.datasets.predictions import Predictions
from studio.formats.collector import Collector, Row
from studio.formats.listing import Listing, stem_of, with_listed_splits
from studio.formats.numbering import Numbering, names_for
from studio.formats.text import format_numbers, numbers, read_lines, read_rows, whole, write_lines

NAME_FILES = ("data.yaml", "data.yml", "dataset.yaml", "obj.names", "classes.txt")
IMAGE_FOLDER = "images"
HOLDS = {"class names"}
MAX_RELATIVE = 2.0


def recognises(listing: Listing) -> bool:
    return bool(listing.find(".txt", "labels?|obj_.*_data")) or any(
        file.with_suffix(".txt").exists() for file in listing.images
    )


def read(listing: Listing) -> Dataset:
    names_file = _names_file(listing)
    names = read_names(names_file)
    ids = {number: i for i, number in enumerate(names)}

    def read_file(sample: Sample, file: Path) -> Sample:
        size = sample.size
        labels = read_rows(file, lambda fields: _label(fields, ids, size))
        return replace(sample, labels=Labels.of(labels), stated_size=size)

    stems = {image.stem for image in listing.images} | {image.name for image in listing.images}
    files = listing.find(".txt", "labels?") or listing.find(".txt")
    samples, skipped = listing.samples([file for file in files if file.stem in stems], read_file)
    if names_file.suffix in (".yaml", ".yml"):
        samples = _with_splits(samples, names_file)
    root = listing.root
    return Dataset(root.name, root, "yolo", list(names.values()), samples, list(names), skipped)


def _names_file(listing: Listing) -> Path:
    own = [*listing.find(".yaml"), *listing.find(".yml")]
    candidates = [file for file in own if b"names" in file.read_bytes()]
    candidates += [file for file in listing.files if file.name in NAME_FILES]
    candidates += [listing.root.parent / name for name in NAME_FILES]
    if not (file := next(filter(Path.is_file, candidates), None)):
        raise NadirError(f"{listing.root} has YOLO labels but no class names; add a data.yaml.")
    return file


def read_names(file: Path) -> dict[int, str]:
    """Class names by number, from a data.yaml or a file with one name on each line."""
    if file.suffix.lower() not in (".yaml", ".yml"):
        return dict(enumerate(line.strip() for line in read_lines(file) if line.strip()))
    names = _settings(file).get("names")
    if isinstance(names, list) and names:
        return dict(enumerate(names))
    if isinstance(names, dict) and names and all(key.isdigit() for key in names):
        return dict(sorted((int(key), name) for key, name in names.items()))
    raise NadirError(f"{file.name} needs `names`: a list of classes, or classes by number.")


def _settings(file: Path) -> dict[str, Any]:
    try:
        # The base loader keeps every value a string, so a class called `no` stays one.
        settings = yaml.load(file.read_bytes(), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise NadirError(
            f"{file.name} is not valid YAML: {' '.join(str(error).split())}."
        ) from None
    return settings if isinstance(settings, dict) else {}


def _with_splits(samples: list[Sample], file: Path) -> list[Sample]:
    settings = _settings(file)
    for split in ("train", "test", "val"):
        entries = settings.get(split) or []
        for entry in [entries] if isinstance(entries, str) else entries:
            # Roboflow writes ../train/images for a folder that lies beside the file.
            place = file.parent.joinpath(*(p for p in Path(entry).parts if p not in ("..", "/")))
            samples = with_listed_splits(samples, {split: place})
            samples = [
                replace(s, split=split) if s.path.is_relative_to(place) else s for s in samples
            ]
    return samples


def _label(fields: list[str], ids: dict[int, int], size: tuple[int, int]) -> Label:
    number, *values = numbers(fields)
    if whole(number, "class", range(max(ids) + 1)) not in ids:
        raise ValueError(f"class {number:g} has no name")
    # Coordinates come in pairs, so an odd one out is a confidence.
    box, corners = shape_in_pixels(values[: len(values) // 2 * 2], size)
    return Label(box, ids[int(number)], corners=corners or NO_CORNERS)


def shape_in_pixels(values: list[float], size: tuple[int, int]) -> tuple[list[float], list[float]]:
    """The horizontal box, and the corners if there are four."""
    if len(values) < 4:
        raise ValueError("expected a class and at least four coordinates, separated by spaces")
    if max(values) > MAX_RELATIVE:
        raise ValueError(f"{max(values):g} looks like pixels, but YOLO coordinates run from 0 to 1")
    points = [value * size[i % 2] for i, value in enumerate(values)]
    if len(points) == 4:
        x, y, width, height = points
        return box_from_xywh(x - width / 2, y - height / 2, width, height), []
    return box_around(points), points if len(points) == 8 else []


def format_box(xyxy: list[float], size: tuple[int, int]) -> str:
    left, top, right, bottom = (min(max(v / size[i % 2], 0), 1) for i, v in enumerate(xyxy))
    return format_numbers(
        (left + right) / 2, (top + bottom) / 2, right - left, bottom - top, digits=7
    )


def write(dataset: Dataset, folder: Path) -> None:
    for sample, stem in zip(dataset.samples, dataset.stems.values(), strict=True):
        objects = (label for label in sample.labels if label.role in (Role.OBJECT, Role.DIFFICULT))
        rows = (
            f"{label.class_id} {format_box(list(label.xyxy), sample.size)}" for label in objects
        )
        write_lines(folder / "labels" / f"{stem}.txt", rows)
    write_settings(dataset.classes, folder, {"train": "images", "val": "images"})


def write_settings(classes: list[str], folder: Path, splits: dict[str, str]) -> None:
    settings = {**splits, "names": dict(enumerate(classes))}
    write_text(folder / "data.yaml", yaml.safe_dump(settings, allow_unicode=True, sort_keys=False))


def read_predictions(
    listing: Listing, dataset: Dataset, into: Collector, given: Numbering | None
) -> list[str]:
    for file in listing.find(".txt"):
        if sample := into.find(stem_of(listing.name(file))):
            into.rows[sample.name] += read_rows(file, partial(_prediction_row, sample))
    used = {int(row[5]) for rows in into.rows.values() for row in rows}
    names = names_for(used, "yolo", dataset, given)
    position = {number: i for i, number in enumerate(names)}
    for image, rows in into.rows.items():
        into.rows[image] = [[*row[:5], position[int(row[5])]] for row in rows]
    return list(names.values())


def _prediction_row(sample: Sample, fields: list[str]) -> Row:
    number, *values = numbers(fields)
    if len(values) % 2 == 0:
        raise ValueError("the row has no confidence; predict again with save_conf=True")
    box, _ = shape_in_pixels(values[:-1], sample.size)
    return [*box, values[-1], whole(number, "class", range(100_000))]


def write_predictions(predictions: Predictions, dataset: Dataset, folder: Path) -> None:
    for name, found in predictions.by_image.items():
        size = dataset.by_name[name].size
        rows = (f"{c} {format_box(box, size)} {score:.6f}" for box, score, c in rows_of(found))
        write_lines(folder / f"{dataset.stems[name]}.txt", rows)
