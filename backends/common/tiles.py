"""The steps before and after a network that every runtime shares."""

from collections.abc import Sequence

import numpy as np
import supervision as sv
from numpy.typing import NDArray

from backends.card import Card
from backends.common.detections import CORNERS
from backends.common.nms import nms, oriented_nms
from backends.common.outlines import has_corners, outline_hull, outlines_from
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
    """Keep the best of a network's N boxes, with (N, classes) scores. Each class competes."""
    flat = scores.ravel()
    most = card.candidates
    iou = card.nms_iou
    chosen = np.flatnonzero(flat >= confidence)
    if len(chosen) > most:
        chosen = chosen[np.argpartition(-flat[chosen], most)[:most]]
    row, class_id = np.divmod(chosen, scores.shape[1])
    outlines = outlines_from(boxes[row].astype(np.float32))
    oriented = has_corners(outlines)
    chances = flat[chosen].astype(np.float32)
    if iou:
        best = (oriented_nms if oriented else nms)(outlines, chances, class_id, iou)[:limit]
    else:
        best = np.argsort(-chances, kind="stable")[:limit]
    return sv.Detections(
        outline_hull(outlines[best]),
        confidence=chances[best],
        class_id=class_id[best],
        data={CORNERS: outlines[best]} if oriented else {},
    )
