"""The groups that objects and images are sorted into."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from backends.common.errors import NadirError
from studio.datasets.dataset import Sample
from studio.datasets.file_facts import Stamp
from studio.datasets.labels import UNKNOWN, Role
from studio.evaluation.columns import Flags, Floats, Ints
from studio.evaluation.kernels import HIT, WANTED
from studio.evaluation.matching import Matches
from studio.evaluation.result import EvalResult
from studio.evaluation.shapes import Shapes, most_covered
from studio.media.images import brightness

SIDES = ("a", "b")
SCALES = ["under 8 px", "8-16 px", "16-32 px", "32-96 px", "96 px and over"]
SCALE_LIMITS = [8, 16, 32, 96]
OCCLUSIONS = ["none", "partial", "heavy"]
OVERLAP_LIMITS = (0.1, 0.5)
"""Shares of a box that one other covers, above which its overlap is partial and heavy."""
DARK_BELOW = 75
"""Of `brightness`. In VisDrone's training images night is under 60, and daylight over 80."""
CROWDED_FROM = 75
"""Objects in the image."""


def wanted_of(model: EvalResult) -> Flags:
    """Mark the labels that are objects to be found."""
    return np.asarray(model.matches.gt_status == WANTED)


def found_by(model: EvalResult, thresholds: Floats | None = None) -> Flags:
    """Mark the labels that a run finds at its threshold, or at one for each of its boxes."""
    matches = model.matches
    is_shown = matches.boxes.score >= (model.threshold if thresholds is None else thresholds)
    found = np.zeros(len(matches.gt_status), dtype=bool)
    found[matches.partner[is_shown & (matches.outcome[0] == HIT)]] = True
    return found


def scale_levels(shapes: Shapes) -> Ints:
    """Give each shape's index in `SCALES`, by the square root of its area in pixels."""
    return np.digitize(np.sqrt(shapes.area).round(6), SCALE_LIMITS)


def occlusion_levels(matches: Matches) -> Ints:
    """Give each label's index in `OCCLUSIONS`: its occlusion, or without one its overlap."""
    labels = matches.truth.labels
    is_unknown = labels.occlusion == UNKNOWN
    is_object = np.isin(labels.role, (Role.OBJECT, Role.DIFFICULT))
    if not (is_unknown & is_object).any():
        return labels.occlusion.clip(0)
    covered = most_covered(matches.label_shapes, is_object)
    return np.where(is_unknown, np.digitize(covered, OVERLAP_LIMITS, right=True), labels.occlusion)


def occlusion_title(matches: Matches) -> str:
    """Name what `occlusion_levels` measures. Overlap agrees too poorly to pass for occlusion."""
    is_unknown = matches.truth.labels.occlusion[matches.gt_status == WANTED] == UNKNOWN
    if not is_unknown.any():
        return "occlusion"
    return "overlap" if is_unknown.all() else "occlusion or overlap"


def objects_by_image(matches: Matches) -> Ints:
    truth = matches.truth
    return np.bincount(truth.image[matches.counted], minlength=len(truth.samples))


def scenes_of(matches: Matches) -> dict[str, Flags]:
    """Find the images of each kind of scene. One that cannot be read is neither bright nor dark."""
    grey = grey_levels(matches.truth.samples)
    return {"bright": grey >= DARK_BELOW, "dark": grey < DARK_BELOW, **densities_of(matches)}


def densities_of(matches: Matches) -> dict[str, Flags]:
    crowded = objects_by_image(matches) >= CROWDED_FROM
    return {"sparse": ~crowded, "crowded": crowded}


def grey_levels(samples: Sequence[Sample]) -> Floats:
    """Give each image's `brightness`, or NaN where it cannot be read."""
    return np.array([_grey_level(sample.path, Stamp.of(sample.path)) for sample in samples])


@lru_cache(maxsize=200_000)
def _grey_level(path: Path, version: Stamp) -> float:
    try:
        return brightness(path)
    except (NadirError, OSError):
        return np.nan
