"""A pond with twelve rafts at different turns: a class that no model knows."""

import cv2
import numpy as np

from backends.common.xywhr import xywhr_to_corners


def rafts():
    """Return 320 × 240 pixels, and the rafts' (12, 4, 2) corners."""
    noise = np.random.default_rng(0).normal((30, 70, 90), 4, (240, 320, 3))
    pixels = noise.astype(np.uint8)
    boxes = np.array([[45 + i % 4 * 76, 45 + i // 4 * 75, 44, 20, 0.27 * i] for i in range(12)])
    for shrink, colour in ((1, (240, 230, 200)), (0.5, (220, 120, 30))):
        for corners in xywhr_to_corners(boxes * [1, 1, shrink, shrink, 1]):
            sixteenths = (16 * (corners - 0.5)).astype(np.int32)
            cv2.fillPoly(pixels, [sixteenths], colour, cv2.LINE_AA, shift=4)
    return pixels, xywhr_to_corners(boxes)
