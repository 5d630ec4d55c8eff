"""GeoJSON polygons over georeferenced images, as labels and as detections."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from backends.common.box_ops import xyxy_to_corners
from backends.common.detections import CORNERS, rows_of
from backends.common.errors import NadirError
from backends.common.files import atomic_write
from studio.common.words import counted
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.labels import UNKNOWN, FieldError, Label, Role
from studio.datasets.predictions import Predictions
from studio.formats.classes import ClassIds, with_sorted_classes, written_class
from studio.formats.documents import explained, read_json
from studio.formats.entries import boxless_notes, labelled
from studio.formats.fields import corners_of, described, outlined, text_of
from studio.formats.listing import Listing
from studio.formats.names import ImageIndex
from studio.formats.results import Results
from studio.formats.rings import polygon_of
from studio.formats.text import numbers

if TYPE_CHECKING:
    from studio.media.georeference import Georeference

TITLE = "GeoJSON"
FILE = "detections.geojson"
IMAGE_FOLDER = "images"
HOLDS = {
    "ignored regions",
    "difficult flags",
    "occlusion",
    "truncation",
    "oriented corners",
    "class names",
}
CLASS_KEYS = ("class", "label", "class_name", "classname", "category", "species")
IMAGE_KEYS = ("image", "image_path")
WGS84 = "EPSG:4326"
UPRIGHT_WITHIN = 0.5
"""Pixels by which four corners may differ from their box, and still be only that box."""

Json = dict[str, Any]
Points = NDArray[np.float64]


class Feature(NamedTuple):
    points: Points
    """The outline on the map, without its closing point."""
    properties: Json
    """By their names in lower case."""

    def first(self, *keys: str) -> Any:
        values = (self.properties.get(key) for key in keys)
        return next((value for value in values if value not in (None, "")), None)


def claims(file: Path, head: bytes) -> bool:
    return file.suffix.lower() == ".geojson" or b'"FeatureCollection"' in head


def georeferenced(path: Path, remedy: str = "use csv") -> "Georeference":
    # Importing GDAL takes long, and most datasets never need it.
    from studio.media.georeference import georeference_of

    return georeference_of(path, remedy)


def read(listing: Listing, files: list[Path]) -> Dataset:
    rasters = _Rasters(listing.blank_samples())
    ids = ClassIds()
    labels: dict[str, list[Label]] = {}
    sources = {}
    notes = []
    for file in files:
        features, crs, boxless = _read_features(file)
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


def _read_features(file: Path) -> tuple[list[Feature], str, Counter[str]]:
    """Return the polygons, their coordinate system, and how many other shapes there were."""
    document = read_json(file)
    features = []
    boxless: Counter[str] = Counter()
    with explained(f"{file.name} is not a GeoJSON collection"):
        for entry in document["features"]:
            geometry = entry["geometry"] or {"type": "empty"}
            kind = text_of(geometry["type"], "a kind of geometry")
            if kind not in ("Polygon", "MultiPolygon"):
                boxless[kind] += 1
                continue
            parts = geometry["coordinates"] if kind == "MultiPolygon" else [geometry["coordinates"]]
            points = [numbers(point[:2]) for rings in parts for point in _open(rings[0])]
            if len(points) < 2:
                raise FieldError("a polygon has too few points")
            properties = {k.lower(): v for k, v in (entry.get("properties") or {}).items()}
            features.append(Feature(np.array(points).reshape(len(points), 2), properties))
        return features, _crs_of(document), boxless


def _open(ring: list[Any]) -> list[Any]:
    return ring[:-1] if ring[0] == ring[-1] else ring


def _crs_of(document: Json) -> str:
    """Accept only a code, since GDAL would take any other name for a file or an address."""
    name = document["crs"]["properties"]["name"] if document.get("crs") else WGS84
    if name.upper().endswith("CRS84"):
        return WGS84
    code = name.replace("/", ":").rpartition(":")[2]
    if "EPSG" not in name.upper() or not code.isdecimal():
        raise FieldError("its `crs` is no EPSG code; export it in WGS 84")
    return f"EPSG:{int(code)}"


class _Rasters:
    """Places features on the images that they name, or else on every image that they touch."""

    def __init__(self, samples: list[Sample]):
        self.samples = samples
        self.index = ImageIndex(samples)
        self._places: dict[str, Georeference | NadirError] = {}

    def place(
        self, features: list[Feature], crs: str, file: Path
    ) -> tuple[dict[str, list[tuple[Label, Feature]]], list[str]]:
        """Return each image's shapes, and a note if some features lie on no image."""
        namesakes = self.index.find(f"{file.parent.as_posix()}/{file.stem}")
        groups: dict[str, list[int]] = {}
        for i, feature in enumerate(features):
            groups.setdefault(str(feature.first(*IMAGE_KEYS) or ""), []).append(i)
        placed: dict[str, list[tuple[Label, Feature]]] = {s.name: [] for s in namesakes}
        seen = set()
        for stated, members in groups.items():
            named = self.index.find(stated) if stated else namesakes or self.samples
            points = np.concatenate([features[i].points for i in members])
            lengths = [len(features[i].points) for i in members]
            # A name that fits no image may be that of the mosaic which these were cut from.
            for sample, place in self._placeable(named or self.samples):
                with explained(f"{file.name} cannot be placed on {sample.name}"):
                    shapes = _shapes_in(place.to_pixels(points, crs), lengths, place.size)
                for position, shape in shapes.items():
                    placed.setdefault(sample.name, []).append((shape, features[members[position]]))
                    seen.add(members[position])
        if features and not seen:
            raise NadirError(f"No shape of {file.name} lies on an image; check its coordinates.")
        outside = counted(len(features) - len(seen), "shape")
        return placed, [f"On no image: {outside} of {file.name}."] if len(seen) < len(
            features
        ) else []

    def _placeable(self, samples: list[Sample]) -> list[tuple[Sample, "Georeference"]]:
        for sample in (sample for sample in samples if sample.name not in self._places):
            try:
                self._places[sample.name] = georeferenced(sample.path, "use a GeoTIFF")
            except NadirError as error:
                self._places[sample.name] = error
        places = [(sample, self._places[sample.name]) for sample in samples]
        usable = [(sample, place) for sample, place in places if not isinstance(place, NadirError)]
        if places and not usable:
            raise NadirError(str(places[0][1]))
        return usable


def _shapes_in(pixels: Points, lengths: list[int], size: tuple[int, int]) -> dict[int, Label]:
    """Return, by position, the outlines that reach into an image. `pixels` holds all in a row."""
    ends = np.cumsum(lengths)
    starts = np.concatenate([[0], ends[:-1]])
    low = np.minimum.reduceat(pixels, starts)
    high = np.maximum.reduceat(pixels, starts)
    inside = ((high > UPRIGHT_WITHIN) & (low < np.subtract(size, UPRIGHT_WITHIN))).all(1)
    return {int(i): _shape(pixels[starts[i] : ends[i]], size) for i in inside.nonzero()[0]}


def _shape(points: Points, size: tuple[int, int]) -> Label:
    shape = outlined(points.round(3).ravel().tolist())
    hull = np.reshape(shape.xyxy, (2, 2))
    gaps = np.abs(points[:, None] - hull).min(1)
    if len(points) == 4 and gaps.max() > UPRIGHT_WITHIN:
        return shape
    return Label(hull.clip(0, size).ravel().tolist())


def read_predictions(files: list[Path], dataset: Dataset, into: Results) -> None:
    rasters = _Rasters(dataset.samples)
    for file in files:
        features, crs, boxless = _read_features(file)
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
