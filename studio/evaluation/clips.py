"""The units of evidence: clips, since frames of one clip are alike."""

import re
from dataclasses import dataclass

import numpy as np

from studio.datasets.dataset import Sample
from studio.evaluation.columns import Ints
from studio.evaluation.matching import Matches

ALPHA = 0.05
MIN_CLIPS = 6
MAX_GROUPS = 200
HIT_UAV_NAME = re.compile(r"([01])_(\d{2,3})_([1-9]0)_[01]_\d{5}(?!\d)")
"""Its groups are night, altitude and camera angle."""


def clip_of(sample: Sample) -> str:
    """Name an image's clip. In HIT-UAV, that is a time of day, an altitude and a camera angle.

    `Sample.clip` leaves those frames apart, since stored training plans name them one by one.
    """
    flight = None if sample.group else HIT_UAV_NAME.match(sample.path.name)
    return "_".join(flight.groups()) if flight else sample.clip


@dataclass(frozen=True)
class Clips:
    count: int
    group: Ints
    """Each image's clip. Very many clips are pooled at random, which bounds the work."""
    effective: float
    """How many clips of equal size these are worth."""

    @classmethod
    def of(cls, matches: Matches) -> "Clips":
        clips = list(map(clip_of, matches.truth.samples))
        names, group = np.unique(clips, return_inverse=True)
        if len(names) > MAX_GROUPS:
            group = (np.random.default_rng(0).permutation(len(names)) % MAX_GROUPS)[group]
        sizes = np.bincount(group[matches.truth.image[matches.counted]]).astype(float)
        return cls(len(names), group, float(sizes.sum() ** 2 / (sizes**2).sum()))
