"""Georeferenced images taken together, so that ground which several show is counted once."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
import shapely
import supervision as sv
from numpy.typing import NDArray
from shapely import Geometry

from backends.common.box_ops import xyxy_to_corners
from backends.common.detections import corners_of
from studio.counting.geodesy import Points, beside
from studio.counting.ground import Ground

CUT_WITHIN = 2
"""A box that ends this many pixels from its image's edge may be part of a larger object."""
SAME_OBJECT = 0.5
NUDGE = (0.0011, 0.0007)
"""In pixels. It moves a centre off the border of two areas, so that exactly one holds it."""


class Objects(NamedTuple):
    centres: Points
    class_id: NDArray[np.int64]


def centres_of(found: sv.Detections) -> Points:
    return np.asarray(found.xyxy, np.float64).reshape(-1, 2, 2).mean(1) + NUDGE


class _Sightings(NamedTuple):
    """Each image's boxes in degrees, in one table."""

    centres: Points
    class_id: NDArray[np.int64]
    image: NDArray[np.int64]
    outlines: NDArray[np.object_]


class Mosaic:
    def __init__(self, grounds: Mapping[str, Ground]):
        """Each ground, by its image's name, must have a place."""
        self.grounds = grounds
        first = next(iter(grounds.values()))
        assert first.place
        self.longitude = float(first.place.to_wgs84([0, 0])[0, 0])
        """All longitudes are within 180° of this."""
        self.footprints = np.array(
            [beside(each.on_earth(each.footprint), self.longitude) for each in grounds.values()]
        )

    @cached_property
    def footprint(self) -> Geometry:
        return shapely.union_all(self.footprints)

    def objects(self, by_image: Mapping[str, sv.Detections]) -> Objects:
        """List each object once.

        Each spot belongs to the image that it lies deepest in, and only that image's objects count
        there. So an object counts once even if the images disagree on where it is. Boxes that do
        agree are joined first, lest an object on the line between two images count twice or never.
        """
        parts = [self._sightings(i, name, by_image[name]) for i, name in enumerate(self.grounds)]
        seen = _Sightings(*(np.concatenate(column) for column in zip(*parts, strict=True)))
        if len(self.grounds) == 1:
            return Objects(seen.centres, seen.class_id)
        owner, depth = self._owners(seen)
        twins = _twins(seen)
        taken = np.zeros(len(owner), bool)
        kept = []
        for i in np.argsort(-depth, kind="stable"):
            if taken[i]:
                continue
            taken[i] = True
            images = {seen.image[i]}
            for twin in twins.get(i, ()):
                if not taken[twin] and seen.image[twin] not in images:
                    taken[twin] = True
                    images.add(seen.image[twin])
            if owner[i] in images:
                kept.append(i)
        return Objects(seen.centres[kept], seen.class_id[kept])

    def _sightings(self, image: int, name: str, found: sv.Detections) -> _Sightings:
        ground = self.grounds[name]
        assert found.class_id is not None
        continued = _continued(found.xyxy, ground.size)
        corners = xyxy_to_corners(continued)
        if (oriented := corners_of(found)) is not None:
            is_whole = (continued == found.xyxy).all(1)
            corners[is_whole] = oriented[is_whole]
        return _Sightings(
            self._degrees(ground, centres_of(found)),
            found.class_id.astype(np.int64),
            np.full(len(found), image),
            shapely.polygons(self._degrees(ground, corners).reshape(-1, 4, 2)),
        )

    def _degrees(self, ground: Ground, pixels: Points) -> Points:
        assert ground.place
        points = ground.place.to_wgs84(pixels)
        points[:, 0] += 360 * np.round((self.longitude - points[:, 0]) / 360)
        return points

    def _owners(self, seen: _Sightings) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """Return the image that each centre lies deepest in, and its depth in its own image."""
        points = shapely.points(seen.centres)
        tree = shapely.STRtree(points)
        owner = seen.image.copy()
        deepest = np.zeros(len(points))
        own_depth = np.zeros(len(points))
        held = [tree.query(footprint, "contains") for footprint in self.footprints]
        is_shared = np.bincount(np.concatenate(held), minlength=len(points)) > 1
        for image, (footprint, inside) in enumerate(zip(self.footprints, held, strict=True)):
            # Measuring to a ragged edge is slow, and needless where only one image holds a spot.
            depth = np.full(len(inside), np.inf)
            shared = is_shared[inside]
            depth[shared] = shapely.distance(footprint.boundary, points[inside[shared]])
            is_own = seen.image[inside] == image
            own_depth[inside[is_own]] = depth[is_own]
            # Of two images of the same ground, the first has all of it.
            is_deeper = depth > deepest[inside] * 1.001
            owner[inside[is_deeper]] = image
            deepest[inside[is_deeper]] = depth[is_deeper]
        return owner, own_depth


def _continued(xyxy: NDArray[np.number], size: tuple[int, int]) -> Points:
    """Mirror each box that an edge cuts, so that it overlaps its other part in the next image."""
    low, high = np.hsplit(np.asarray(xyxy, np.float64), 2)
    sides = high - low
    return np.hstack(
        [
            np.where(low <= CUT_WITHIN, low - sides, low),
            np.where(high >= np.subtract(size, CUT_WITHIN), high + sides, high),
        ]
    )


def _twins(seen: _Sightings) -> dict[int, list[int]]:
    """List for each box those of other images that may show the same object, likeliest first."""
    one, other = shapely.STRtree(seen.outlines).query(seen.outlines)
    is_across = seen.image[one] != seen.image[other]
    one = one[is_across]
    other = other[is_across]
    sizes = shapely.area(seen.outlines)
    shared = shapely.area(shapely.intersection(seen.outlines[one], seen.outlines[other]))
    union = sizes[one] + sizes[other] - shared
    is_same_class = seen.class_id[one] == seen.class_id[other]
    whole = np.where(is_same_class, np.minimum(sizes[one], sizes[other]), union)
    pairs = np.flatnonzero(shared > SAME_OBJECT * whole)
    twins: dict[int, list[int]] = {}
    for pair in pairs[np.lexsort((-shared[pairs] / union[pairs], ~is_same_class[pairs]))]:
        twins.setdefault(one[pair], []).append(other[pair])
    return twins
