"""Copy-paste: moving an object, or a piece of background, into a free place of a crop."""

import cv2
import numpy as np

from backends.common.box_ops import Array, xyxy_coverage, xyxy_intersection
from backends.common.xywhr import corners_to_xywhr, trimmed, xywhr_to_corners
from backends.detector import GREY
from studio.training.augment import Example, clip_to_frame

FEATHER = 7
"""The width in pixels over which a pasted piece fades into the crop."""
MAX_COVERED = 0.1
PLACES_TRIED = 6


def free_frame(
    taken: Array, half_sides: Array, size: int, random: np.random.Generator
) -> Array | None:
    """Find a box that hides none of the `taken` ones. It may reach out of the crop."""
    for centre in random.random((PLACES_TRIED, 2)) * size:
        frame = np.concatenate([centre - half_sides, centre + half_sides])
        if (xyxy_coverage(taken, frame) <= MAX_COVERED).all():
            return frame
    return None


def pasted(crop: Example, donor: Example, frame: Array) -> Example:
    """Blend a frame of one crop into another of its size, with the objects that it shows."""
    visible = xyxy_intersection(frame, np.array([0, 0, *crop.pixels.shape[1::-1]]))
    left, top, right, bottom = visible.round().astype(int)
    mask = np.zeros(crop.pixels.shape[:2], np.float32)
    # Grey is where the donor's image ended.
    mask[top:bottom, left:right] = (donor.pixels[top:bottom, left:right] != GREY).any(-1)
    weight = cv2.blur(mask, (FEATHER, FEATHER))
    xyxy, keep = clip_to_frame(donor.xyxy, visible.tolist())
    outlines = xywhr_to_corners(trimmed(corners_to_xywhr(donor.outlines[keep]), visible))
    return Example(
        np.asarray(cv2.blendLinear(donor.pixels, crop.pixels, weight, 1 - weight)),
        np.concatenate([crop.xyxy, xyxy[keep]]),
        np.concatenate([crop.class_id, donor.class_id[keep]]),
        np.concatenate([crop.outlines, outlines]),
    )
