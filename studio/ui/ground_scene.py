"""What the viewer is told of the ground: its size, its coordinates, and the areas drawn on it."""

import json
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import shapely
from rasterio.warp import transform

from backends.common.errors import NadirError
from studio.counting.areas import Area, Areas, distinct, polygons_of
from studio.counting.by_area import coverage_in_pixels
from studio.counting.geodesy import EARTH
from studio.counting.ground import ground_of
from studio.datasets.dataset import Sample
from studio.datasets.revisions import Json
from studio.media.georeference import WGS84, Georeference
from studio.ui.choice import Choice

GRID = 17
"""Coordinates are sent for this many points across and down, and interpolated between them."""
FARTHEST = 1e8


class Drawn(NamedTuple):
    area: Area
    corners: list[list[float]]


def ground_scene(sample: Sample) -> Json | None:
    """Describe an image's ground for the scale bar and the pointer, if its size is known."""
    ground = ground_of(sample.path)
    if ground.place:
        # The corners of a whole hemisphere's picture lie on no map.
        with suppress(NadirError):
            return _grid(ground.place)
    if ground.resolution:
        return {"metres": ground.resolution.metres_per_pixel, "source": ground.resolution.source}
    return None


def _grid(place: Georeference) -> Json:
    across, down = (np.linspace(0, side, GRID) for side in place.size)
    pixels = np.stack(np.meshgrid(across, down), -1).reshape(-1, 2)
    longitudes, latitudes = place.to_wgs84(pixels).T
    metres = EARTH.inv(longitudes, latitudes, *place.to_wgs84(pixels + np.array([1, 0])).T)[2]
    columns = [metres, np.unwrap(longitudes, period=360), latitudes]
    system = None
    if place.crs.is_projected:
        columns += transform(WGS84, place.crs, longitudes, latitudes)
        system = ":".join(place.crs.to_authority() or ["the image's system"])
    nodes = np.column_stack(columns)
    if not np.isfinite(nodes).all():
        raise NadirError(f"{place.name} reaches beyond the map.")
    return {"grid": nodes.reshape(GRID, GRID, -1).tolist(), "system": system}


def areas_scene(choice: Choice) -> Json:
    """Describe the areas that are drawn on the chosen image. The browser counts what is in them."""
    ground = ground_of(choice.sample.path)
    areas = []
    for area, corners in _drawn(choice):
        coverage = coverage_in_pixels(area, ground)
        rings = shapely.get_rings(shapely.get_parts(area.outline))
        areas.append(
            {
                "name": area.name,
                "corners": corners,
                "rings": [shapely.get_coordinates(ring).tolist() for ring in rings],
                "hectaresSeen": coverage.hectares_seen,
                "shareSeen": coverage.share_seen,
            }
        )
    return {"option": _option(choice.sample), "drawn": areas}


def drawn_areas(choice: Choice) -> Areas | None:
    """Return the areas that are drawn on the chosen image, if any of them lies on it."""
    members = [each.area for each in _drawn(choice)]
    path = choice.sample.path
    if not any(coverage_in_pixels(area, ground_of(path)).share_seen for area in members):
        return None
    return Areas(members, pixels_of=path.name)


def _option(sample: Sample) -> str:
    """Name an image's areas in the address by its content, so they never land on another image."""
    return f"areas.{sample.content_hash[:8]}"


def _drawn(choice: Choice) -> list[Drawn]:
    """Read a list of `[name, corners]` from the address. What encloses nothing is left out."""
    drawn = []
    with suppress(ValueError, TypeError, OverflowError, RecursionError):
        for name, corners in json.loads(choice.options.get(_option(choice.sample), "[]")):
            points = np.array(corners, dtype=float).reshape(-1, 2)
            if len(points) > 2 and (np.abs(points) < FARTHEST).all():
                outline = polygons_of(shapely.Polygon(points))
                drawn.append(Drawn(Area(str(name), outline), points.tolist()))
    drawn = [each for each in drawn if not each.area.outline.is_empty]
    names = distinct(each.area.name for each in drawn)
    return [
        Drawn(Area(name, area.outline), corners)
        for name, (area, corners) in zip(names, drawn, strict=True)
    ]
