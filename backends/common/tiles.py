"""The steps before and after a network that every runtime shares."""

from collections.abc import Sequence

import numpy as np
import supervision as sv
from numpy.typing import NDArray

from backends.card import Card
from backends.common.box_ops import corners_to_xyxy
from backends.common.detections import CORNERS
from backends.common.nms import nms, oriented_nms
from backends.common.xywhr import is_xywhr, xywhr_to_corners
from backends.detector import GREY, STRIDE, Pixels

MAX_DETECTIONS = 1000
"""From one tile."""


def padded(tiles: Sequence[Pixels], card: Card) -> Pixels:
    """Make one (B, H, W, 3) batch of a size that the model takes, grey at the right and bottom."""
    height, width = tiles[0].shape[:2]
    sides = [card.tile, card.tile]
    if card.shrinks_tiles:
        sides = [-(-side // STRIDE) * STRIDE for side in (height, width)]
    elif max(height, width) > card.tile:
        # Only a detector's own framing of a whole image is this large, and it already fits.
        sides = [height, width]
    batch = np.full((len(tiles), *sides, 3), GREY, np.uint8)
    for target, tile in zip(batch, tiles, strict=True):
        target[:height, :width] = tile
    return batch


def select(
    boxes: NDArray[np.floating],
    scores: NDArray[np.floating],
    confidence: float,
    card: Card,
    limit: int = MAX_DETECTIONS,
) -> sv.Detections:
    """Keep the best of N xyxy or xywhr boxes, with (N, classes) scores. Each class competes."""
    flat = scores.ravel()
    most = card.candidates
    iou = card.nms_iou
    chosen = np.flatnonzero(flat >= confidence)
    if len(chosen) > most:
        chosen = chosen[np.argpartition(-flat[chosen], most)[:most]]
    row, class_id = np.divmod(chosen, scores.shape[1])
    oriented = is_xywhr(boxes)
    shapes = (xywhr_to_corners(boxes[row]) if oriented else boxes[row]).astype(np.float32)
    chances = flat[chosen].astype(np.float32)
    if iou:
        best = (oriented_nms if oriented else nms)(shapes, chances, class_id, iou)[:limit]
    else:
        best = np.argsort(-chances, kind="stable")[:limit]
    return sv.Detections(
        corners_to_xyxy(shapes[best]) if oriented else shapes[best],
        confidence=chances[best],
        class_id=class_id[best],
        data={CORNERS: shapes[best]} if oriented else {},
    )
