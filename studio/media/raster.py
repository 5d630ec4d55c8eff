"""Rasters that are georeferenced, deeper than 8 bits or too large to decode, read by windows."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.warp import transform

from backends.common.errors import NadirError
from backends.detector import GREY, Pixels
from studio.media.window import Window

MAX_RASTER_PIXELS = 50 * 10**9
CACHE_MEGABYTES = 128
SAMPLE_SIDE, STRETCH_PERCENTILES = 1024, (0.1, 99.9)
COLOURS = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)


class Raster:
    def __init__(self, path: Path):
        self.path, self.lock = path, Lock()
        with self._explained(), warnings.catch_warnings():
            warnings.simplefilter("ignore", NotGeoreferencedWarning)
            # Naming the driver keeps GDAL from following a disguised file to other files.
            driver = "PNG" if path.suffix.lower() == ".png" else "GTiff"
            self.file = rasterio.open(path.absolute(), driver=driver)
        self.size = (self.file.width, self.file.height)
        if self.size[0] * self.size[1] > MAX_RASTER_PIXELS:
            raise NadirError(
                f"{path.name} is over the limit of {MAX_RASTER_PIXELS // 10**9} gigapixels; "
                "cut it into parts."
            )
        self.bands = self._bands()
        flags = self.file.mask_flag_enums[0]
        self.infrared = MaskFlags.alpha in flags and not self._last_band_is_a_mask()
        self.masked = MaskFlags.all_valid not in flags and not self.infrared

    @property
    def is_plain(self) -> bool:
        """An ordinary 8-bit picture that merely comes as a TIFF."""
        file = self.file
        special = file.crs or file.nodata is not None or file.count > 4 or self.infrared
        return file.dtypes[0] == "uint8" and not special

    def read(self, window: Window) -> Pixels:
        values, valid = self._values(
            window, Resampling.average if window.zoom[0] < 1 else Resampling.bilinear
        )
        if self.file.colorinterp[0] == ColorInterp.palette:
            colours = self.file.colormap(1)
            values = np.array([colours[i][:3] for i in range(len(colours))])[values[..., 0]]
        elif values.dtype != np.uint8:
            low, high = _used_range(self.path, self.path.stat().st_mtime_ns)
            values = (
                ((np.nan_to_num(values) - low) * (255 / (high - low or 1))).clip(0, 255).round()
            )
        return np.where(valid[..., None], values, np.full(3, GREY, np.uint8)).astype(np.uint8)

    def has_data(self, window: Window) -> bool:
        if not self.masked and "float" not in self.file.dtypes[0]:
            return True
        return bool(self._values(window, Resampling.nearest)[1].any())

    def to_wgs84(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        """(N, 2) longitudes and latitudes of points in pixels."""
        xs, ys = self.file.transform * points.T
        return np.array(transform(self.file.crs, "EPSG:4326", xs, ys)).T.reshape(-1, 2)

    def _last_band_is_a_mask(self) -> bool:
        """GDAL calls any fourth band alpha, also infrared. A true one is clear or opaque."""
        spans = [(max(side // 2 - 256, 0), min(side // 2 + 256, side)) for side in self.size]
        with self._explained():
            values = self.file.read(self.file.count, window=tuple(spans[::-1]))
        return bool(np.isin(values, (0, 255, 65535)).mean() > 0.9)

    def _bands(self) -> list[int]:
        meanings = self.file.colorinterp
        if all(colour in meanings for colour in COLOURS):
            return [meanings.index(colour) + 1 for colour in COLOURS]
        return [1, 2, 3] if self.file.count >= 3 else [1]

    def _values(
        self, window: Window, resampling: Resampling
    ) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """(H, W, bands), and which pixels hold data."""
        # Averaging far more pixels than it returns would make an overview read the whole file.
        if window.zoom[0] < 1 / 8 or self.file.colorinterp[0] == ColorInterp.palette:
            resampling = Resampling.nearest
        where = {
            "window": ((window.top, window.bottom), (window.left, window.right)),
            "out_shape": (len(self.bands), window.height, window.width),
        }
        with self.lock, self._explained():
            values = self.file.read(self.bands, resampling=resampling, **where)
            valid = np.isfinite(values).all(0)
            if self.masked:
                valid &= self.file.read_masks(self.bands, **where).any(0)
        return values.transpose(1, 2, 0), valid

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            with rasterio.Env(GDAL_CACHEMAX=CACHE_MEGABYTES * 2**20):
                yield
        except RasterioError as error:
            raise NadirError(f"{self.path.name} is damaged or cut off; copy it again.") from error


@lru_cache(maxsize=256)
def _used_range(path: Path, version: int) -> tuple[float, float]:
    """Sensors fill only part of a 16-bit or float range. One range for all bands keeps colours."""
    raster = Raster(path)
    values, valid = raster._values(Window.whole(raster.size, SAMPLE_SIDE), Resampling.nearest)
    low, high = np.percentile(values[valid], STRETCH_PERCENTILES) if valid.any() else (0, 1)
    return float(low), float(high)
