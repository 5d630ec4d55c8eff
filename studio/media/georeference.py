"""Where an image lies on Earth: from its own tags, a world file or control points."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from numpy.typing import ArrayLike, NDArray
from rasterio.crs import CRS
from rasterio.errors import CRSError
from rasterio.transform import AffineTransformer, GCPTransformer
from rasterio.warp import transform

from backends.common.errors import NadirError
from studio.media.gdal import GDAL_ERRORS, open_with_gdal, reading
from studio.media.images import image_size, orientation

Points = NDArray[np.float64]
WGS84 = "EPSG:4326"


@dataclass(frozen=True)
class Georeference:
    """Converts (N, 2) points between an image's pixels and the map. Longitude comes first."""

    name: str
    size: tuple[int, int]
    crs: CRS
    placement: Any
    """An affine transform, or a list of ground control points."""

    @property
    def mirrored(self) -> bool:
        """Whether a ring that runs anticlockwise on screen runs clockwise on the map."""
        origin, right, below = self._to_map([[0, 0], [self.size[0], 0], [0, self.size[1]]])
        return bool(np.linalg.det([right - origin, below - origin]) > 0)

    def to_wgs84(self, pixels: ArrayLike) -> Points:
        """Return longitudes within ±180°, and latitudes."""
        points = self._projected(self._to_map(pixels), self.crs, WGS84)
        points[:, 0] = _nearest_turn(points[:, 0], 0)
        return points

    def projected(self, points: ArrayLike, crs: Any) -> Points:
        """Return map coordinates in the image's own system. `crs` is an EPSG code or WKT."""
        return self._projected(_pairs(points), crs, self.crs)

    def may_touch(self, low: Points, high: Points) -> NDArray[np.bool_]:
        """Mark the boxes, given in the image's own system, that lie on it or near it."""
        corners = self._to_map(np.multiply([[0, 0], [0, 1], [1, 0], [1, 1]], self.size))
        gaps = (low + high) / 2 - corners.mean(0)
        if self.crs.is_geographic:
            gaps[:, 0] = _nearest_turn(gaps[:, 0], 0)
        # Twice the reach that the corners give, since control points may bend the edges.
        return np.asarray((np.abs(gaps) <= (high - low) / 2 + np.ptp(corners, axis=0)).all(1))

    def to_pixels(self, points: ArrayLike, crs: Any = WGS84) -> Points:
        """Return the pixels of map coordinates."""
        own = _pairs(points) if crs is self.crs else self.projected(points, crs)
        if not len(own):
            return own
        if self.crs.is_geographic:
            # An image of the Pacific may count its longitudes from 0 to 360.
            [centre] = self._to_map(np.divide(self.size, 2))
            own[:, 0] = _nearest_turn(own[:, 0], centre[0])
        with self._transformer() as transformer:
            rows, columns = transformer.rowcol(*own.T, op=float)
        return np.column_stack([columns, rows])

    def _to_map(self, pixels: ArrayLike) -> Points:
        pairs = _pairs(pixels)
        if not len(pairs):
            return pairs
        with self._transformer() as transformer:
            return np.column_stack(transformer.xy(pairs[:, 1], pairs[:, 0], offset="ul"))

    def _transformer(self) -> Any:
        kind = GCPTransformer if isinstance(self.placement, list) else AffineTransformer
        return kind(self.placement)

    def _projected(self, points: Points, source: Any, target: Any) -> Points:
        problem = NadirError(
            f"Some coordinates cannot be converted between the map and {self.name}; "
            "check that both state the right coordinate system."
        )
        try:
            with rasterio.Env():
                projected = np.column_stack(transform(source, target, *points.T))
        except GDAL_ERRORS as error:
            raise problem from error
        if not np.isfinite(projected).all():
            raise problem
        return projected


def georeference_of(path: Path, remedy: str = "use csv") -> Georeference:
    """Read where an image lies. If it cannot be placed on Earth, the error ends with `remedy`."""

    def refusal(cause: str) -> NadirError:
        return NadirError(f"{path.name} {cause}, so GeoJSON cannot place it; {remedy}.")

    size = image_size(path)
    with open_with_gdal(path) as file, reading(path):
        control_points, control_crs = file.gcps
        affine = None if file.transform.is_identity else file.transform
        crs = (control_crs if control_points and not affine else file.crs) or _prj_beside(path)
    placement = affine or control_points
    if not placement:
        cause = "has a coordinate system but no position in it" if crs else "has no map coordinates"
        raise refusal(cause)
    if not crs:
        raise refusal(f"has a position but no coordinate system, as in a {path.stem}.prj")
    if not (crs.is_geographic or crs.is_projected):
        raise refusal("has only local coordinates")
    if orientation(path) != 1:
        raise refusal("has both map coordinates and an EXIF rotation")
    place = Georeference(path.name, size, crs, placement)
    if not _is_on_earth(place):
        raise refusal("has coordinates that lie nowhere on Earth")
    return place


def _prj_beside(path: Path) -> CRS | None:
    """Read the coordinate system that comes with a world file, which GDAL passes over."""
    for file in map(path.with_suffix, (".prj", ".PRJ")):
        if not file.is_file():
            continue
        try:
            return CRS.from_wkt(file.read_text(encoding="utf-8-sig", errors="replace"))
        except CRSError:
            raise NadirError(f"{file.name} holds no coordinate system; export it again.") from None
    return None


def _is_on_earth(place: Georeference) -> bool:
    if not isinstance(place.placement, list) and place.placement.is_degenerate:
        return False
    try:
        with rasterio.Env():
            [[_, latitude]] = place.to_wgs84(np.divide(place.size, 2))
    except (NadirError, *GDAL_ERRORS):
        return False
    return bool(abs(latitude) <= 90)


def _pairs(points: ArrayLike) -> Points:
    return np.array(points, dtype=np.float64).reshape(-1, 2)


def _nearest_turn(longitudes: Points, centre: float) -> Points:
    """Shift longitudes by whole turns to within 180° of `centre`."""
    return longitudes - 360 * np.round((longitudes - centre) / 360)
