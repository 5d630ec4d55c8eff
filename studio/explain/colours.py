"""Heat as colours over an image."""

import io

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from backends.detector import Pixels
from studio.explain.settings import OPACITY

GAMMA = 0.6
"""Under 1, so that one very hot object does not leave all others dark."""
OPAQUE_FROM = 0.15


def _palette() -> Pixels:
    heat = np.linspace(0, 1, 256)
    steps = (255 * heat**GAMMA).astype(np.uint8)
    colours = cv2.applyColorMap(steps[None], cv2.COLORMAP_TURBO)[0, :, ::-1]
    return np.column_stack([colours, 255 * np.minimum(heat / OPAQUE_FROM, 1)]).astype(np.uint8)


PALETTE = _palette()
"""RGBA for each of 256 levels, clear where there is no heat so that the image shows through."""


def _levels(heat: NDArray[np.float32]) -> NDArray[np.uint8]:
    return (heat.clip(0, 1) * 255).astype(np.uint8)


def heat_png(heat: NDArray[np.float32]) -> bytes:
    """Encode heat as a transparent picture, to be laid over the image."""
    image = Image.fromarray(_levels(heat))
    image.putpalette(PALETTE.tobytes(), "RGBA")
    image.save(file := io.BytesIO(), "PNG", compress_level=2)
    return file.getvalue()


def draw_heat(pixels: Pixels, heat: NDArray[np.float32], opacity: float = OPACITY) -> Pixels:
    colours = PALETTE[_levels(heat)]
    alpha = (colours[..., 3] * np.float32(opacity / 255)).astype(np.float32)
    solid = np.ascontiguousarray(colours[..., :3])
    return np.asarray(cv2.blendLinear(solid, pixels, alpha, 1 - alpha), dtype=np.uint8)
