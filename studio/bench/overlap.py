"""How well the overlap of labelled boxes agrees with the occlusion that a dataset states."""

import numpy as np

from studio.bench.race import Row, Setup
from studio.datasets.labels import Role
from studio.evaluation.columns import Floats, GroundTruth, Ints
from studio.evaluation.shapes import Shapes, most_covered
from studio.evaluation.slices import OVERLAP_LIMITS
from studio.workspace.datasets import open_dataset

FITTED_LIMITS = (0.1, 0.95)
"""Of a grid of limits, those with the highest kappa on VisDrone's training images."""


def overlap(setup: Setup) -> list[Row]:
    dataset = open_dataset(setup.dataset)
    truth = GroundTruth.of(dataset.samples, dataset.classes, list(range(len(dataset.classes))))
    labels = truth.labels
    is_object = labels.role == Role.OBJECT
    covered = most_covered(Shapes.upright(labels.xyxy, labels.class_id, truth.image), is_object)
    known = is_object & np.isin(labels.occlusion, range(3))
    return [
        _agreement(covered[known], labels.occlusion[known], limits)
        for limits in (OVERLAP_LIMITS, FITTED_LIMITS)
    ]


def _agreement(covered: Floats, stated: Ints, limits: tuple[float, float]) -> Row:
    level = np.digitize(covered, limits, right=True)
    counts = np.bincount(3 * stated + level, minlength=9).reshape(3, 3)
    shares = counts / max(counts.sum(), 1)
    by_chance = shares.sum(0) @ shares.sum(1)
    return {
        "limits": "{:.0%} and {:.0%}".format(*limits),
        "objects": int(counts.sum()),
        "agree %": float(100 * shares.trace()),
        "kappa": float((shares.trace() - by_chance) / max(1 - by_chance, 1e-12)),
        "called heavy": int(counts[:, 2].sum()),
        "of those, heavy": int(counts[2, 2]),
    }
