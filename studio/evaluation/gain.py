"""How much one set of seeds gains over another, given the doubt from clips and from seeds."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, stdtr, stdtrit

from studio.evaluation.clips import ALPHA, MIN_CLIPS, Clips
from studio.evaluation.columns import Floats
from studio.evaluation.metrics import class_mean, named, weights_of
from studio.evaluation.resampling import leave_one_out, swapped_gaps
from studio.evaluation.result import EvalResult


class Interval(NamedTuple):
    """B minus A in points, with its 95% interval."""

    value: float
    low: float
    high: float


class Doubt(NamedTuple):
    """One source's share in a gain's variance, with the degrees of freedom of that estimate."""

    variance: float
    freedom: float

    def at_upper_quartile(self) -> "Doubt":
        """Raise the estimate to what the true variance exceeds one time in four."""
        return Doubt(self.variance * self.freedom / chdtri(self.freedom, 0.75), self.freedom)


class Gain(NamedTuple):
    interval: Interval
    p_value: float
    """Two-sided. With several seeds it is a little more cautious than the interval."""


@dataclass(frozen=True)
class Seeds:
    """The scores of runs that differ only in their seed, in points, by metric."""

    by_seed: dict[str, Floats]
    without_clip: dict[str, Floats]
    """The mean over the seeds, with each clip left out in turn."""

    @classmethod
    def of(cls, runs: Sequence[EvalResult], clips: Clips) -> "Seeds":
        weights = weights_of(runs[0].matches)
        scores = np.array([class_mean(run.ap_per_class_iou, weights) for run in runs])
        without = np.mean([leave_one_out(run.matches, clips.group) for run in runs], axis=0)
        return cls(named(100 * scores), named(100 * without))


def gains(a: Seeds, b: Seeds, clips: Clips) -> dict[str, Gain]:
    """Estimate B's gain in each metric, by a leave-one-clip-out jackknife and the seeds' spread."""
    found = {}
    for name in a.by_seed:
        without = b.without_clip[name] - a.without_clip[name]
        jackknife = (len(without) - 1) * without.var() if len(without) > 1 else np.inf
        from_clips = Doubt(jackknife, max(clips.effective - 1, 0.1))
        from_seeds = [
            Doubt(scores.var(ddof=1) / len(scores), len(scores) - 1)
            for scores in (a.by_seed[name], b.by_seed[name])
            if len(scores) > 1
        ]
        value = b.by_seed[name].mean() - a.by_seed[name].mean()
        found[name] = welch(value, from_clips, from_seeds)
    return found


def welch(value: float, from_clips: Doubt, from_seeds: Sequence[Doubt]) -> Gain:
    """Test a gain whose variance is the sum of several estimates."""
    total = sum(doubt.variance for doubt in (from_clips, *from_seeds))
    if total == 0:
        reach = 0.0
        p_value = float(value == 0)
    elif total == np.inf:
        reach = np.inf
        p_value = 1.0
    else:
        freedom = _satterthwaite([from_clips, *from_seeds])
        reach = stdtrit(freedom, 1 - ALPHA / 2) * np.sqrt(total)
        # Two or three seeds often agree by luck, which would also pass for many degrees of freedom.
        larger = [doubt.at_upper_quartile() for doubt in from_seeds]
        cautious = min(freedom, _satterthwaite([from_clips, *larger]))
        p_value = float(2 * stdtr(cautious, -abs(value) / np.sqrt(total)))
    ends = np.clip([value, value - reach, value + reach], -100, 100).round(4)
    return Gain(Interval(*ends.tolist()), p_value)


def _satterthwaite(doubts: Sequence[Doubt]) -> float:
    """Approximate the degrees of freedom of a sum of variances."""
    variances, freedoms = np.array(doubts).T
    return float(1 / ((variances / variances.sum()) ** 2 / freedoms).sum())


def permutation_p(a: Sequence[EvalResult], b: Sequence[EvalResult], clips: Clips) -> float:
    """Find how often swapping A's and B's detections clip by clip gives as large a gap in AP.

    Seeds are paired in order, and every pair is swapped in the same clips.
    """
    weights = weights_of(a[0].matches)
    pairs = islice(zip(cycle(a), cycle(b)), max(len(a), len(b)))
    each = [swapped_gaps(old.matches, new.matches, clips.group, weights) for old, new in pairs]
    gaps = np.abs(np.mean(each, axis=0))
    return float(np.mean(gaps >= gaps[0] - 1e-7))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values so that the chance of any false finding among them is at most their level."""
    order = np.argsort(p_values, kind="stable")
    stepped = np.array(p_values)[order] * np.arange(len(order), 0, -1)
    adjusted = np.maximum.accumulate(stepped).clip(max=1)
    return list(adjusted[np.argsort(order)].tolist())


def outcome_of(gain: float, p_values: Sequence[float | None], clips: Clips) -> str:
    """Call a gain real only if every test of it agrees."""
    if clips.count < MIN_CLIPS:
        return "too few clips"
    if any(p is None or p > ALPHA for p in p_values):
        return "cannot tell"
    return "better" if gain > 0 else "worse"
