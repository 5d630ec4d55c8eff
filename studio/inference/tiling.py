"""Tiled detection: ten-pixel objects are seen at full resolution, large ones in one more pass."""

from dataclasses import replace

import numpy as np
import supervision as sv

from backends.card import Card
from backends.common.box_ops import xyxy_intersection, xyxy_sides
from backends.common.detections import take, transformed
from backends.detector import Detector
from studio.inference.grid import OVERLAP, scale_for, tile_grid
from studio.inference.merge_tiles import merge_tiles
from studio.media.picture import Picture
from studio.media.window import Window

SCORING_THRESHOLD = 0.001
BATCH = 16


def detect_picture(
    detector: Detector,
    picture: Picture,
    card: Card | None = None,
    confidence: float = SCORING_THRESHOLD,
) -> sv.Detections:
    """Return boxes in the picture's own pixels, best first. `card` replaces the detector's own."""
    card = card or detector.card
    grid = tile_grid(picture.size, card)
    scale = scale_for(picture.size, card)
    tiles = [tile for tile in grid if picture.has_data(tile.window)]
    found: list[sv.Detections] = []
    for start in range(0, len(tiles), BATCH):
        windows = [tile.window for tile in tiles[start : start + BATCH]]
        found += _detect_windows(detector, picture, windows, confidence)
    overview = sv.Detections.empty()
    if len(grid) > 1:
        whole = Window.whole(picture.size, card.tile)
        [overview] = _detect_windows(detector, picture, [whole], confidence)
        # Whatever fits in the overlap, or is a mere speck in the overview, a tile saw better.
        least = max(OVERLAP / scale, OVERLAP / 2 / whole.zoom[0])
        overview = take(overview, xyxy_sides(overview.xyxy).max(1) > least)
    return merge_tiles(list(zip(tiles, found, strict=True)), overview, scale, card.nms_iou)


def _detect_windows(
    detector: Detector, picture: Picture, windows: list[Window], confidence: float
) -> list[sv.Detections]:
    results = detector.detect([picture.read(window) for window in windows], confidence)
    return [_placed(found, window) for found, window in zip(results, windows, strict=True)]


def _placed(found: sv.Detections, window: Window) -> sv.Detections:
    """Clip a window's boxes to it, and move them into the picture's pixels."""
    if not len(found):
        return sv.Detections.empty()
    inside = xyxy_intersection(found.xyxy, np.array([0, 0, window.width, window.height]))
    # Masks and metadata describe the tile, and mean nothing in the picture.
    clipped = replace(found, xyxy=inside, mask=None, metadata={})
    visible = take(clipped, xyxy_sides(inside).min(1) >= 1)
    return transformed(visible, np.reciprocal(window.zoom), (window.left, window.top))
