"""Detecting without tiles, as other tools do when they validate."""

import math
from dataclasses import replace

import cv2
import numpy as np
import supervision as sv

from backends.card import Card
from backends.common.box_ops import Array, xyxy_area
from backends.common.detections import take, transformed
from backends.detector import GREY, STRIDE, Detector, Framing, Pixels, Validating
from studio.inference.tiling import SCORING_THRESHOLD
from studio.media.picture import Picture
from studio.media.window import Window

MAX_READ_SIDE = 10_000
"""A larger raster is shrunk as it is read, since it might not fit in memory."""


def detect_whole_image(
    detector: Detector, picture: Picture, card: Card, confidence: float = SCORING_THRESHOLD
) -> sv.Detections:
    """Fit the picture into one input, and return boxes in the picture's own pixels."""
    framing = framing_for(detector, picture.size, card)
    frame = letterboxed(picture, framing)
    if isinstance(detector, Validating):
        found = detector.detect_frame(frame, confidence)
    else:
        [found] = detector.detect([frame], confidence)
    zoom = np.divide(picture.size, framing.content)
    placed = transformed(found, zoom, -_corner(framing) * zoom)
    placed = replace(placed, xyxy=placed.xyxy.clip(0, np.tile(picture.size, 2)))
    return take(placed, xyxy_area(placed.xyxy) > 0)


def framing_for(detector: Detector, size: tuple[int, int], card: Card) -> Framing:
    """Say how an image of this width and height enters the detector."""
    return detector.framing(*size) if isinstance(detector, Validating) else _framing(size, card)


def letterboxed(picture: Picture, framing: Framing) -> Pixels:
    """Resize a picture, and centre it on grey."""
    pixels = picture.read(Window.whole(picture.size, MAX_READ_SIDE))
    # Averaging would shrink more cleanly, but it gives other pixels than Ultralytics' models see.
    for size in filter(None, (framing.via, framing.content)):
        pixels = np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR))
    frame = np.full((*framing.frame[::-1], 3), GREY, np.uint8)
    left, top = _corner(framing)
    frame[top : top + pixels.shape[0], left : left + pixels.shape[1]] = pixels
    return frame


def _corner(framing: Framing) -> Array:
    return np.asarray(np.subtract(framing.frame, framing.content) // 2)


def _framing(size: tuple[int, int], card: Card) -> Framing:
    """Scale the longer side to the model's tile, and pad no more than the model needs."""
    width, height = (math.ceil(side * card.tile / max(size)) for side in size)
    if not card.shrinks_tiles:
        return Framing((width, height), (card.tile, card.tile))
    across, down = (min(card.tile, math.ceil(side / STRIDE) * STRIDE) for side in (width, height))
    return Framing((width, height), (across, down))
