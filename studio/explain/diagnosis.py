"""What a model saw at one object, and what lost it, in words."""

from dataclasses import dataclass

import numpy as np

from backends.card import Card
from studio.explain.candidates import SAME_OBJECT_IOU, rows_iou
from studio.explain.canvas import CLASS, SCORE, Rows

LISTED_CLASSES = 3
NEARBY_IOU = 0.1
TWIN_IOU = 0.9
"""A detection that overlaps a candidate this much is taken to be that candidate."""
SECOND_GUESS = "scoring counts it, but an object is shown under its best class only"


@dataclass(frozen=True)
class Sighting:
    """The evidence at one box, all in the image's pixels."""

    box: Rows
    """As xyxy, or as a row with corners."""
    classes: list[int]
    """Those that were asked about."""
    found: Rows
    """The model's detections, also those under the threshold."""
    shown: Rows
    """Those of them that are on screen."""
    candidate: Rows | None
    """The best candidate of those classes, as a detection's row."""
    class_scores: Rows
    """That candidate's."""
    cut: bool
    """Whether the edge of its tile runs through the box."""
    thorough: bool = False
    """Whether the detections are fused from two views. The candidate is of the plain one."""


def best_detection(found: Rows, box: Rows, classes: list[int], threshold: float) -> Rows | None:
    """Return the detection of these classes that reaches the threshold and best fits a box."""
    shown = found[(found[:, SCORE] >= threshold) & np.isin(found[:, CLASS], classes)]
    iou = rows_iou(shown, box)
    return shown[iou.argmax()] if iou.max(initial=0) >= SAME_OBJECT_IOU else None


def diagnose(seen: Sighting, card: Card, threshold: float) -> str:
    reported = best_detection(seen.shown, seen.box, seen.classes, threshold)
    if reported is not None:
        first = f"It reported {_described(reported, seen, card)}."
        return _joined(first, _class_scores(seen, reported, card))
    instead = _reported_instead(seen, card, threshold)
    hidden = best_detection(seen.found, seen.box, seen.classes, threshold)
    if hidden is not None:
        first = f"Its second guess is {_described(hidden, seen, card)}: {SECOND_GUESS}."
        return _joined(first, instead, _class_scores(seen, hidden, card))
    if seen.candidate is None:
        edge = ", where a tile's edge cuts the object" if seen.cut else ""
        return _joined(f"It proposed no box here{edge}.", instead)
    candidate = _as_reported(seen.candidate, seen.found)
    first = f"Its best candidate is {_described(candidate, seen, card)}"
    if _described(candidate, seen, card) in instead:
        instead = ""
    cause = _cause(candidate, seen, card, threshold)
    return _joined(f"{first}: {cause}.", instead, _class_scores(seen, candidate, card))


def _as_reported(candidate: Rows, found: Rows) -> Rows:
    """Prefer the figures on screen, since they may come from a runtime that rounds otherwise."""
    alike = found[found[:, CLASS] == candidate[CLASS]]
    iou = rows_iou(alike, candidate)
    if iou.max(initial=0) >= TWIN_IOU and abs(alike[iou.argmax(), SCORE] - candidate[SCORE]) < 0.03:
        return np.asarray(alike[iou.argmax()])
    return candidate


def _cause(candidate: Rows, seen: Sighting, card: Card, threshold: float) -> str:
    edge = ", and a tile's edge cuts the object" if seen.cut else ""
    if candidate[SCORE] < threshold:
        return f"it is under the threshold of {_figure(threshold, candidate[SCORE])}{edge}"
    if rows_iou(candidate, seen.box) < SAME_OBJECT_IOU:
        return f"a hit needs an overlap of {SAME_OBJECT_IOU:.2f}{edge}"
    found = seen.found
    rivals = found[(found[:, CLASS] == candidate[CLASS]) & (found[:, SCORE] >= candidate[SCORE])]
    iou = rows_iou(rivals, candidate)
    if iou.max(initial=0) > (card.nms_iou or SAME_OBJECT_IOU):
        rival = rivals[iou.argmax()]
        return f"suppression removed it for a neighbouring box at {rival[SCORE]:.2f}"
    if seen.cut:
        return "it was lost at a tile's edge, which cuts the object"
    if seen.thorough:
        return "the mirrored view of the thorough mode did not confirm it"
    return "it was lost when the boxes of the tiles were limited and merged"


def _reported_instead(seen: Sighting, card: Card, threshold: float) -> str:
    """Name a box of another class on the object, or else a badly placed one of its own."""
    others = [i for i in range(len(card.classes)) if i not in seen.classes]
    confused = best_detection(seen.shown, seen.box, others, threshold)
    if confused is not None:
        return f"It reported {_described(confused, seen, card)} instead."
    own = seen.shown[np.isin(seen.shown[:, CLASS], seen.classes)]
    iou = rows_iou(own, seen.box)
    if iou.max(initial=0) >= NEARBY_IOU:
        return f"The nearest that it reported is {_described(own[iou.argmax()], seen, card)}."
    return ""


def _class_scores(seen: Sighting, row: Rows, card: Card) -> str:
    scores = np.array(seen.class_scores, dtype=np.float64)
    scores[int(row[CLASS])] = row[SCORE]
    best = [i for i in np.argsort(-scores)[:LISTED_CLASSES] if scores[i] >= 0.005]
    listed = ", ".join(f"{card.classes[i]} {scores[i]:.2f}" for i in best)
    return f"Class scores: {listed}." if set(best) - {int(row[CLASS])} else ""


def _described(row: Rows, seen: Sighting, card: Card) -> str:
    overlap = rows_iou(row, seen.box)
    return f"{card.classes[int(row[CLASS])]} at {row[SCORE]:.2f} (overlap {overlap:.2f})"


def _figure(threshold: float, score: float) -> str:
    """Write the threshold, with the gap where rounding would make the score look equal."""
    if f"{threshold:.2f}" != f"{score:.2f}":
        return f"{threshold:.2f}"
    return f"{threshold:.2f} by {threshold - score:.1g}"


def _joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))
