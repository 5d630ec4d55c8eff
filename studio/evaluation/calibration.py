"""Whether a run's confidence is the chance that its box is right."""

from typing import Any

import numpy as np

from studio.evaluation.kernels import HIT, IGNORED
from studio.evaluation.result import EvalResult, percent

EDGES = np.arange(1, 11) / 10
"""Boxes under the first are left out: there are so many that they would hide any error."""


def calibration(model: EvalResult) -> dict[str, Any]:
    """Give the reliability `bins` at IoU 0.5, and the expected calibration error in points.

    `ECE` is None without boxes, and for scores that are not between 0 and 1.
    """
    outcome = model.matches.outcome[0]
    score = model.matches.boxes.score
    judged = (outcome != IGNORED) & (score >= EDGES[0])
    if not judged.any() or score.min() < 0 or score.max() > 1:
        return {"ECE": None, "bins": []}
    # In single precision, 0.7 is a little under 0.7.
    place = np.digitize(score[judged].astype(float).round(6), EDGES[1:-1])
    boxes = np.bincount(place)
    confidence = np.bincount(place, score[judged])
    hits = np.bincount(place, outcome[judged] == HIT)
    bins = [
        {
            "low": float(EDGES[i]),
            "high": float(EDGES[i + 1]),
            "boxes": int(boxes[i]),
            "confidence": round(float(confidence[i] / boxes[i]), 4),
            "precision": percent(hits[i] / boxes[i]),
        }
        for i in np.flatnonzero(boxes)
    ]
    return {"ECE": percent(np.abs(hits - confidence).sum() / boxes.sum()), "bins": bins}
