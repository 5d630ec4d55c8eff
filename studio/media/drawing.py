"""Boxes and heatmaps painted onto pixels, for files that leave the studio."""

import supervision as sv

from backends.common.detections import CORNERS
from backends.detector import Pixels
from studio.common.palette import CLASS_COLOURS

# supervision paints BGR, and our pixels are RGB.
PALETTE = sv.ColorPalette([sv.Color(*sv.Color.from_hex(each).as_bgr()) for each in CLASS_COLOURS])


def draw_boxes(pixels: Pixels, found: sv.Detections) -> Pixels:
    thickness = max(1, round(max(pixels.shape) / 1400))
    annotator = sv.OrientedBoxAnnotator if CORNERS in found.data else sv.BoxAnnotator
    return annotator(PALETTE, thickness).annotate(pixels.copy(), found)
