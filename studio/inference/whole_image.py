"""Detecting without tiles, as other tools do when they validate."""

import supervision as sv

from backends.card import Card
from backends.detector import Detector
from studio.inference.tiling import SCORING_THRESHOLD, detect_picture
from studio.media.picture import Picture


def detect_whole_image(
    detector: Detector, picture: Picture, card: Card, confidence: float = SCORING_THRESHOLD
) -> sv.Detections:
    """Fit the picture into one input, and return boxes in the picture's own pixels."""
    return detect_picture(detector, picture, card, confidence)
