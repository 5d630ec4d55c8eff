"""Square parts of a picture, centred on a point to a fraction of a pixel."""

import math

import cv2
import numpy as np

from backends.common.box_ops import Array
from backends.detector import Pixels
from studio.media.picture import Picture
from studio.media.window import Window


def patch_around(picture: Picture, centre: Array, zoom: float, side: int) -> Pixels:
    """Read `side` × `side` zoomed pixels around a point. Beyond the picture its edge repeats."""
    reach = side / 2 / zoom + 1
    start = np.clip(np.floor(centre - reach), 0, np.array(picture.size) - 1).astype(int)
    end = np.clip(np.ceil(centre + reach), start + 1, picture.size).astype(int)
    left, top, right, bottom = np.concatenate([start, end]).tolist()
    window = Window.scaled(left, top, right, bottom, min(zoom, 1))
    enlarge = np.diag(zoom / np.array(window.zoom))
    return warped(picture.read(window), (centre - start) * window.zoom, enlarge, side)


def warped(pixels: Pixels, centre: Array, matrix: Array, side: int) -> Pixels:
    """Apply a 2 × 2 matrix about a point, which becomes the middle of a square."""
    # OpenCV counts from the first pixel's centre, and boxes from its corner.
    shift = (side - 1) / 2 - matrix @ (centre - 0.5)
    affine = np.column_stack([matrix, shift])
    return np.asarray(cv2.warpAffine(pixels, affine, (side, side), borderMode=cv2.BORDER_REPLICATE))


def rotation(radians: float) -> Array:
    """Return the matrix that turns clockwise on screen."""
    cos = math.cos(radians)
    sin = math.sin(radians)
    return np.array([[cos, -sin], [sin, cos]])
