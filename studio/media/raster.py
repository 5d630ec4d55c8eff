"""Rasters that are georeferenced, deeper than 8 bits or too large to decode, read by windows."""

from functools import cached_property, lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags, Resampling

from backends.common.errors import NadirError
from backends.common.files import stamp
from backends.detector import GREY, Pixels
from studio.media.bands import COLOURS, alpha_bands, colour_bands, is_mask
from studio.media.gdal import open_with_gdal, reading
from studio.media.stretch import Stretch
from studio.media.window import Window

MAX_RASTER_PIXELS = 50 * 10**9
MAX_BANDS = 4096
SAMPLE_SIDE = 1024
PILLOW_COMPRESSIONS = {None, "LZW", "DEFLATE", "PACKBITS", "JPEG", "YCbCr JPEG"}
PILLOW_LAYOUTS = {
    (ColorInterp.gray,),
    (ColorInterp.palette,),
    (ColorInterp.gray, ColorInterp.alpha),
    COLOURS,
    (*COLOURS, ColorInterp.alpha),
}


class Raster:
    def __init__(self, path: Path):
        self.path = path
        self.lock = Lock()
        self.file = open_with_gdal(path)
        self.size = (self.file.width, self.file.height)
        if self.size[0] * self.size[1] > MAX_RASTER_PIXELS:
            raise NadirError(
                f"{path.name} is over the limit of {MAX_RASTER_PIXELS // 10**9} gigapixels; "
                "cut it into parts."
            )
        if self.file.count > MAX_BANDS:
            raise NadirError(
                f"{path.name} is over the limit of {MAX_BANDS:,} bands; save only its colours."
            )
        with reading(path):
            self.bands = colour_bands(self.file)
            self.alpha = next((b for b in alpha_bands(self.file) if is_mask(self.file, b)), None)
            flags = self.file.mask_flag_enums[self.bands[0] - 1]
            self.meanings = tuple(self.file.colorinterp)
            self.structure = self.file.tags(ns="IMAGE_STRUCTURE")
            self.bits = int(self.file.tags(1, ns="IMAGE_STRUCTURE").get("NBITS", 8))
        # GDAL's own mask knows alpha only as the second or fourth band, and takes infrared for it.
        self.has_mask = not {MaskFlags.all_valid, MaskFlags.alpha}.intersection(flags)
        self.white_is_zero = self.structure.get("MINISWHITE") == "YES"
        self.is_indexed = self.meanings[0] == ColorInterp.palette and not self.white_is_zero

    @property
    def is_plain(self) -> bool:
        """Whether this is an ordinary 8-bit picture that merely comes as a TIFF."""
        file = self.file
        compression = self.structure.get("COMPRESSION")
        is_raw_colour = self.structure.get("SOURCE_COLOR_SPACE") in ("YCbCr", "CIELAB")
        pillow_reads_it = (
            (file.driver, file.dtypes[0], self.bits) == ("GTiff", "uint8", 8)
            and self.meanings in PILLOW_LAYOUTS
            and compression in PILLOW_COMPRESSIONS
            and (not is_raw_colour or compression == "YCbCr JPEG")
        )
        has_infrared = ColorInterp.alpha in self.meanings and not self.alpha
        is_special = file.crs or self.has_mask or has_infrared or any(file.descriptions)
        return pillow_reads_it and not is_special

    def read(self, window: Window) -> Pixels:
        resampling = Resampling.average if window.zoom[0] < 1 else Resampling.bilinear
        # Averaging far more pixels than it returns would make an overview read the whole file.
        if window.zoom[0] < 1 / 8 or self.is_indexed:
            resampling = Resampling.nearest
        values = self._read(self.bands, window, resampling)
        # Resampling blends fill with data, after which it cannot be told.
        is_blended = self._has_fill and window.zoom != (1, 1) and resampling != Resampling.nearest
        valid = self._valid(window, self._read(self.bands, window) if is_blended else values)
        return np.where(valid[..., None], self._to_bytes(values), np.full(3, GREY, np.uint8))

    def has_data(self, window: Window) -> bool:
        return not self._may_lack_data or bool(self.data_mask(window).any())

    def data_mask(self, window: Window) -> NDArray[np.bool_]:
        """Mark the pixels of a window that hold data."""
        if not self._may_lack_data:
            return np.ones((window.height, window.width), bool)
        return self._valid(window, self._read(self.bands, window))

    @property
    def _may_lack_data(self) -> bool:
        return bool(self.alpha or self.has_mask or self._has_fill or "float" in self.file.dtypes[0])

    @cached_property
    def _stretch(self) -> Stretch | None:
        if self.is_indexed:
            return None
        if self.file.dtypes[0] != "uint8":
            return _sampled_stretch(self.path, stamp(self.path))
        return Stretch(0, 2**self.bits - 1) if self.bits < 8 else None

    @property
    def _has_fill(self) -> bool:
        return bool(self._stretch and self._stretch.fills)

    @cached_property
    def _palette(self) -> Pixels:
        palette = np.full((2**16, 3), GREY, np.uint8)
        with self.lock, reading(self.path):
            colours = self.file.colormap(1)
        for index, (*colour, opacity) in colours.items():
            palette[index] = colour if opacity else GREY
        return palette

    def _to_bytes(self, values: NDArray[Any]) -> Pixels:
        if self.is_indexed:
            return self._palette[values[..., 0]]
        levels = self._stretch.to_bytes(values) if self._stretch else values
        return 255 - levels if self.white_is_zero else levels

    def _valid(self, window: Window, values: NDArray[Any]) -> NDArray[np.bool_]:
        valid = self._declared_valid(window, values)
        if self._stretch and self._stretch.fills:
            valid &= ~self._stretch.is_fill(values)
        return valid

    def _declared_valid(self, window: Window, values: NDArray[Any]) -> NDArray[np.bool_]:
        valid = np.isfinite(values).all(-1)
        if self.alpha:
            valid &= self._read([self.alpha], window)[..., 0] > 0
        if self.has_mask:
            with self.lock, reading(self.path):
                valid &= self.file.read_masks(self.bands, **_where(self.bands, window)).any(0)
        return np.asarray(valid)

    def _read(
        self, bands: list[int], window: Window, resampling: Resampling = Resampling.nearest
    ) -> NDArray[Any]:
        """Return (H, W, bands) values. Of a radar's complex numbers, they are the amplitudes."""
        with self.lock, reading(self.path):
            values = self.file.read(bands, resampling=resampling, **_where(bands, window))
        return np.moveaxis(np.abs(values) if np.iscomplexobj(values) else values, 0, -1)


def _where(bands: list[int], window: Window) -> dict[str, Any]:
    return {
        "window": ((window.top, window.bottom), (window.left, window.right)),
        "out_shape": (len(bands), window.height, window.width),
    }


@lru_cache(maxsize=256)
def _sampled_stretch(path: Path, version: str) -> Stretch:
    raster = Raster(path)
    window = Window.whole(raster.size, SAMPLE_SIDE)
    values = raster._read(raster.bands, window)
    return Stretch.of(values, raster._declared_valid(window, values))
