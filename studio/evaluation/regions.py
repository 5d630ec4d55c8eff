"""VisDrone's rule for ignored regions, with the official toolkit's rounding and offsets."""

import numpy as np
from numba import njit

from studio.evaluation.columns import Flags, Floats, GroundTruth, Ints, starts_of


def in_ignored_regions(truth: GroundTruth, xyxy: Floats, image: Ints) -> Flags:
    """Which boxes have at least half their pixels in the union of their image's regions."""
    inside = np.zeros(len(xyxy), dtype=bool)
    starts = starts_of(image, len(truth.samples))
    for index, sample in enumerate(truth.samples):
        if len(regions := sample.labels.regions):
            own = slice(starts[index], starts[index + 1])
            inside[own] = _mostly_inside(xyxy[own], regions, np.array(sample.size))
    return inside


def _whole_pixels(xyxy: Floats) -> tuple[Floats, Floats]:
    """The corner and the size, rounded half up and at least 1."""
    # The margin undoes the float error in right - left, which would round 10.5 down.
    rounded = np.floor(np.hstack([xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]]) + 0.500001).clip(1)
    return rounded[:, :2], rounded[:, 2:]


def _mostly_inside(xyxy: Floats, regions: Floats, size: Ints) -> Flags:
    corner, sides = _whole_pixels(regions)
    mask = np.minimum(np.hstack([corner - 1, corner + sides]), np.tile(size, 2))
    corner, sides = _whole_pixels(xyxy)
    return _covered(np.hstack([corner, corner + sides]), mask) >= 0.5 * sides.prod(1)


@njit(cache=True, nogil=True)
def _covered(boxes: Floats, mask: Floats) -> Floats:
    """The area that each box shares with a union of rectangles, on the grid of their edges."""
    xs, ys = np.unique(mask[:, ::2]), np.unique(mask[:, 1::2])
    filled = np.zeros((len(ys), len(xs)), np.bool_)
    for left, top, right, bottom in mask:
        rows = slice(np.searchsorted(ys, top), np.searchsorted(ys, bottom))
        filled[rows, np.searchsorted(xs, left) : np.searchsorted(xs, right)] = True
    shared = np.zeros(len(boxes))
    for i, (left, top, right, bottom) in enumerate(boxes):
        for y in range(len(ys) - 1):
            height = min(bottom, ys[y + 1]) - max(top, ys[y])
            if height > 0:
                for x in range(len(xs) - 1):
                    if filled[y, x]:
                        shared[i] += height * max(0.0, min(right, xs[x + 1]) - max(left, xs[x]))
    return shared
