"""Counts by area as a spreadsheet, and as polygons for a GIS."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import shapely
from shapely import Geometry
from shapely.geometry import mapping

from backends.common.files import write_text
from studio.common.spreadsheet import writing_csv
from studio.counting.areas import PIXELS_OF, polygons_of
from studio.counting.by_area import AreaCount
from studio.counting.geodesy import beside

TABLE = "area_counts.csv"
POLYGONS = "area_counts.geojson"
FILES = (TABLE, POLYGONS)
MILLIMETRE = 1e-8
"""In degrees. Edges were cut up for projecting, and need not stay so."""
SIZE_COLUMNS = ("hectares", "hectares_seen", "percent_seen")


def write_area_counts(
    results: list[AreaCount], classes: list[str], threshold: float, pixels_of: str, folder: Path
) -> None:
    """Write both files. `pixels_of` names the photo, if the outlines are in its pixels."""
    header = ["area", "class", "count", "per_hectare", *SIZE_COLUMNS, "confidence"]
    with writing_csv(folder / TABLE, header) as add:
        for area in results:
            for row in _by_class(area, classes):
                add([area.name, *row, *_sizes(area), threshold])
    features = [_feature(area, classes, threshold, on_earth=not pixels_of) for area in results]
    frame = {PIXELS_OF: pixels_of} if pixels_of else {}
    collection = {"type": "FeatureCollection", **frame, "features": features}
    write_text(folder / POLYGONS, json.dumps(collection))


def _by_class(
    area: AreaCount, classes: list[str]
) -> Iterator[tuple[str, int | None, float | None]]:
    for name in classes:
        if area.counts is None:
            yield name, None, None
        else:
            yield name, area.counts[name], _rounded(area.density(area.counts[name]))


def _sizes(area: AreaCount) -> list[float | None]:
    return [_rounded(size) for size in (area.hectares, area.hectares_seen, 100 * area.share_seen)]


def _rounded(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.6g}")


def _feature(
    area: AreaCount, classes: list[str], threshold: float, on_earth: bool
) -> dict[str, Any]:
    properties: dict[str, Any] = {
        "name": area.name,
        **dict(zip(SIZE_COLUMNS, _sizes(area), strict=True)),
        "confidence": threshold,
        "total": None if area.counts is None else sum(area.counts.values()),
    }
    for name, count, density in _by_class(area, classes):
        properties |= {f"count_{name}": count, f"per_hectare_{name}": density}
    outline = _within_180(area.outline).simplify(MILLIMETRE) if on_earth else area.outline
    geometry = mapping(shapely.orient_polygons(outline))
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def _within_180(outline: Geometry) -> Geometry:
    """Cut polygons at the 180th meridian, as the GeoJSON standard wants."""
    west, _, east, _ = outline.bounds
    if west >= -180 and east <= 180:
        return outline
    turns = [shapely.box(centre - 180, -90, centre + 180, 90) for centre in (-360, 0, 360)]
    parts = [beside(polygons_of(part), 0) for part in shapely.intersection(outline, turns)]
    return shapely.union_all(parts)
