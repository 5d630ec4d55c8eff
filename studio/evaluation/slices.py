"""The groups that objects and images are sorted into."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from backends.common.box_ops import xyxy_area, xyxy_coverage
from backends.common.errors import NadirError
from studio.datasets.dataset import Sample
from studio.datasets.file_facts import Stamp
from studio.datasets.labels import UNKNOWN, Labels, Role
from studio.evaluation.columns import Flags, Floats, GroundTruth, Ints
from studio.media.images import brightness

SCALES = ["under 8 px", "8-16 px", "16-32 px", "32-96 px", "96 px and over"]
SCALE_LIMITS = [8, 16, 32, 96]
OCCLUSIONS = ["none", "partial", "heavy"]
DARK_BELOW = 75
"""Of `brightness`. In VisDrone's training images night is under 60, and daylight over 80."""
CROWDED_FROM = 75
"""Objects in the image."""


def scale_of(xyxy: Floats) -> NDArray[np.str_]:
    """By the square root of the area, in the image's own pixels."""
    return np.array(SCALES)[np.digitize(np.sqrt(xyxy_area(xyxy)).round(6), SCALE_LIMITS)]


def occlusion_of(truth: GroundTruth) -> tuple[NDArray[np.str_], Flags]:
    """Each label's occlusion, and whether it had to be estimated."""
    level, unknown = truth.labels.occlusion.copy(), truth.labels.occlusion == UNKNOWN
    for image in np.unique(truth.image[unknown]):
        own = slice(truth.starts[image], truth.starts[image + 1])
        level[own] = np.where(unknown[own], _estimate(truth.labels[own]), level[own])
    return np.array(OCCLUSIONS)[level], unknown


def _estimate(labels: Labels) -> Ints:
    """From the largest share of each box that one other object's box covers."""
    covered, xyxy = np.zeros(len(labels)), labels.xyxy
    others = np.flatnonzero(np.isin(labels.role, (Role.OBJECT, Role.DIFFICULT)))
    for start in range(0, len(others), 256):
        rows = others[start : start + 256]
        shared = xyxy_coverage(xyxy, xyxy[rows, None])
        shared[np.arange(len(rows)), rows] = 0
        covered = np.maximum(covered, shared.max(0))
    return np.digitize(covered, [0.1, 0.5], right=True)


def scenes_of(grey: Floats, gt_counts: Ints) -> dict[str, Flags]:
    """Find the images of each kind of scene. One that cannot be read is neither bright nor dark."""
    return {"bright": grey >= DARK_BELOW, "dark": grey < DARK_BELOW, **densities_of(gt_counts)}


def densities_of(gt_counts: Ints) -> dict[str, Flags]:
    crowded = gt_counts.sum(1) >= CROWDED_FROM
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
