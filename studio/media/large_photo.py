"""Decoding a large photo into one array, where Pillow would hold several copies of it."""

from pathlib import Path

import numpy as np

from backends.detector import Pixels
from studio.media.gdal import open_with_gdal, reading

STRIP_PIXELS = 4_000_000
AS_STORED = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, -1, 1),
    7: (True, -1, -1),
    8: (True, 1, -1),
}
"""By EXIF orientation: whether to swap the upright image's axes, and then each axis's step."""


def read_by_strips(path: Path, orientation: int) -> Pixels:
    """Read an 8-bit grey or RGB file as upright RGB."""
    swapped, down, across = AS_STORED.get(orientation, (False, 1, 1))
    with open_with_gdal(path) as file, reading(path):
        height, width = file.shape
        upright = np.empty((width, height, 3) if swapped else (height, width, 3), np.uint8)
        stored = (upright.swapaxes(0, 1) if swapped else upright)[::down, ::across]
        rows = max(STRIP_PIXELS // width, 1)
        for top in range(0, height, rows):
            strip = file.read(window=((top, min(top + rows, height)), (0, width)))
            stored[top : top + rows] = np.moveaxis(strip, 0, -1)
    return upright
