"""Tiled detection: ten-pixel objects are seen at full resolution, large ones in one more pass."""

import numpy as np
import supervision as sv

from backends.card import Card
from backends.detector import Detector
from studio.inference.grid import OVERLAP, scale_for, tile_grid
from studio.inference.merge_tiles import Boxes, merge_tiles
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
    """Boxes in the picture's own pixels, best first. `card` replaces the detector's own."""
    card = card or detector.card
    grid, scale = tile_grid(picture.size, card), scale_for(picture.size, card)
    tiles = [tile for tile in grid if picture.has_data(tile.window)]
    found: list[Boxes] = []
    for start in range(0, len(tiles), BATCH):
        windows = [tile.window for tile in tiles[start : start + BATCH]]
        found += _detect_windows(detector, picture, windows, confidence)
    overview = np.empty((0, 6))
    if len(grid) > 1:
        whole = Window.whole(picture.size, card.tile)
        [overview] = _detect_windows(detector, picture, [whole], confidence)
        # Whatever fits in the overlap, or is a mere speck in the overview, a tile saw better.
        least = max(OVERLAP / scale, OVERLAP / 2 / whole.zoom[0])
        overview = overview[(overview[:, 2:4] - overview[:, :2]).max(1) > least]
    return merge_tiles(list(zip(tiles, found, strict=True)), overview, scale, card.nms_iou)


def _detect_windows(
    detector: Detector, picture: Picture, windows: list[Window], confidence: float
) -> list[Boxes]:
    results = detector.detect([picture.read(window) for window in windows], confidence)
    return [_placed(found, window) for found, window in zip(results, windows, strict=True)]


def _placed(found: sv.Detections, window: Window) -> Boxes:
    if not len(found):
        return np.empty((0, 6))
    assert found.confidence is not None and found.class_id is not None
    inside = found.xyxy.astype(np.float64).clip(0, np.tile([window.width, window.height], 2))
    xyxy = inside / np.tile(window.zoom, 2) + np.tile([window.left, window.top], 2)
    boxes = np.column_stack([xyxy, found.confidence, found.class_id])
    return boxes[(inside[:, 2:] - inside[:, :2] >= 1).all(1)]
