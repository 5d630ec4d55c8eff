"""Geometric and colour changes to a training image and its boxes."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from backends.common.box_ops import corners_to_xyxy, xyxy_area, xyxy_to_corners
from backends.detector import GREY, Pixels
from studio.training.recipe import Recipe

MIN_VISIBLE_SHARE = 0.4


class Example(NamedTuple):
    pixels: Pixels
    xyxy: NDArray[np.float64]
    class_id: NDArray[np.int64]


def warp(example: Example, matrix: NDArray[np.float64], size: int) -> Example:
    """Apply a 2×3 affine map onto a square, and keep the boxes that are still mostly visible."""
    # OpenCV puts a pixel's centre at its index; our boxes put its corner there.
    indexed = matrix.copy()
    indexed[:, 2] += matrix[:, :2].sum(1) / 2 - 0.5
    pixels = cv2.warpAffine(example.pixels, indexed, (size, size), borderValue=[GREY] * 3)
    corners = xyxy_to_corners(example.xyxy) @ matrix[:, :2].T + matrix[:, 2]
    clipped, keep = clip_to_frame(corners_to_xyxy(corners), (0, 0, size, size))
    return Example(np.asarray(pixels), clipped[keep], example.class_id[keep])


def clip_to_frame(
    xyxy: NDArray[np.float64], frame: Sequence[float]
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Clip boxes to a frame, and tell which of them are still mostly visible."""
    clipped = xyxy.clip(np.tile(frame[:2], 2), np.tile(frame[2:], 2))
    return clipped, xyxy_area(clipped) > MIN_VISIBLE_SHARE * xyxy_area(xyxy)


def flip_and_jitter(example: Example, recipe: Recipe, random: np.random.Generator) -> Example:
    pixels = _jitter_hsv(example.pixels, recipe, random)
    xyxy = example.xyxy
    if random.random() < recipe.flip:
        width = pixels.shape[1]
        pixels = np.ascontiguousarray(pixels[:, ::-1])
        xyxy = xyxy[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [width, 0, width, 0]
    return Example(pixels, xyxy, example.class_id)


def _jitter_hsv(pixels: Pixels, recipe: Recipe, random: np.random.Generator) -> Pixels:
    limits = np.array([recipe.hue, recipe.saturation, recipe.brightness])
    hue, saturation, brightness = random.uniform(-limits, limits)
    level = np.arange(256)
    curves = [(level + hue * 180) % 180, level * (1 + saturation), level * (1 + brightness)]
    table = np.dstack(curves).clip(0, 255).astype(np.uint8)
    hsv = cv2.LUT(cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV), table)
    return np.asarray(cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB))
