"""The polygons that objects are counted in, from GeoJSON or a GeoPackage."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError
from shapely import Geometry
from shapely.errors import ShapelyError
from shapely.geometry import shape

from backends.common.errors import NadirError
from studio.common.words import counted
from studio.counting.geodesy import Points, projected
from studio.datasets.labels import FieldError
from studio.formats.documents import explained, head_of, read_json
from studio.formats.map_features import WGS84, crs_of

NAME_KEYS = ("name", "label", "title")
NUMBER_KEY = re.compile(r"(.*[_ ])?(f?id|no|nr|num|number)")
PIXELS_OF = "pixels_of"
"""The member of a GeoJSON file that names the photo in whose pixels its polygons are."""
SET_THE_SYSTEM = "set the layer's system in your GIS, and export it again."

Feature = tuple[Geometry | None, dict[str, Any]]


class Area(NamedTuple):
    name: str
    outline: Geometry


@dataclass(frozen=True)
class Areas:
    members: list[Area]
    pixels_of: str = ""
    """The file name of the image in whose pixels the outlines are. If empty, they are in WGS 84."""
    notes: list[str] = field(default_factory=list)


def read_areas(path: Path) -> Areas:
    if not path.is_file():
        raise NadirError(f"There is no file {path}; give the areas as GeoJSON or a GeoPackage.")
    head = head_of(path)
    pixels_of = ""
    if head.startswith(b"SQLite format 3"):
        features = list(_geopackage_features(path))
    elif head.startswith(b"{"):
        features, pixels_of = _geojson_features(path)
    else:
        raise NadirError(f"{path.name} is neither GeoJSON nor a GeoPackage; export it as one.")
    shapes = [(polygons_of(outline), properties) for outline, properties in features]
    kept = [(outline, properties) for outline, properties in shapes if not outline.is_empty]
    if not kept:
        raise NadirError(f"{path.name} holds no polygons; draw the areas as polygons.")
    names = distinct(_names([properties for _, properties in kept]))
    members = [Area(name, outline) for name, (outline, _) in zip(names, kept, strict=True)]
    others = len(shapes) - len(kept)
    notes = [f"Not a polygon, so no area: {counted(others, 'shape')} of {path.name}."]
    return Areas(members, pixels_of, notes if others else [])


def polygons_of(outline: Geometry | None) -> Geometry:
    """Return the ground that a shape encloses, also if its edges cross or its parts overlap."""
    if outline is None:
        return shapely.Polygon()
    parts = shapely.get_parts(shapely.get_parts(outline))
    polygons = [part for part in parts if isinstance(part, shapely.Polygon)]
    return shapely.union_all(shapely.make_valid(polygons, method="structure", keep_collapsed=False))


def distinct(names: Iterable[str]) -> list[str]:
    """Number the names that occur again, so that each row of counts is of one area."""
    uses: Counter[str] = Counter()
    unique = []
    for name in names:
        candidate = name
        while uses[candidate]:
            uses[name] += 1
            candidate = f"{name} ({uses[name]})"
        uses[candidate] += 1
        unique.append(candidate)
    return unique


def _names(rows: list[dict[str, Any]]) -> list[str]:
    """Name each area by a field that is called a name, or else by a text or an id.

    Of those, a field that tells the areas apart comes before one that they share, such as a crop.
    """
    filled = [
        {str(key).lower(): value for key, value in row.items() if _text(value)} for row in rows
    ]
    texts = [key for row in filled for key, value in row.items() if isinstance(value, str)]
    numbers = [key for row in filled for key in row if NUMBER_KEY.fullmatch(key)]
    others = sorted(dict.fromkeys(texts + numbers), key=lambda key: not _tells_apart(key, filled))
    return [
        next((_text(row[key]) for key in (*NAME_KEYS, *others) if key in row), f"Area {place}")
        for place, row in enumerate(filled, 1)
    ]


def _tells_apart(key: str, rows: list[dict[str, Any]]) -> bool:
    return len({_text(row[key]) for row in rows if key in row}) == len(rows)


def _text(value: object) -> str:
    text = "" if value is None else str(value).strip()
    return "" if text == "nan" else text


def _geojson_features(path: Path) -> tuple[list[Feature], str]:
    # GDAL is not asked, since it would follow a `crs` that is a link.
    document = read_json(path)
    with explained(f"{path.name} cannot be read as GeoJSON"):
        features = [
            (_geojson_shape(entry["geometry"]), _properties(entry)) for entry in _entries(document)
        ]
        if pixels_of := document.get(PIXELS_OF):
            return features, str(pixels_of)
        return _in_wgs84(features, crs_of(document), path), ""


def _entries(document: dict[str, Any]) -> list[dict[str, Any]]:
    if document["type"] == "FeatureCollection":
        return list(document["features"])
    return [document if document["type"] == "Feature" else {"geometry": document}]


def _properties(entry: dict[str, Any]) -> dict[str, Any]:
    return {**(entry.get("properties") or {})} | ({"fid": entry["id"]} if "id" in entry else {})


def _geojson_shape(geometry: dict[str, Any] | None) -> Geometry | None:
    try:
        outline = shapely.force_2d(shape(geometry)) if geometry else None
    except ShapelyError:
        raise FieldError("a shape is not a valid geometry") from None
    if not np.isfinite(shapely.get_coordinates(outline)).all():
        raise FieldError("a coordinate is not a number")
    return outline


def _geopackage_features(path: Path) -> Iterator[Feature]:
    """Read every layer of shapes. Where there are several, a name starts with its layer's."""
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    try:
        layers = [name for name, kind in pyogrio.list_layers(path.absolute()) if kind]
        tables = [pyogrio.raw.read(path.absolute(), layer, force_2d=True) for layer in layers]
    except (DataSourceError, DataLayerError):
        raise NadirError(f"{path.name} is damaged or no GeoPackage; export it again.") from None
    for layer, (facts, _, outlines, columns) in zip(layers, tables, strict=True):
        fields = dict(zip(facts["fields"], columns, strict=True))
        rows = [{key: column[i] for key, column in fields.items()} for i in range(len(outlines))]
        prefix = f"{layer}: " if layers[1:] else ""
        named = [{"name": prefix + name} for name in _names(rows)]
        features = list(zip(shapely.from_wkb(outlines, on_invalid="ignore"), named, strict=True))
        yield from _in_wgs84(features, facts["crs"], path)


def _in_wgs84(features: list[Feature], crs: str | None, path: Path) -> list[Feature]:
    try:
        system = CRS.from_user_input(crs)
        transformer = Transformer.from_crs(system, WGS84, always_xy=True)
    except ProjError:
        system = None
    if system is None or system.name.lower().startswith("undefined"):
        raise NadirError(f"{path.name} states no coordinate system on Earth; {SET_THE_SYSTEM}")

    def to_wgs84(points: Points) -> Points:
        degrees = np.column_stack(transformer.transform(*points.T))
        if not (np.abs(degrees) <= (360, 90)).all():
            raise NadirError(
                f"{path.name} has coordinates that do not fit {system.name}; {SET_THE_SYSTEM}"
            )
        return degrees

    return [(projected(polygons_of(outline), to_wgs84), row) for outline, row in features]
