"""Shapes in longitude and latitude: getting them there, and measuring them."""

from collections.abc import Callable

import numpy as np
import shapely
from numpy.typing import NDArray
from pyproj import Geod
from shapely import Geometry
from shapely.affinity import translate

Points = NDArray[np.float64]
EARTH = Geod(ellps="WGS84")
SQUARE_METRES_PER_HECTARE = 10_000
PIECES = 200
"""An edge that is straight in one system is curved in another, so an outline is cut up first."""


def projected(outline: Geometry, to_wgs84: Callable[[Points], Points]) -> Geometry:
    """Convert polygons to degrees. Where they cross 180°, their longitudes run on past it."""
    if outline.is_empty:
        return outline

    def unbroken(points: Points) -> Points:
        longitudes, latitudes = to_wgs84(points).T
        return np.column_stack([np.unwrap(longitudes, period=360), latitudes])

    degrees = shapely.transform(shapely.segmentize(outline, outline.length / PIECES), unbroken)
    return shapely.make_valid(degrees, method="structure", keep_collapsed=False)


def beside(outline: Geometry, longitude: float) -> Geometry:
    """Shift a shape by whole turns to the side of the 180th meridian that a longitude is on."""
    if outline.is_empty:
        return outline
    west, _, east, _ = outline.bounds
    return translate(outline, 360 * round((longitude - (west + east) / 2) / 360))


def hectares(outline: Geometry) -> float:
    """Measure on the ellipsoid, since a map projection such as Web Mercator inflates areas."""
    parts = shapely.get_parts(shapely.orient_polygons(outline))
    polygons = (part for part in parts if isinstance(part, shapely.Polygon) and not part.is_empty)
    metres = sum(EARTH.geometry_area_perimeter(polygon)[0] for polygon in polygons)
    return float(metres) / SQUARE_METRES_PER_HECTARE
