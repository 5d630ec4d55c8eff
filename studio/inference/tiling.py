"""Tiled detection: ten-pixel objects are seen at full resolution, large ones in one more pass."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import replace
from functools import cached_property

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
before_batch: ContextVar[Callable[[], None]] = ContextVar("before_batch", default=lambda: None)
"""Called before each batch of tiles. It may raise, to stop a detection that nobody awaits."""


def detect_picture(
    detector: Detector,
    picture: Picture,
    card: Card | None = None,
    confidence: float = SCORING_THRESHOLD,
) -> sv.Detections:
    """Return boxes in the picture's own pixels, best first. `card` replaces the detector's own."""
    card = card or detector.card
    return Passes(detector, picture, card, confidence).at(card.scale)


class Passes:
    """A detector's passes over one picture. Each is made once, however often it is asked for."""

    def __init__(
        self,
        detector: Detector,
        picture: Picture,
        card: Card,
        confidence: float = SCORING_THRESHOLD,
    ):
        self.detector = detector
        self.picture = picture
        self.card = card
        self.confidence = confidence
        self.whole = Window.whole(picture.size, card.tile)
        self._by_scale: dict[float | None, sv.Detections] = {}

    @cached_property
    def overview(self) -> sv.Detections:
        """The boxes of the whole picture in one input, which every scale's tiles share."""
        return self.in_windows([self.whole])[0]

    def at(self, scale: float | None) -> sv.Detections:
        """Return the merged boxes of all tiles at a scale."""
        if scale not in self._by_scale:
            self._by_scale[scale] = self._tiled(replace(self.card, scale=scale))
        return self._by_scale[scale]

    def in_windows(self, windows: list[Window]) -> list[sv.Detections]:
        """Return the boxes of windows of one size, in the picture's pixels."""
        found: list[sv.Detections] = []
        for start in range(0, len(windows), BATCH):
            before_batch.get()()
            batch = windows[start : start + BATCH]
            results = self.detector.detect(list(map(self.picture.read, batch)), self.confidence)
            found += [_placed(boxes, window) for boxes, window in zip(results, batch, strict=True)]
        return found

    def _tiled(self, card: Card) -> sv.Detections:
        grid = tile_grid(self.picture.size, card)
        scale = scale_for(self.picture.size, card)
        tiles = [tile for tile in grid if self.picture.has_data(tile.window)]
        windows = [tile.window for tile in tiles]
        found = [self.overview] if windows == [self.whole] else self.in_windows(windows)
        large = sv.Detections.empty()
        if len(grid) > 1:
            # Whatever fits in the overlap, or is a mere speck in the overview, a tile saw better.
            least = max(OVERLAP / scale, OVERLAP / 2 / self.whole.zoom[0])
            large = take(self.overview, xyxy_sides(self.overview.xyxy).max(1) > least)
        return merge_tiles(list(zip(tiles, found, strict=True)), large, scale, card.nms_iou)


def _placed(found: sv.Detections, window: Window) -> sv.Detections:
    """Clip a window's boxes to it, and move them into the picture's pixels."""
    if not len(found):
        return sv.Detections.empty()
    inside = xyxy_intersection(found.xyxy, np.array([0, 0, window.width, window.height]))
    # Masks and metadata describe the tile, and mean nothing in the picture.
    clipped = replace(found, xyxy=inside, mask=None, metadata={})
    visible = take(clipped, xyxy_sides(inside).min(1) >= 1)
    return transformed(visible, np.reciprocal(window.zoom), (window.left, window.top))
