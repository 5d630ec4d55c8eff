"""VisDrone's rule for ignored regions, with the official toolkit's rounding and offsets."""

from collections.abc import Sequence

import numpy as np

from studio.datasets.dataset import Sample
from studio.evaluation.columns import Flags, Floats, Ints, starts_of
from studio.evaluation.shapes import Shapes

MOST_CELLS = 2**22
"""Boxes times edges of regions that are measured at once."""


def in_ignored_regions(shapes: Shapes, regions: Shapes, samples: Sequence[Sample]) -> Flags:
    """Mark the shapes that have at least half their area in the union of their image's regions."""
    inside = np.zeros(len(shapes), dtype=bool)
    starts = starts_of(shapes.image, len(samples))
    region_starts = starts_of(regions.image, len(samples))
    for image in np.unique(regions.image):
        own = slice(starts[image], starts[image + 1])
        mask = slice(region_starts[image], region_starts[image + 1])
        if shapes.oriented:
            inside[own] = _polygons_mostly_inside(shapes.corners[own], regions.corners[mask])
        else:
            size = np.array(samples[image].size)
            inside[own] = _mostly_inside(shapes.xyxy[own], regions.xyxy[mask], size)
    return inside


def _polygons_mostly_inside(corners: Floats, regions: Floats) -> Flags:
    """Measure exactly, since the toolkit has no rule for oriented boxes."""
    import shapely

    mask = shapely.union_all(shapely.make_valid(shapely.polygons(regions)))
    shapely.prepare(mask)
    polygons = shapely.make_valid(shapely.polygons(corners))
    inside: Flags = shapely.intersects(mask, polygons)
    near = polygons[inside]
    inside[inside] = shapely.area(shapely.intersection(mask, near)) >= 0.5 * shapely.area(near)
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


def _covered(boxes: Floats, mask: Floats) -> Floats:
    """Return the area that each box shares with a union of rectangles, on their edges' grid."""
    xs = np.unique(mask[:, ::2])
    ys = np.unique(mask[:, 1::2])
    filled = np.zeros((len(ys) - 1, len(xs) - 1))
    spans = np.hstack([xs.searchsorted(mask[:, ::2]), ys.searchsorted(mask[:, 1::2])])
    for left, right, top, bottom in spans.tolist():
        filled[top:bottom, left:right] = 1
    shared = []
    for some in np.array_split(boxes, len(boxes) * (len(xs) + len(ys)) // MOST_CELLS + 1):
        widths = np.diff(xs.clip(some[:, :1], some[:, 2:3]))
        heights = np.diff(ys.clip(some[:, 1:2], some[:, 3:]))
        shared.append(((heights @ filled) * widths).sum(1))
    return np.concatenate(shared)
