"""Match runs with the labels of some images."""

from collections import Counter

import numpy as np

from studio.datasets.dataset import Dataset, Sample
from studio.datasets.predictions import Predictions
from studio.evaluation.columns import Boxes, GroundTruth
from studio.evaluation.geometry import choose_geometry
from studio.evaluation.matching import match
from studio.evaluation.pairing import Rule, describe, pair_classes
from studio.evaluation.protocols import Protocol
from studio.evaluation.result import EvalResult
from studio.evaluation.suppression import survivors

MERGED_IOU = 0.5


def assess(
    dataset: Dataset,
    samples: list[Sample],
    models: list[Predictions],
    protocol: Protocol,
    rules: list[Rule],
    threshold: float | None = None,
    geometry: str | None = None,
) -> list[EvalResult]:
    """Match each model with the labels of the given images, all in one geometry."""
    pairing = pair_classes(dataset, models, rules)
    geometry = choose_geometry(geometry, dataset, models).name
    truth = GroundTruth.of(samples, pairing.classes, pairing.label_ids)
    names = _distinct([model.name for model in models])
    results = []
    for name, model, ids in zip(names, models, pairing.model_ids, strict=True):
        boxes = _merged(Boxes.of_run(model, samples).renumbered(ids), ids)
        matches = match(truth, boxes, protocol, geometry)
        pairs = describe(pairing, dataset, model, ids)
        results.append(EvalResult(name, model, matches, ids, pairs, threshold))
    return results


def _distinct(names: list[str]) -> list[str]:
    """Mark a name that occurs twice with its side, or among more runs with its place."""
    uses = Counter(names)
    marks = "AB" if len(names) == 2 else range(1, len(names) + 1)
    return [
        f"{name} ({mark})" if uses[name] > 1 else name
        for name, mark in zip(names, marks, strict=True)
    ]


def _merged(boxes: Boxes, ids: list[int]) -> Boxes:
    """Suppress again in classes that several were mapped onto, as each reports the same object."""
    shared = [i for i, uses in Counter(ids).items() if i >= 0 and uses > 1]
    if not shared:
        return boxes
    is_shared = np.isin(boxes.class_id, shared)
    keep = ~is_shared
    keep[is_shared] = survivors(boxes[is_shared], boxes.class_id[is_shared], MERGED_IOU)
    return boxes[keep]
