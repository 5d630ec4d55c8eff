"""An image that is read by windows, so that tiling need not know whether it fits in memory."""

from pathlib import Path
from typing import Protocol

import numpy as np

from backends.detector import Pixels
from studio.media.images import raster_of, read_image
from studio.media.window import Window


class Picture(Protocol):
    @property
    def size(self) -> tuple[int, int]: ...

    def read(self, window: Window) -> Pixels: ...

    def has_data(self, window: Window) -> bool: ...


class Photo:
    """A picture in memory."""

    def __init__(self, pixels: Pixels):
        self.pixels = pixels

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]

    def read(self, window: Window) -> Pixels:
        crop = self.pixels[window.top : window.bottom, window.left : window.right]
        if window.zoom == (1, 1):
            return crop
        # Scoring saved results needs no pixels, and should not wait for OpenCV.
        import cv2

        how = cv2.INTER_AREA if window.zoom[0] < 1 else cv2.INTER_LINEAR
        return np.asarray(cv2.resize(crop, (window.width, window.height), interpolation=how))

    def has_data(self, window: Window) -> bool:
        return True


def open_picture(path: Path) -> Picture:
    return raster_of(path) or Photo(read_image(path))
