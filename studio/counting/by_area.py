"""Counting objects in areas, with how much of each area the images show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from shapely import Geometry

from backends.common.errors import NadirError
from studio.common.words import counted
from studio.counting.areas import Area, Areas
from studio.counting.geodesy import beside, hectares
from studio.counting.ground import Ground, ground_of
from studio.counting.mosaic import Mosaic, Objects, centres_of
from studio.datasets.predictions import Predictions
from studio.media.georeference import georeference_of

WHOLLY_SEEN = 0.995
SLIVER = 1e-5
"""Hectares that an area which only borders on an image may share with it, from rounding."""
NAMED = 5


@dataclass(frozen=True)
class Coverage:
    """An area, and the part of it that the images show."""

    name: str
    outline: Geometry
    """In WGS 84, or in a photo's pixels."""
    share_seen: float
    hectares: float | None
    """Of the whole area. None if the size of the ground is not known."""

    @property
    def hectares_seen(self) -> float | None:
        return None if self.hectares is None else self.hectares * self.share_seen


@dataclass(frozen=True)
class AreaCount(Coverage):
    counts: dict[str, int] | None
    """By class. None for an area that no image shows, where zero would be a claim."""

    def density(self, count: int) -> float | None:
        """Return objects per hectare of the part that was seen."""
        return count / self.hectares_seen if self.hectares_seen else None


class AreaCounter:
    def __init__(self, areas: Areas, images: Mapping[str, Path]):
        """Lay the areas over the images, or refuse if none of them lies on one."""
        self.areas = areas
        self.notes = list(areas.notes)
        if areas.pixels_of:
            self.image = _image_called(areas.pixels_of, images)
            ground = ground_of(images[self.image])
            self.mosaic = None
            self.pixels_of = "" if ground.place else areas.pixels_of
            self.outlines = [area.outline for area in areas.members]
            self.coverages = [coverage_in_pixels(area, ground) for area in areas.members]
            if ground.resolution:
                self.notes.append(
                    f"The photo's hectares are estimated from {ground.resolution.source}."
                )
        else:
            self.mosaic = self._mosaic_of(images)
            self.pixels_of = ""
            self.outlines = [beside(area.outline, self.mosaic.longitude) for area in areas.members]
            self.coverages = [_coverage_on_earth(area, self.mosaic) for area in areas.members]
        if not any(each.share_seen for each in self.coverages):
            raise NadirError("No area lies on an image; check the areas' coordinate system.")
        self.notes += _coverage_notes(self.coverages)

    def count(self, objects: Predictions, classes: Sequence[str]) -> list[AreaCount]:
        """Count these classes. An object belongs to each area that holds its box's centre."""
        placed = self._placed(objects)
        tree = shapely.STRtree(shapely.points(placed.centres))
        results = []
        for outline, coverage in zip(self.outlines, self.coverages, strict=True):
            inside = placed.class_id[tree.query(outline, "contains")]
            by_id = np.bincount(inside, minlength=len(objects.classes)).tolist()
            counts = dict.fromkeys(classes, 0)
            for name, count in zip(objects.classes, by_id, strict=True):
                if name in counts:
                    counts[name] += count
            is_seen = coverage.share_seen or len(inside)
            results.append(AreaCount(**vars(coverage), counts=counts if is_seen else None))
        return results

    def _placed(self, objects: Predictions) -> Objects:
        if self.mosaic:
            return self.mosaic.objects(objects.by_image)
        found = objects.by_image[self.image]
        return Objects(centres_of(found), np.asarray(found.class_id, np.int64))

    def _mosaic_of(self, images: Mapping[str, Path]) -> Mosaic:
        placed = placed_grounds(images)
        if not placed:
            first = next(iter(images.values()))
            # This names the cause, such as a world file without its coordinate system.
            georeference_of(first, "use an orthomosaic, or draw the areas on it in Detect")
            raise NadirError(f"{first.name} is empty or damaged, so no area can be counted in it.")
        if others := [name for name in images if name not in placed]:
            self.notes.append(f"Without map coordinates, so in no area: {_some(others)}.")
        return Mosaic(placed)


def placed_grounds(images: Mapping[str, Path]) -> dict[str, Ground]:
    """Return the grounds of the images that have map coordinates and can be read."""
    grounds = {}
    for name, path in images.items():
        try:
            ground = ground_of(path)
            if ground.place and not ground.footprint.is_empty:
                grounds[name] = ground
        except (NadirError, OSError):
            # Detection names the file as skipped.
            continue
    return grounds


def coverage_in_pixels(area: Area, ground: Ground) -> Coverage:
    share = area.outline.intersection(ground.footprint).area / area.outline.area
    outline = ground.on_earth(area.outline) if ground.place else area.outline
    return Coverage(area.name, outline, share, ground.hectares(area.outline))


def _coverage_on_earth(area: Area, mosaic: Mosaic) -> Coverage:
    whole = hectares(area.outline)
    seen = hectares(beside(area.outline, mosaic.longitude).intersection(mosaic.footprint))
    share = seen / max(whole, seen) if seen > SLIVER else 0.0
    return Coverage(area.name, area.outline, share, max(whole, seen))


def _image_called(file_name: str, images: Mapping[str, Path]) -> str:
    names = [name for name, path in images.items() if path.name == file_name]
    if len(names) != 1:
        raise NadirError(f"The areas were drawn on {file_name}; give that image as the source.")
    return names[0]


def _coverage_notes(coverages: list[Coverage]) -> list[str]:
    unseen = [each.name for each in coverages if not each.share_seen]
    partly = [
        f"{each.name} ({each.share_seen:.0%})"
        for each in coverages
        if 0 < each.share_seen < WHOLLY_SEEN
    ]
    facts = {
        "On no image, so not counted": unseen,
        "Only partly on the images, so the count and density are of that part": partly,
    }
    return [f"{fact}: {_some(names)}." for fact, names in facts.items() if names]


def _some(names: list[str]) -> str:
    rest = f" and {counted(len(names) - NAMED, 'other')}" if names[NAMED:] else ""
    return ", ".join(names[:NAMED]) + rest
