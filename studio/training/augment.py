"""Geometric and colour changes to a training image and its boxes."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from backends.common.box_ops import (
    corners_to_xyxy,
    cxcywh_to_xyxy,
    xyxy_area,
    xyxy_centres,
    xyxy_sides,
    xyxy_to_corners,
)
from backends.detector import GREY, Pixels
from studio.training.recipe import Recipe


class Example(NamedTuple):
    pixels: Pixels
    xyxy: NDArray[np.float64]
    class_id: NDArray[np.int64]
    corners: NDArray[np.float64] | None = None
    """(N, 4, 2), and not clipped. Until it is warped, an upright label has NaN here."""

    @property
    def outlines(self) -> NDArray[np.float64]:
        """The corners of every box, oriented or upright."""
        upright = xyxy_to_corners(self.xyxy)
        if self.corners is None:
            return upright
        return np.where(np.isnan(self.corners), upright, self.corners)


def warp(
    example: Example,
    matrix: NDArray[np.float64],
    size: int,
    tight: bool = False,
    min_visible: float = Recipe.min_visible,
) -> Example:
    """Apply a 2×3 affine map onto a square, and keep the boxes that are still mostly visible.

    An upright box becomes the hull of its turned self, which only suits small turns. A `tight`
    one is the hull of its oriented label, or else of the ellipse within it.
    """
    # OpenCV puts a pixel's centre at its index; our boxes put its corner there.
    indexed = matrix.copy()
    indexed[:, 2] += matrix[:, :2].sum(1) / 2 - 0.5
    pixels = cv2.warpAffine(example.pixels, indexed, (size, size), borderValue=[GREY] * 3)
    corners = _moved(example.outlines, matrix)
    if tight:
        xyxy = _ellipse_hulls(example.xyxy, matrix)
        if example.corners is not None:
            xyxy = np.where(np.isnan(example.corners[:, 0, :1]), xyxy, corners_to_xyxy(corners))
    else:
        xyxy = corners_to_xyxy(_moved(xyxy_to_corners(example.xyxy), matrix))
    clipped, keep = clip_to_frame(xyxy, (0, 0, size, size), min_visible)
    return Example(np.asarray(pixels), clipped[keep], example.class_id[keep], corners[keep])


def _moved(points: NDArray[np.float64], matrix: NDArray[np.float64]) -> NDArray[np.float64]:
    return points @ matrix[:, :2].T + matrix[:, 2]


def _ellipse_hulls(xyxy: NDArray[np.float64], matrix: NDArray[np.float64]) -> NDArray[np.float64]:
    sides = np.linalg.norm(xyxy_sides(xyxy)[:, None] * matrix[:, :2], axis=-1)
    return cxcywh_to_xyxy(np.hstack([_moved(xyxy_centres(xyxy), matrix), sides]))


def random_turn(recipe: Recipe, random: np.random.Generator) -> float:
    """Draw a crop's turn, in radians. A recipe without turns draws nothing from the seed."""
    if recipe.free_turns and random.random() < recipe.free_turns:
        return random.uniform(0, 2 * np.pi)
    if recipe.quarter_turns and random.random() < recipe.quarter_turns:
        return int(random.integers(4)) * np.pi / 2
    return 0.0


def clip_to_frame(
    xyxy: NDArray[np.float64], frame: Sequence[float], min_visible: float = Recipe.min_visible
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Clip boxes to a frame, and tell which of them are still mostly visible."""
    clipped = xyxy.clip(np.tile(frame[:2], 2), np.tile(frame[2:], 2))
    return clipped, xyxy_area(clipped) > min_visible * xyxy_area(xyxy)


def flip_and_jitter(example: Example, recipe: Recipe, random: np.random.Generator) -> Example:
    pixels = _jitter_hsv(example.pixels, recipe, random)
    xyxy = example.xyxy
    corners = example.outlines
    if random.random() < recipe.flip:
        width = pixels.shape[1]
        pixels = np.ascontiguousarray(pixels[:, ::-1])
        xyxy = xyxy[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [width, 0, width, 0]
        corners = corners * [-1, 1] + [width, 0]
    return Example(pixels, xyxy, example.class_id, corners)


def _jitter_hsv(pixels: Pixels, recipe: Recipe, random: np.random.Generator) -> Pixels:
    limits = np.array([recipe.hue, recipe.saturation, recipe.brightness])
    hue, saturation, brightness = random.uniform(-limits, limits)
    level = np.arange(256)
    curves = [(level + hue * 180) % 180, level * (1 + saturation), level * (1 + brightness)]
    table = np.dstack(curves).clip(0, 255).astype(np.uint8)
    hsv = cv2.LUT(cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV), table)
    return np.asarray(cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB))
