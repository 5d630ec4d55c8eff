"""The units of evidence: clips, since frames of one clip are alike."""

from dataclasses import dataclass

import numpy as np

from studio.evaluation.columns import Ints
from studio.evaluation.matching import Matches

ALPHA = 0.05
MIN_CLIPS = 6
MAX_GROUPS = 200


@dataclass(frozen=True)
class Clips:
    count: int
    group: Ints
    """Each image's clip. Very many clips are pooled at random, which bounds the work."""
    effective: float
    """How many clips of equal size these are worth."""

    @classmethod
    def of(cls, matches: Matches) -> "Clips":
        clips = [sample.clip for sample in matches.truth.samples]
        names, group = np.unique(clips, return_inverse=True)
        if len(names) > MAX_GROUPS:
            group = (np.random.default_rng(0).permutation(len(names)) % MAX_GROUPS)[group]
        sizes = np.bincount(group[matches.truth.image[matches.counted]]).astype(float)
        return cls(len(names), group, float(sizes.sum() ** 2 / (sizes**2).sum()))
