"""What ground an image shows: its footprint, its place on Earth and the size of its pixels."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import shapely
from rasterio import features
from shapely import Geometry
from shapely.geometry import shape

from backends.common.errors import NadirError
from backends.common.files import stamp
from studio.counting.geodesy import SQUARE_METRES_PER_HECTARE, hectares, projected
from studio.media.georeference import Georeference, georeference_of
from studio.media.images import image_size, raster_of
from studio.media.resolution import Resolution, resolution_of
from studio.media.window import Window

MASK_SIDE = 2048
SPECK = 64
"""A patch of fewer cells of the mask is a shadow that happens to have the value of no data."""


@dataclass(frozen=True)
class Ground:
    path: Path
    size: tuple[int, int]
    place: Georeference | None
    resolution: Resolution | None
    """What a photo without map coordinates states, if it holds across the picture."""

    @cached_property
    def footprint(self) -> Geometry:
        """The pixels that hold data, which leaves out an orthomosaic's empty collar."""
        raster = raster_of(self.path)
        window = Window.whole(self.size, MASK_SIDE)
        if raster is None or (mask := raster.data_mask(window)).all():
            return shapely.box(0, 0, *self.size)
        cells = mask.astype(np.uint8)
        if cells.size > SPECK:
            cells = features.sieve(cells, SPECK)
        patches = [shape(patch) for patch, _ in features.shapes(cells, cells > 0)]
        # A slanted edge comes as a staircase of cells.
        outline = shapely.union_all(patches).simplify(1)
        return shapely.transform(outline, lambda points: points / window.zoom)

    def on_earth(self, outline: Geometry) -> Geometry:
        """Convert polygons from pixels to longitude and latitude."""
        assert self.place
        return projected(outline, self.place.to_wgs84)

    def hectares(self, outline: Geometry) -> float | None:
        """Measure polygons that are in pixels, if the size of the ground is known."""
        if self.place:
            return hectares(self.on_earth(outline))
        if self.resolution:
            square_metres = outline.area * self.resolution.metres_per_pixel**2
            return float(square_metres) / SQUARE_METRES_PER_HECTARE
        return None


def ground_of(path: Path) -> Ground:
    return _ground_of(path, stamp(path))


@lru_cache(maxsize=16)
def _ground_of(path: Path, version: str) -> Ground:
    with suppress(NadirError):
        return Ground(path, image_size(path), georeference_of(path), None)
    resolution = resolution_of(path)
    is_even = resolution and resolution.is_even
    return Ground(path, image_size(path), None, resolution if is_even else None)
