"""Finding the labels that are missing, of the wrong class, loose or spurious.

Models are weak on some classes and sizes, and disagree there with labels that are right. So each
doubt is weighed by how rarely the models disagree in that way with the label's peers: the
dataset's other labels of the same class and size.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from backends.common.box_ops import xyxy_area
from studio.annotation.evidence import (
    SAME_OBJECT,
    TIGHT,
    Array,
    Boxes,
    Objects,
    Shapes,
    confidence_by_class,
    objects_of,
    pairs_of,
)
from studio.datasets.labels import Labels, Role

Peers = tuple[int, int]
"""A class and an octave of size."""
LEAST_CONFIDENCE = 0.35
LOOSE = 0.55
"""A label that overlaps its object by less than this IoU is loose."""
DUPLICATE = 0.85
APART = 0.3
"""An object that overlaps a fitting label by less than this IoU is another object."""
UNSEEN = (0.001, 0.01)
"""The confidences between which a label goes from wholly unseen to seen."""
SPURIOUS_WEIGHT = 0.75
"""Seeing nothing says less than seeing something."""
USUAL_SHARE = 0.04
"""The share of peers with a like doubt that halves its weight."""
PRIOR_PEERS = 10
"""So many peers are imagined to have the usual share, since a few labels say little."""
AS_STRONG = 0.1
"""By how much a like doubt may be weaker."""


@dataclass(frozen=True)
class Doubt:
    image: str
    kind: str
    """`missing`, `class`, `loose`, `spurious` or `duplicate`."""
    weight: float
    """From 0 to 1. It orders the queue, and is no probability."""
    peers: Peers
    class_id: int
    """What the models see."""
    label: int | None = None
    """The row of the label in question."""
    shape: Shapes | None = None
    """The models' box, for a missing or a loose label."""
    model: int = 0


def find_doubts(images: Iterator[tuple[str, Labels, Boxes]], knows: Array) -> list[Doubt]:
    """List the doubts about some images' labels, weightiest first.

    `knows` is (models, classes), and says which classes each model can report.
    """
    doubts: list[Doubt] = []
    labelled: Counter[Peers] = Counter()
    for name, labels, boxes in images:
        peers = _peers(labels.xyxy, labels.class_id)
        labelled.update(peers[row] for row in np.flatnonzero(labels.role == Role.OBJECT))
        doubts += _duplicates(name, labels, peers)
        doubts += _disputed(name, labels, boxes, knows, peers)
    return _one_for_each_label(_weighed(doubts, labelled))


def _peers(xyxy: Array, class_id: Array) -> list[Peers]:
    octaves = (np.log2(xyxy_area(xyxy).clip(1)) // 2).astype(int)
    return list(zip(class_id.tolist(), octaves.tolist(), strict=True))


def _duplicates(image: str, labels: Labels, peers: Sequence[Peers]) -> Iterator[Doubt]:
    shapes = Shapes(labels.xyxy, labels.corners)
    for first, second, iou in zip(*pairs_of(shapes, shapes).above(DUPLICATE), strict=True):
        alike = labels.class_id[first] == labels.class_id[second]
        if first < second and alike and labels.role[first] == labels.role[second] == Role.OBJECT:
            yield Doubt(image, "duplicate", iou, peers[second], peers[second][0], label=second)


def _disputed(
    image: str, labels: Labels, boxes: Boxes, knows: Array, peers: Sequence[Peers]
) -> Iterator[Doubt]:
    pairs = pairs_of(Shapes(labels.xyxy, labels.corners), boxes.shapes)
    near, same, tight = (
        confidence_by_class(len(labels), pairs.above(least), boxes, knows)
        for least in (0, SAME_OBJECT, TIGHT)
    )
    judged = (labels.role == Role.OBJECT) & np.append(knows.any(0), False)[labels.class_id]
    for row in np.flatnonzero(judged).tolist():
        own = labels.class_id[row]
        best = int(same[row].argmax())
        lead = same[row, best] - same[row, own]
        if lead >= LEAST_CONFIDENCE:
            weight = (lead * lead / same[row, best]) ** 2
            yield Doubt(image, "class", weight, peers[row], best, row)
        elif near[row].max() < UNSEEN[1]:
            unseen = np.interp(np.log(max(near[row].max(), UNSEEN[0])), np.log(UNSEEN), (1, 0.3))
            yield Doubt(image, "spurious", SPURIOUS_WEIGHT * unseen, peers[row], own, row)
    objects = objects_of(boxes, labels, knows)
    # An upright box cannot say how an oriented label should lie.
    movable = judged & (np.isnan(labels.corners[:, 0]) | boxes.shapes.oriented.any())
    yield from _unmatched(image, objects, movable, tight.max(1))


def _unmatched(image: str, objects: Objects, movable: Array, fit: Array) -> Iterator[Doubt]:
    """Doubt the objects that no label fits. `fit` is the confidence in each label's own outline."""
    own_peers = _peers(objects.shapes.xyxy, objects.class_id)
    for i in np.flatnonzero((objects.confidence >= LEAST_CONFIDENCE) & (objects.iou < LOOSE)):
        confidence = float(objects.confidence[i])
        row = int(objects.label[i])
        doubt = Doubt(image, "missing", confidence, own_peers[i], int(objects.class_id[i]))
        doubt = replace(doubt, shape=objects.shapes.take(i), model=int(objects.model[i]))
        if row >= 0 and movable[row] and fit[row] < confidence / 2:
            yield replace(doubt, kind="loose", weight=confidence - fit[row], label=row)
        elif objects.iou[i] < APART:
            yield doubt


def _weighed(doubts: list[Doubt], labelled: Counter[Peers]) -> list[Doubt]:
    """Weigh each doubt by the share of its peers that have one like it, and as strong."""
    groups = defaultdict(list)
    for doubt in doubts:
        groups[doubt.kind, doubt.peers].append(doubt)
    weighed = []
    for (kind, peers), group in groups.items():
        weights = np.array([doubt.weight for doubt in group])
        # People repeat a wrong class, so that it is common does not make it right.
        if kind not in ("class", "duplicate"):
            others = len(group) - 1 - np.sort(weights).searchsorted(weights - AS_STRONG)
            share = (others + USUAL_SHARE * PRIOR_PEERS) / (labelled[peers] + PRIOR_PEERS)
            weights = weights / (1 + share / USUAL_SHARE)
        weighed += [replace(d, weight=w) for d, w in zip(group, weights.tolist(), strict=True)]
    return sorted(weighed, key=lambda doubt: -doubt.weight)


def _one_for_each_label(doubts: list[Doubt]) -> list[Doubt]:
    first: dict[Hashable, Doubt] = {}
    for place, doubt in enumerate(doubts):
        first.setdefault(place if doubt.label is None else (doubt.image, doubt.label), doubt)
    return list(first.values())
