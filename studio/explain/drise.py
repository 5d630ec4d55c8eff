"""D-RISE (Petsiuk et al., 2021): one object's map from random masks, with no gradients."""

import math

import cv2
import numpy as np

from backends.common.box_ops import xyxy_centres, xyxy_sides
from backends.detector import GREY, Detector, Pixels
from studio.common.progress import Progress, tracked
from studio.explain.candidates import as_rows, rows_iou
from studio.explain.canvas import CLASS, SCORE, Heat, Rows, moved
from studio.inference.tiling import SCORING_THRESHOLD
from studio.media.window import Window

MASKS = 1000
MAX_PASSES = 120
CELLS = 12
"""Along a side of a mask."""
KEPT = 0.6
"""The share of a mask's cells that show the image."""
MIN_SIDE = 96
"""Of the window, in the network's pixels."""
CONTEXT = 2.5
"""The window's side, in sides of the object."""


def window_around(xyxy: Rows, tile: Window) -> Window:
    """Return the part of a tile that holds a box and its surroundings."""
    zoom = tile.zoom[0]
    start = np.array(tile[:2])
    end = np.array(tile[2:4])
    side = max(CONTEXT * xyxy_sides(xyxy).max(), MIN_SIDE / zoom)
    sides = np.minimum(math.ceil(side), end - start)
    corner = np.clip(xyxy_centres(xyxy) - sides / 2, start, end - sides).astype(int)
    left, top, right, bottom = np.r_[corner, corner + sides].tolist()
    return Window.scaled(left, top, right, bottom, min(tile.zoom))


def drise_heat(detector: Detector, pixels: Pixels, target: Rows, progress: Progress) -> Heat:
    """Map how much showing each pixel raises the score of a target, given in those pixels.

    Masked copies of the window lie side by side in one input, so that a pass tries many masks.
    """
    height, width = pixels.shape[:2]
    rows, columns = (max(1, detector.card.tile // side) for side in (height, width))
    passes = min(math.ceil(MASKS / (rows * columns)), MAX_PASSES)
    random = np.random.default_rng(0)
    weighted, shown = np.zeros((2, height, width))
    total = 0.0
    for _ in tracked(range(passes), f"Masking for {detector.card.name}", progress):
        masks = np.stack([_mask(random, height, width) for _ in range(rows * columns)])
        copies = GREY + masks[..., None] * (pixels.astype(np.float32) - GREY)
        grid = copies.round().astype(np.uint8).reshape(rows, columns, height, width, 3)
        sheet = grid.swapaxes(1, 2).reshape(rows * height, columns * width, 3)
        [found] = detector.detect([sheet], SCORING_THRESHOLD)
        corners = np.mgrid[:rows, :columns].reshape(2, -1).T[:, ::-1] * [width, height]
        placed = np.array([moved(target, offset=corner) for corner in corners])
        weights = _similarity(placed, target[CLASS], as_rows(found))
        weighted += np.tensordot(weights, masks, 1)
        shown += masks.sum(0)
        total += weights.sum()
    # Less the mean over all masks, or a pixel that does not matter would be half hot.
    gain = weighted / shown.clip(1e-6) - total / (passes * rows * columns)
    return np.asarray(gain.clip(0), dtype=np.float32)


def _mask(random: np.random.Generator, height: int, width: int) -> Heat:
    """Draw a coarse random grid, smoothly enlarged and shifted by up to one cell."""
    cell = math.ceil(max(height, width) / CELLS)
    coarse = (random.random((CELLS + 1, CELLS + 1)) < KEPT).astype(np.float32)
    smooth = cv2.resize(coarse, None, fx=cell, fy=cell)
    left, top = random.integers(cell, size=2)
    return np.asarray(smooth[top : top + height, left : left + width], dtype=np.float32)


def _similarity(boxes: Rows, class_id: float, found: Rows) -> Rows:
    """Return for each box the best overlap times score of a detection of the class."""
    alike = found[found[:, CLASS] == class_id]
    merit = rows_iou(boxes[:, None], alike) * alike[:, SCORE]
    return np.asarray(merit.max(1, initial=0))
