"""Is B better than A? The unit of evidence is the clip, since frames of a clip are alike."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from studio.common.words import counted
from studio.datasets.dataset import Sample
from studio.evaluation.columns import Ints
from studio.evaluation.metrics import class_mean, class_weights, named
from studio.evaluation.resampling import leave_one_out, permutation_p
from studio.evaluation.result import EvalResult

MIN_CLIPS, MAX_GROUPS, ALPHA = 6, 200, 0.05


class Interval(NamedTuple):
    """B minus A in points, with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Verdict:
    outcome: str
    """`better`, `worse`, `cannot tell` or `too few clips`."""
    delta: dict[str, Interval]
    p_value: float | None
    clips: int
    effective_clips: float
    sentence: str


def judge(a: EvalResult, b: EvalResult) -> Verdict:
    samples = a.matches.truth.samples
    clips, group = len({sample.clip for sample in samples}), _groups(samples)
    sizes = np.bincount(group, a.matches.gt_counts.sum(1))
    effective = float(sizes.sum() ** 2 / (sizes**2).sum())
    delta = intervals(a, b, group, effective)
    outcome, p_value = "too few clips", None
    if clips >= MIN_CLIPS:
        weights = class_weights(a.matches.gt_counts, a.matches.protocol)
        p_value = permutation_p(a.matches, b.matches, group, weights)
        outcome = "cannot tell"
        if p_value <= ALPHA and (delta["AP"].low > 0 or delta["AP"].high < 0):
            outcome = "better" if delta["AP"].value > 0 else "worse"
    sentence = _sentence(outcome, a, b, delta["AP"], clips)
    return Verdict(outcome, delta, p_value, clips, effective, sentence)


def _groups(samples: list[Sample]) -> Ints:
    """Each image's clip. Very many clips are pooled at random, which bounds the work."""
    names, clip = np.unique([sample.clip for sample in samples], return_inverse=True)
    if len(names) <= MAX_GROUPS:
        return clip
    return (np.random.default_rng(0).permutation(len(names)) % MAX_GROUPS)[clip]


def intervals(a: EvalResult, b: EvalResult, group: Ints, effective: float) -> dict[str, Interval]:
    """By a leave-one-clip-out jackknife, with Student's t on the effective number of clips."""
    weights = class_weights(a.matches.gt_counts, a.matches.protocol)
    values = named(100 * class_mean(b.ap_per_class_iou - a.ap_per_class_iou, weights))
    without = named(100 * (leave_one_out(b.matches, group) - leave_one_out(a.matches, group)))
    groups, t = group.max() + 1, stdtrit(max(effective - 1, 0.1), 1 - ALPHA / 2)
    found = {}
    for name, value in values.items():
        reach = t * np.sqrt((groups - 1) * without[name].var()) if groups > 1 else np.inf
        ends = np.clip([value, value - reach, value + reach], -100, 100).round(4)
        found[name] = Interval(*ends.tolist())
    return found


def _sentence(outcome: str, a: EvalResult, b: EvalResult, gap: Interval, clips: int) -> str:
    matches = a.matches
    scope = (
        f"{matches.protocol.title} protocol, {counted(len(matches.truth.samples), 'image')} "
        f"from {counted(clips, 'clip')}"
    )
    measured = f"{gap.value:+z.1f} points of AP"
    likely = f"95% interval {gap.low:+z.1f} to {gap.high:+z.1f}"
    if outcome == "too few clips":
        return (
            f"Too few clips to tell whether {b.name} is better than {a.name}: it scores "
            f"{measured} ({scope}), but a verdict needs {MIN_CLIPS} clips."
        )
    if outcome == "cannot tell":
        return (
            f"Cannot tell whether {b.name} is better than {a.name}: it scores {measured}, "
            f"which the choice of images could explain ({likely}; {scope})."
        )
    return f"{b.name} is {outcome} than {a.name}: it scores {measured} ({likely}; {scope})."
