"""The row of figures under a verdict: B's difference from A, or a single run's scores."""

from typing import NamedTuple

from studio.evaluation.gain import Interval
from studio.evaluation.study import Study

TITLES = {
    "AP": "AP",
    "AP50": "AP50",
    "AP75": "AP75",
    "AP_small": "AP of small objects",
    "precision": "Precision, class mean",
    "recall": "Recall, class mean",
}


class Tile(NamedTuple):
    name: str
    value: str
    sides: dict[str, str]
    interval: str = ""
    sign: int = 0
    """1 or -1 only where the verdict and this figure's own interval both support it."""


def tiles_of(study: Study) -> list[Tile]:
    scores = {
        side: model.metrics | model.ap_by_size | model.summary
        for side, model in study.sides.items()
    }
    tiles = []
    for metric in TITLES:
        values = {side: own.get(metric) for side, own in scores.items()}
        known = {side: value for side, value in values.items() if value is not None}
        if len(known) == len(scores):
            tiles.append(_tile(study, metric, known))
    return tiles


def _tile(study: Study, metric: str, scores: dict[str, float]) -> Tile:
    name = TITLES[metric]
    if len(scores) == 1:
        return Tile(name, f"{scores['a']:.1f}", {})
    sides = {side: f"{score:.1f}" for side, score in scores.items()}
    tile = Tile(name, f"{scores['b'] - scores['a']:+z.1f}", sides)
    verdict = study.verdict
    if not verdict or metric not in verdict.delta or verdict.outcome == "too few clips":
        return tile
    gain = verdict.delta[metric]
    sign = _sign(gain) if verdict.outcome in ("better", "worse") else 0
    return tile._replace(interval=f"{gain.low:+z.1f} to {gain.high:+z.1f}", sign=sign)


def _sign(gain: Interval) -> int:
    return 1 if gain.low > 0 else -1 if gain.high < 0 else 0
