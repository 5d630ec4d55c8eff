"""Heat as colours over an image."""

import cv2
import numpy as np
from numpy.typing import NDArray

from backends.detector import Pixels


def heat_colours(heat: NDArray[np.float32]) -> Pixels:
    """RGBA, clear where there is no heat so that the image shows through."""
    colours = cv2.applyColorMap((heat * 255).astype(np.uint8), cv2.COLORMAP_TURBO)[..., ::-1]
    return np.dstack([colours, (np.minimum(heat * 2.5, 1) * 185).astype(np.uint8)])


def draw_heat(pixels: Pixels, heat: NDArray[np.float32]) -> Pixels:
    colours = heat_colours(heat)
    alpha = colours[..., 3:] / np.float32(255)
    return (pixels * (1 - alpha) + colours[..., :3] * alpha).astype(np.uint8)
