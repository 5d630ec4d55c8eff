"""How far a heatmap can be trusted: where its heat lies, and what deleting it does."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from backends.common.box_ops import Array
from backends.common.outlines import has_corners
from backends.common.xywhr import corners_to_xywhr, xywhr_to_corners
from backends.detector import GREY
from studio.common.progress import Progress, quietly, tracked
from studio.explain.candidates import as_rows, scores_for
from studio.explain.canvas import (
    SCORE,
    Heat,
    Heatmap,
    Rows,
    outline_in,
    resampled,
    to_image,
    to_window,
)
from studio.explain.sources import picture_for
from studio.inference.predict import detector_of
from studio.inference.tiling import SCORING_THRESHOLD
from studio.media.picture import Picture
from studio.workspace.models import Model

Mask = NDArray[np.bool_]

BESIDE = 8
"""Heat this near a box, in the network's pixels, counts as beside it: one cell at stride 8."""
HOTTEST = 0.25
"""The number of hottest pixels, as a share of those that the objects' boxes cover."""
LEAST_SCORE = 0.02
"""The fall of a fainter score says nothing."""


@dataclass(frozen=True)
class Trust:
    """Shares from 0 to 1. A fall is of the objects' summed score, and None where that is faint."""

    heat_on_objects: float
    hottest_on_objects: float
    area_of_objects: float
    """What the two shares above would be by chance."""
    fall_without_hottest: float | None
    fall_without_random: float | None

    @property
    def sentence(self) -> str:
        area = f"{self.area_of_objects:.0%}" if self.area_of_objects >= 0.01 else "under 1%"
        place = (
            f"{self.heat_on_objects:.0%} of the heat is on or beside the explained boxes, "
            f"which take {area} of the map."
        )
        if self.fall_without_hottest is None or self.fall_without_random is None:
            return f"{place} The score is too faint to test by deleting pixels."
        return (
            f"{place} Deleting the hottest pixels {_effect(self.fall_without_hottest)}; "
            f"deleting as many at random {_effect(self.fall_without_random)}."
        )


def _effect(fall: float) -> str:
    if abs(fall) < 0.005:
        return "leaves the score as it is"
    return f"{'lowers' if fall > 0 else 'raises'} the score by {abs(fall):.0%}"


def measure_trust(
    model: Model, path: Path, heatmap: Heatmap, progress: Progress = quietly
) -> Trust | None:
    """Test a map against the model. An empty map, or one of no objects, gives None."""
    heat = heatmap.heat
    objects = _covered(heatmap, margin=0)
    if not (heat.any() and objects.any()):
        return None
    near = _covered(heatmap, BESIDE)
    hottest = _hottest(heat, max(1, round(HOTTEST * objects.sum())))
    # The same patches elsewhere, since scattered single pixels would be a milder change.
    shift = np.random.default_rng(0).uniform(0.25, 0.75, 2) * heat.shape
    elsewhere = np.roll(hottest, shift.astype(int), (0, 1))
    falls = _falls(model, picture_for(model, path), heatmap, [hottest, elsewhere], progress)
    on_objects = float(heat[near].sum() / heat.sum())
    return Trust(on_objects, float(near[hottest].mean()), float(near.mean()), *falls)


def _covered(heatmap: Heatmap, margin: float) -> Mask:
    """Mark the map's pixels that lie in an explained box, widened by the network's pixels."""
    mask = np.zeros(heatmap.heat.shape, dtype=bool)
    for window, rows in heatmap.targets.items():
        outlines = outline_in(to_window(rows, heatmap.window))
        _fill(mask, outlines, margin * heatmap.window.zoom[0] / window.zoom[0])
    return mask


def _fill(mask: Mask, outlines: Array, margin: float) -> None:
    if has_corners(outlines):
        widened = corners_to_xywhr(outlines) + np.array([0, 0, 2, 2, 0]) * margin
        for corners in xywhr_to_corners(widened):
            cv2.fillConvexPoly(mask.view(np.uint8), np.floor(corners).astype(np.int32), [1])
        return
    for left, top, right, bottom in (outlines + np.array([-1, -1, 1, 1]) * margin).clip(0):
        mask[int(top) : int(np.ceil(bottom)), int(left) : int(np.ceil(right))] = True


def _hottest(heat: Heat, count: int) -> Mask:
    """Mark that many of the hottest pixels, or all that have any heat if those are fewer."""
    least = np.partition(heat.ravel(), -count)[-count]
    return np.asarray((heat >= least) & (heat > 0))


def _falls(
    model: Model, picture: Picture, heatmap: Heatmap, masks: list[Mask], progress: Progress
) -> list[float | None]:
    """Detect again with each mask greyed out, and return how much of the score is lost."""
    detector = detector_of(model)
    totals = np.zeros(1 + len(masks))
    windows = [(window, rows) for window, rows in heatmap.targets.items() if len(rows)]
    for window, rows in tracked(windows, f"Testing the map of {model.name}", progress):
        pixels = picture.read(window)
        erased = (
            resampled(mask.view(np.uint8), heatmap.window, window)[..., None] for mask in masks
        )
        tiles = [pixels, *(np.where(mask, np.uint8(GREY), pixels) for mask in erased)]
        found = detector.detect(tiles, max(SCORING_THRESHOLD, min(rows[:, SCORE]) / 20))
        totals += [_total(rows, to_image(as_rows(each), window)) for each in found]
    if totals[0] < LEAST_SCORE:
        return [None] * len(masks)
    return [float(1 - total / totals[0]) for total in totals[1:]]


def _total(targets: Rows, found: Rows) -> float:
    return float(scores_for(targets, found).sum())
