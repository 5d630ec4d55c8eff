"""Which bands of a raster are its colours, and which one is its mask. Bands count from 1."""

import re

import numpy as np
import rasterio
from rasterio.enums import ColorInterp

COLOURS = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
OTHER_BANDS = {"edge", "infra", "near", "far", "coastal"}
"""Words that make a band something else than the colour in its name."""
CLEAR_OR_OPAQUE = (0, 1, 255, 65535)
PROBE = 256


def colour_bands(file: rasterio.DatasetReader) -> list[int]:
    """Choose red, green and blue, or one grey band.

    Names come before tags, since writers tag any three bands as RGB unless told otherwise.
    """
    for meanings in ([_named(text) for text in file.descriptions], file.colorinterp):
        if all(colour in meanings for colour in COLOURS):
            return [meanings.index(colour) + 1 for colour in COLOURS]
    others = sorted(set(file.indexes).difference(alpha_bands(file)))
    return others[:3] if len(others) >= 3 else [1]


def alpha_bands(file: rasterio.DatasetReader) -> list[int]:
    """List the bands that are tagged or named as alpha."""
    meanings = zip(file.indexes, file.colorinterp, map(_named, file.descriptions), strict=True)
    return [band for band, *said in meanings if band > 1 and ColorInterp.alpha in said]


def is_mask(file: rasterio.DatasetReader, band: int) -> bool:
    """Tell a true alpha band from infrared, which GDAL calls alpha when it comes fourth."""
    middle = [(max(side // 2 - PROBE, 0), min(side // 2 + PROBE, side)) for side in file.shape]
    return bool(np.isin(file.read(band, window=tuple(middle)), CLEAR_OR_OPAQUE).mean() > 0.9)


def _named(description: str | None) -> ColorInterp | None:
    """Read a name such as `Red`, `band_3_green`, `Blue (475 nm)` or `R`."""
    words = re.findall(r"[a-z]+", (description or "").casefold())
    if OTHER_BANDS.intersection(words):
        return None
    for meaning in (*COLOURS, ColorInterp.alpha):
        if meaning.name in words or (description or "").casefold() == meaning.name[0]:
            return meaning
    return None
