"""The polygons of a GeoJSON file, placed in the pixels of georeferenced images."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from backends.common.box_ops import corners_are_clockwise
from backends.common.errors import NadirError
from studio.common.words import counted
from studio.datasets.dataset import Sample
from studio.datasets.labels import FieldError, Label
from studio.formats.documents import explained, read_json
from studio.formats.fields import outlined, text_of
from studio.formats.names import ImageIndex
from studio.formats.text import numbers

if TYPE_CHECKING:
    from studio.media.georeference import Georeference

IMAGE_KEYS = ("image", "image_path")
BOXLESS = ("empty", "Point", "MultiPoint", "LineString", "MultiLineString")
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


def georeferenced(path: Path, remedy: str = "use csv") -> "Georeference":
    # Importing GDAL takes long, and most datasets never need it.
    from studio.media.georeference import georeference_of

    return georeference_of(path, remedy)


def read_features(file: Path) -> tuple[list[Feature], str, Counter[str]]:
    """Return the polygons, their coordinate system, and how many other shapes there were."""
    document = read_json(file)
    features = []
    boxless: Counter[str] = Counter()
    with explained(f"{file.name} is not a GeoJSON collection"):
        for entry in document["features"]:
            geometry = entry["geometry"] or {"type": "empty"}
            kind = text_of(geometry["type"], "a kind of geometry")
            if kind in BOXLESS:
                boxless[kind] += 1
                continue
            if kind not in ("Polygon", "MultiPolygon"):
                raise FieldError(f"{kind} is no kind of geometry that Nadir reads")
            parts = geometry["coordinates"] if kind == "MultiPolygon" else [geometry["coordinates"]]
            points = [numbers(point[:2]) for rings in parts for point in _open(rings[0])]
            if len(points) < 2:
                raise FieldError("a polygon has too few points")
            properties = {k.lower(): v for k, v in (entry.get("properties") or {}).items()}
            features.append(Feature(np.array(points).reshape(len(points), 2), properties))
        return features, crs_of(document), boxless


def _open(ring: list[Any]) -> list[Any]:
    return ring[:-1] if ring[0] == ring[-1] else ring


def crs_of(document: Json) -> str:
    """Accept only a code, since GDAL would take any other name for a file or an address."""
    name = document["crs"]["properties"]["name"] if document.get("crs") else WGS84
    if name.upper().endswith("CRS84"):
        return WGS84
    code = name.replace("/", ":").rpartition(":")[2]
    if "EPSG" not in name.upper() or not code.isdecimal():
        raise FieldError("its `crs` is no EPSG code; export it in WGS 84")
    return f"EPSG:{int(code)}"


class Rasters:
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
        placed: dict[str, list[tuple[Label, Feature]]] = {s.name: [] for s in namesakes}
        seen = set()
        for named, members in self._groups(features, namesakes):
            outlines = _Outlines([features[i].points for i in members], crs)
            for sample, place in self._placeable(named):
                with explained(f"{file.name} cannot be placed on {sample.name}"):
                    shapes = outlines.shapes_on(place)
                for position, shape in shapes.items():
                    placed.setdefault(sample.name, []).append((shape, features[members[position]]))
                    seen.add(members[position])
        if features and not seen:
            raise NadirError(f"No shape of {file.name} lies on an image; check its coordinates.")
        if outside := len(features) - len(seen):
            return placed, [f"On no image: {counted(outside, 'shape')} of {file.name}."]
        return placed, []

    def _groups(
        self, features: list[Feature], namesakes: list[Sample]
    ) -> Iterator[tuple[list[Sample], list[int]]]:
        """Yield some images, with the positions of the features that may lie on them."""
        by_image = defaultdict(list)
        for i, feature in enumerate(features):
            by_image[str(feature.first(*IMAGE_KEYS) or "")].append(i)
        anywhere = []
        for stated, members in by_image.items():
            if named := self.index.find(stated) if stated else namesakes:
                yield named, members
            else:
                # A name that fits no image may be that of the mosaic which these were cut from.
                anywhere += members
        if anywhere:
            yield self.samples, anywhere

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


class _Outlines:
    """Outlines on the map, projected once for all the images that share a coordinate system."""

    def __init__(self, outlines: list[Points], crs: str):
        self.crs = crs
        self.points = np.concatenate(outlines)
        self.starts = np.cumsum([0, *map(len, outlines)])
        self._projections: dict[str, tuple[Points, Points, Points]] = {}

    def shapes_on(self, place: "Georeference") -> dict[int, Label]:
        """Return, by position, the outlines that reach into an image."""
        points, low, high = self._projection(place)
        near = np.flatnonzero(place.may_touch(low, high)).tolist()
        if not near:
            return {}
        own = [points[self.starts[i] : self.starts[i + 1]] for i in near]
        pixels = place.to_pixels(np.concatenate(own), place.crs)
        outlines = np.split(pixels, np.cumsum([len(each) for each in own[:-1]], dtype=int))
        return {
            i: _shape(outline, place.size)
            for i, outline in zip(near, outlines, strict=True)
            if _reaches_into(outline, place.size)
        }

    def _projection(self, place: "Georeference") -> tuple[Points, Points, Points]:
        """Return all points in an image's system, and each outline's lowest and highest values."""
        if (key := place.crs.wkt) not in self._projections:
            points = place.projected(self.points, self.crs)
            low = np.minimum.reduceat(points, self.starts[:-1])
            high = np.maximum.reduceat(points, self.starts[:-1])
            self._projections[key] = (points, low, high)
        return self._projections[key]


def _reaches_into(outline: Points, size: tuple[int, int]) -> bool:
    far_edges = np.subtract(size, UPRIGHT_WITHIN)
    return bool((outline.max(0) > UPRIGHT_WITHIN).all() and (outline.min(0) < far_edges).all())


def _shape(points: Points, size: tuple[int, int]) -> Label:
    if len(points) == 4 and not corners_are_clockwise(points):
        # GeoJSON's rings run anticlockwise, and boxes' corners the other way from the same first.
        points = points[[0, 3, 2, 1]]
    shape = outlined(points.round(3).ravel().tolist())
    hull = np.reshape(shape.xyxy, (2, 2))
    gaps = np.abs(points[:, None] - hull).min(1)
    if len(points) == 4 and gaps.max() > UPRIGHT_WITHIN:
        return shape
    return Label(hull.clip(0, size).ravel().tolist())
