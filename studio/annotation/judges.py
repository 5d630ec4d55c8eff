"""Choosing the models that can judge a dataset's labels, and putting their boxes in its classes."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from backends.common.errors import NadirError
from studio.annotation.evidence import SAME_OBJECT, Array, Boxes, Shapes, pairs_of
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.finished import centred_in
from studio.datasets.labels import UNKNOWN
from studio.datasets.predictions import Predictions
from studio.evaluation.pairing import Pairing, pair_classes, parse_rules, rule_problem

THRESHOLD = 0.25
"""Confidences are stretched so that every model's own threshold lies here."""
LEAST_HITS = 3


class Judge(NamedTuple):
    predictions: Predictions
    class_ids: Array
    """For each of its own classes, the dataset's, or -1."""

    def trained_on(self) -> set[str]:
        """Give the content hashes of the images that it learned from, whole or in part."""
        card = self.predictions.card
        return {mark.partition("@")[0] for mark in card.trained_on} if card else set()


def shares_a_class(dataset: Dataset, model: Predictions, mapping: str) -> bool:
    try:
        return max(_pairing(dataset, [model], mapping).model_ids[0], default=UNKNOWN) >= 0
    except NadirError:
        return False


def judges_of(
    dataset: Dataset, samples: list[Sample], models: list[Predictions], mapping: str
) -> tuple[list[Judge], list[int]]:
    """Pair the models' classes with the dataset's: by name, or if none can be, by the labels.

    Also gives, for each class of the dataset, the first of those that the mapping makes one.
    """
    named = [model for model in models if shares_a_class(dataset, model, mapping)]
    pairing = _pairing(dataset, named, mapping)
    first = np.array([*map(pairing.label_ids.index, range(len(pairing.classes))), UNKNOWN])
    class_ids = first[pairing.label_ids]
    judges = [Judge(m, first[ids]) for m, ids in zip(named, pairing.model_ids, strict=True)]
    if not judges:
        by_labels = np.append(class_ids, UNKNOWN)
        judges = [Judge(m, by_labels[_classes_by_labels(m, samples)]) for m in models]
        judges = [judge for judge in judges if (judge.class_ids >= 0).any()]
    return _competent(judges, samples), class_ids.tolist()


def _pairing(dataset: Dataset, models: Sequence[Predictions], mapping: str) -> Pairing:
    rules = [rule for rule in parse_rules(mapping) if not rule_problem(rule, dataset, models)]
    return pair_classes(dataset, models, rules)


def _competent(judges: list[Judge], samples: list[Sample]) -> list[Judge]:
    """Leave out a model that finds under half as many labels as another, and would outvote it."""
    if len(judges) < 2:
        return judges
    found = [_hits(judge, samples)[0].total() for judge in judges]
    return [judge for judge, own in zip(judges, found, strict=True) if 2 * own >= max(found)]


def _classes_by_labels(model: Predictions, samples: list[Sample]) -> Array:
    """Take a model's class for the one of the dataset that most of its boxes lie on, if any."""
    hits, totals = _hits(Judge(model, np.arange(len(model.classes))), samples)
    class_ids = np.full(len(model.classes), UNKNOWN)
    for (theirs, ours), count in hits.items():
        if count >= LEAST_HITS and count > totals[theirs] / 2:
            class_ids[theirs] = ours
    return class_ids


def _hits(judge: Judge, samples: list[Sample]) -> tuple[Counter[tuple[int, int]], Counter[int]]:
    """Count confident boxes: on a label by their class and the label's, and in all by class."""
    hits: Counter[tuple[int, int]] = Counter()
    totals: Counter[int] = Counter()
    for sample in samples:
        boxes = boxes_of(sample, [judge])
        judged = (boxes.confidence >= THRESHOLD) & is_finished(boxes.shapes.xyxy, sample)
        class_id = boxes.class_id[judged]
        labels = sample.labels.objects
        pairs = pairs_of(boxes.shapes.take(judged), Shapes(labels.xyxy, labels.corners))
        own, labelled, _ = pairs.above(SAME_OBJECT)
        hits.update(zip(class_id[own].tolist(), labels.class_id[labelled].tolist(), strict=True))
        totals.update(class_id.tolist())
    return hits, totals


def boxes_of(sample: Sample, judges: list[Judge]) -> Boxes:
    """Pool the judges' boxes on an image, for the classes that the dataset has."""
    no_numbers = np.zeros(0, dtype=int)
    parts: list[Sequence[Array]] = [
        (np.zeros((0, 4)), np.zeros((0, 8)), np.zeros(0), no_numbers, no_numbers)
    ]
    for index, (predictions, class_ids) in enumerate(judges):
        [found] = predictions.columns([sample.name])
        if found is None:
            continue
        count = len(found.score)
        corners = np.full((count, 8), np.nan) if found.corners is None else found.corners
        threshold = predictions.card.threshold if predictions.card else THRESHOLD
        confidence = np.interp(found.score, [0, threshold, 1], [0, THRESHOLD, 1])
        class_id = class_ids[found.class_id]
        columns = (found.xyxy, corners.reshape(-1, 8), confidence, class_id, np.full(count, index))
        parts.append([column[class_id >= 0] for column in columns])
    xyxy, corners, *others = (np.concatenate(column) for column in zip(*parts, strict=True))
    return Boxes(Shapes(xyxy, corners), *others)


def is_finished(xyxy: Array, sample: Sample) -> Array:
    """Tell which boxes lie where every object is meant to have a label."""
    return np.ones(len(xyxy), dtype=bool) if sample.done else centred_in(xyxy, sample.finished)
