"""GeoJSON polygons over georeferenced images, as labels and as detections."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from backends.common.box_ops import xyxy_to_corners
from backends.common.detections import CORNERS, rows_of
from backends.common.files import atomic_write
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.labels import UNKNOWN, FieldError, Label, Role
from studio.datasets.predictions import Predictions
from studio.formats.classes import HELD_BY_NAME, ClassIds, with_sorted_classes, written_class
from studio.formats.documents import explained
from studio.formats.entries import boxless_notes, labelled
from studio.formats.fields import corners_of, described, text_of
from studio.formats.listing import Listing
from studio.formats.map_features import Json, Points, Rasters, georeferenced, read_features
from studio.formats.results import Results
from studio.formats.rings import polygon_of

TITLE = "GeoJSON"
FILE = "detections.geojson"
IMAGE_FOLDER = "images"
HOLDS = HELD_BY_NAME
CLASS_KEYS = ("class", "label", "class_name", "classname", "category", "species")


def claims(file: Path, head: bytes) -> bool:
    return file.suffix.lower() == ".geojson" or b'"FeatureCollection"' in head


def read(listing: Listing, files: list[Path]) -> Dataset:
    rasters = Rasters(listing.blank_samples())
    ids = ClassIds()
    labels: dict[str, list[Label]] = {}
    sources = {}
    notes = []
    for file in files:
        features, crs, boxless = read_features(file)
        is_classed = any(feature.first(*CLASS_KEYS) is not None for feature in features)
        # A survey's boundary often lies beside its mosaic, and is no label.
        if features and not is_classed and file != listing.chosen:
            notes.append(f"{file.name} gives its shapes no `class`; open it to use them as labels.")
            continue
        placed, outside = rasters.place(features, crs, file)
        notes += [*boxless_notes(boxless), *outside]
        with explained(f"{file.name} cannot be read as labels"):
            for name, shapes in placed.items():
                sources[name] = file
                own = labels.setdefault(name, [])
                for shape, feature in shapes:
                    class_id = ids.id_of(feature.first(*CLASS_KEYS) if is_classed else file.stem)
                    own.append(described(shape, class_id, feature.properties))
    samples = [
        labelled(replace(s, has_label_file=True, label_file=sources[s.name]), labels[s.name])
        if s.name in labels
        else replace(s, done=False)
        for s in rasters.samples
    ]
    dataset = listing.dataset("geojson" if labels else "folder", ids, samples, [])
    return with_sorted_classes(replace(dataset, notes=notes))


def read_predictions(files: list[Path], dataset: Dataset, into: Results) -> None:
    rasters = Rasters(dataset.samples)
    for file in files:
        features, crs, boxless = read_features(file)
        placed, outside = rasters.place(features, crs, file)
        into.notes += [*boxless_notes(boxless), *outside]
        with explained(f"{file.name} cannot be read as predictions"):
            for name, shapes in placed.items():
                for shape, feature in shapes:
                    if (score := feature.first("confidence", "score")) is None:
                        raise FieldError("a shape has no `confidence`")
                    kind = text_of(feature.first(*CLASS_KEYS), "a shape's class")
                    into.add(name, into.row(shape, score, kind))


def write(dataset: Dataset, folder: Path) -> None:
    features = (each for sample in dataset.samples for each in _labels_of(sample, dataset.classes))
    _write_features(folder / "annotations.geojson", features)


def _labels_of(sample: Sample, classes: list[str]) -> Iterator[Json]:
    labels = [label for label in sample.labels if written_class(label, classes)]
    corners = np.array([corners_of(label) for label in labels])
    for label, geometry in zip(labels, _geometries(sample.path, corners), strict=True):
        levels = {"occlusion": label.occlusion, "truncation": label.truncation}
        facts = {
            "image": sample.name,
            "class": written_class(label, classes),
            "difficult": label.role in (Role.DIFFICULT, Role.CROWD),
            **{key: None if value == UNKNOWN else value for key, value in levels.items()},
        }
        yield {"type": "Feature", "geometry": geometry, "properties": facts}


def write_predictions(predictions: Predictions, dataset: Dataset, folder: Path) -> None:
    _write_features(folder / FILE, _detections(predictions, dataset))


def _detections(predictions: Predictions, dataset: Dataset) -> Iterator[Json]:
    for name, found in predictions.by_image.items():
        corners = found.data[CORNERS] if CORNERS in found.data else xyxy_to_corners(found.xyxy)
        geometries = _geometries(dataset.by_name[name].path, np.asarray(corners))
        for geometry, (_, score, class_id) in zip(geometries, rows_of(found), strict=True):
            facts = {
                "image": name,
                "class": predictions.classes[class_id],
                "confidence": round(score, 4),
            }
            yield {"type": "Feature", "geometry": geometry, "properties": facts}


def _write_features(path: Path, features: Iterable[Json]) -> None:
    with atomic_write(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.write('{"type": "FeatureCollection", "features": [')
        for i, feature in enumerate(features):
            file.write((",\n" if i else "\n") + json.dumps(feature))
        file.write("\n]}\n")


def _geometries(image: Path, corners: Points) -> Iterator[Json]:
    """Yield the polygon of each four corners, which are in the image's pixels."""
    place = georeferenced(image)
    rings = place.to_wgs84(corners.reshape(-1, 4, 2)[:, [0, 3, 2, 1]]).reshape(-1, 4, 2)
    return map(polygon_of, rings)
