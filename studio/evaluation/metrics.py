"""Average precision and recall from matches. Everything here is a fraction, not a percentage."""

from typing import NamedTuple

import numpy as np

from studio.evaluation.columns import Flags, Floats, Ints
from studio.evaluation.kernels import HIT, IGNORED, Codes
from studio.evaluation.matching import Matches
from studio.evaluation.protocols import Protocol

SIZE_RANGES = {"small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, np.inf)}
RECALL_CAPS = (1, 10, 100, 500)


def envelope(outcomes: Codes, false_before: Ints | None = None) -> Floats:
    """Return the best precision at or after each hit, from outcomes by falling score.

    `false_before` counts, for each outcome, the earlier false detections that are not among them.
    """
    hits = (outcomes == HIT).nonzero()[0]
    judged = (outcomes != IGNORED).cumsum(dtype=np.int32)[hits]
    if false_before is not None:
        judged = judged + false_before[hits]
    return np.maximum.accumulate((np.arange(1, len(hits) + 1) / judged)[::-1])[::-1]


def average_precision(outcomes: Codes, positives: int, protocol: Protocol) -> float:
    if not positives:
        return np.nan
    return _area(envelope(outcomes), _sampled_hits(positives, protocol))


def _sampled_hits(positives: int, protocol: Protocol) -> Ints:
    """Return the hits, counted from 0, whose precisions are averaged if there are that many."""
    if protocol.recall_levels is None:
        return np.arange(positives)
    return (np.arange(1, positives + 1) / positives).searchsorted(protocol.recall_levels)


def _area(precision: Floats, sampled: Ints) -> float:
    return float(precision[sampled[: sampled.searchsorted(len(precision))]].sum() / len(sampled))


def weights_of(matches: Matches, among: Flags | np.bool_ = np.True_) -> Floats:
    """Give each class's share in the mean. Those that are not `among` some have none."""
    truth = matches.truth
    classes = len(truth.classes)
    weights = (matches.positives > 0).astype(np.int64)
    if matches.protocol.weights_classes:
        cells = np.unique((truth.image * classes + truth.labels.class_id)[matches.counted])
        weights = np.bincount(cells % classes, minlength=classes)
    weights = weights * among
    return np.asarray(weights / max(weights.sum(), 1))


def class_mean(values: Floats, weights: Floats) -> Floats:
    """Over the first axis. Classes without objects weigh nothing; with none at all it is NaN."""
    return weights @ np.nan_to_num(values) if weights.any() else np.full(values.shape[1:], np.nan)


def ap_per_class_iou(matches: Matches) -> Floats:
    """AP as (classes, thresholds)."""
    ranking = matches.ranking
    table = np.full((len(matches.positives), len(matches.protocol.thresholds)), np.nan)
    starts = np.cumsum([0, *map(len, ranking.contender_places)])
    is_always_false = ~(matches.excused | ranking.is_contender)
    for i in np.flatnonzero(matches.positives):
        is_false = is_always_false[ranking.by_class[i]]
        false_before = is_false.cumsum(dtype=np.int32)[ranking.contender_places[i]]
        sampled = _sampled_hits(matches.positives[i], matches.protocol)
        for t, outcomes in enumerate(matches.contender_outcome[:, starts[i] : starts[i + 1]]):
            table[i, t] = _area(envelope(outcomes, false_before), sampled)
    return table


def named(by_threshold: Floats) -> dict[str, Floats]:
    """AP, AP50 and AP75, from AP with the thresholds on its last axis."""
    strict = {"AP75": by_threshold[..., 5]} if by_threshold.shape[-1] > 1 else {}
    return {"AP": by_threshold.mean(-1), "AP50": by_threshold[..., 0], **strict}


def ap_by_size(matches: Matches) -> dict[str, float]:
    """AP in COCO's size ranges, under any protocol's own rules."""
    metrics = {}
    for name, limits in SIZE_RANGES.items():
        sized = matches.within(*limits)
        weights = weights_of(sized)
        metrics[f"AP_{name}"] = float(class_mean(ap_per_class_iou(sized), weights).mean())
    return metrics


def headline(matches: Matches, table: Floats) -> dict[str, float]:
    """The numbers that the protocol's own tool prints, given the `ap_per_class_iou`."""
    protocol = matches.protocol
    weights = weights_of(matches)
    metrics = {name: float(value) for name, value in named(class_mean(table, weights)).items()}
    if protocol.size_ranges:
        metrics |= ap_by_size(matches)
    if protocol.cap:
        metrics |= _recalls(matches, weights)
    return metrics


def _recalls(matches: Matches, weights: Floats) -> dict[str, float]:
    rows = matches.ranking.contenders
    hits = (matches.contender_outcome == HIT).sum(0, dtype=np.int8)
    of_class = weights / matches.positives.clip(1) / len(matches.protocol.thresholds)
    worth = hits * of_class[matches.boxes.class_id[rows]]
    rank = matches.rank[rows]
    return {f"AR{cap}": float(worth[rank < cap].sum()) for cap in RECALL_CAPS}


class Sweep(NamedTuple):
    """Precision and recall at IoU 0.5 as (classes, thresholds), for classes that have objects."""

    thresholds: Floats
    classes: Ints
    precision: Floats
    recall: Floats

    @property
    def f1(self) -> Floats:
        """The plain class mean, whose peak is where the papers quote precision and recall."""
        both = 2 * self.precision * self.recall / (self.precision + self.recall).clip(1e-12)
        return np.asarray(both.mean(0))

    @property
    def best_threshold(self) -> float:
        return float(self.thresholds[self.f1.argmax()])


def sweep(matches: Matches, thresholds: Floats | None = None) -> Sweep:
    """By default over the scores of the hits, since only there can F1 rise."""
    outcome = matches.outcome[0]
    if thresholds is None:
        of_hits = matches.boxes.score[outcome == HIT]
        scores = np.unique(of_hits) if len(of_hits) else np.array([0.25])
        thresholds = scores[:: len(scores) // 2000 + 1]
    classes = np.flatnonzero(matches.positives)
    hits = np.empty((len(classes), len(thresholds)))
    judged = np.empty_like(hits)
    for row, i in enumerate(classes):
        rows = matches.by_class[i]
        reached = len(rows) - matches.ranking.scores[i].searchsorted(thresholds)
        outcomes = outcome[rows[: reached.max()]]
        hits[row] = np.flatnonzero(outcomes == HIT).searchsorted(reached)
        judged[row] = reached - np.flatnonzero(outcomes == IGNORED).searchsorted(reached)
    return Sweep(
        thresholds, classes, hits / judged.clip(1), hits / matches.positives[classes, None]
    )
