"""Why each false positive is false, and what each kind of error costs.

The kinds are TIDE's (Bolya et al., 2020), with foreground IoU 0.5 and background IoU 0.1. Among
oriented boxes, the localisation errors that turning alone would repair are a kind of their own.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from backends.common.box_ops import corners_heading, corners_iou, corners_turned
from studio.evaluation import kernels
from studio.evaluation.columns import Flags, Ints, falling
from studio.evaluation.kernels import FALSE, HIT, IGNORED, WANTED
from studio.evaluation.matching import Matches
from studio.evaluation.metrics import average_precision, class_mean, weights_of
from studio.evaluation.shapes import Best, Shapes, nearest, overlaps

FOREGROUND_IOU = 0.5
BACKGROUND_IOU = 0.1
TURNING_GAIN = 0.1
"""The IoU that turning must add, so that a near miss is not blamed on a degree or two."""
WRONG_ANGLE = "wrong angle"
FALSE_KINDS = ["localisation", WRONG_ANGLE, "class", "duplicate", "background", "both"]
KINDS = ["hit", "ignored", *FALSE_KINDS]
REPAIRABLE = ("localisation", WRONG_ANGLE, "class")


def false_kinds(matches: Matches) -> list[str]:
    """Return the kinds of false positive that can occur in the matches' geometry."""
    return [kind for kind in FALSE_KINDS if kind != WRONG_ANGLE or matches.box_shapes.oriented]


@dataclass(frozen=True)
class Diagnosis:
    matches: Matches
    kind: Ints
    """Each detection's index in `KINDS`."""
    label: Ints
    """The label that each detection hit or came nearest to, or -1."""

    def is_kind(self, *kinds: str) -> Flags:
        return np.isin(KINDS, kinds)[self.kind]

    def best_for_labels(self, chosen: Flags) -> Ints:
        """For each label, the best-scoring of the chosen detections that is aimed at it, or -1."""
        best = np.full(len(self.matches.gt_status), -1)
        rows = np.flatnonzero(chosen)
        labels, first = np.unique(self.label[rows], return_index=True)
        best[labels] = rows[first]
        return best

    def costs(self) -> dict[str, float]:
        """The AP50 that repairing only one kind would gain."""
        before = self._repaired(None)
        kinds = [*false_kinds(self.matches), "missed"]
        return {kind: self._repaired(kind) - before for kind in kinds}

    @cached_property
    def _ranked(self) -> Ints:
        """The judged detections by falling score, whatever their classes."""
        rows = np.flatnonzero(self.matches.outcome[0] != IGNORED)
        return rows[falling(self.matches.boxes.score[rows])]

    def _repaired(self, kind: str | None) -> float:
        matches = self.matches
        labels = matches.truth.labels
        outcome = matches.outcome[0].copy()
        class_id = matches.boxes.class_id.copy()
        positives = matches.positives
        unfound = np.ones(len(labels), dtype=bool)
        unfound[matches.taken[0].label] = False
        if kind in KINDS:
            outcome[self.is_kind(kind)] = IGNORED
        if kind in REPAIRABLE:
            best = self.best_for_labels(self.is_kind(kind))
            gained = (best >= 0) & unfound
            outcome[best[gained]] = HIT
            class_id[best[gained]] = labels.class_id[gained]
        if kind == "missed":
            hopeless = self.best_for_labels(self.is_kind(*REPAIRABLE)) < 0
            missed = labels.class_id[unfound & hopeless & (matches.gt_status == WANTED)]
            positives = positives - np.bincount(missed, minlength=len(positives))
        members = kernels.split_by_class(self._ranked, class_id, len(positives))
        table = [
            average_precision(outcome[rows], count, matches.protocol)
            for rows, count in zip(members, positives, strict=True)
        ]
        # A class whose every object was missed leaves the mean once they are forgiven.
        weights = weights_of(matches, positives > 0)
        return float(np.nan_to_num(class_mean(np.array(table), weights)))


def diagnose(matches: Matches) -> Diagnosis:
    false = np.flatnonzero(matches.outcome[0] == FALSE)
    boxes = matches.box_shapes.take(false)
    wanted = matches.gt_status == WANTED
    (own, other), (own_label, other_label) = nearest(boxes, matches.label_shapes, wanted)
    askew_label = _found_by_turning(boxes, matches.label_shapes, wanted)
    is_near = own >= BACKGROUND_IOU
    is_other_class = other >= FOREGROUND_IOU
    # A thin box that lies across its object shares less with it than background may.
    is_askew = (askew_label >= 0) & (own < FOREGROUND_IOU) & (is_near | ~is_other_class)
    # The first test that holds decides.
    tests = {
        WRONG_ANGLE: (is_askew, askew_label),
        "localisation": (is_near & (own < FOREGROUND_IOU), own_label),
        "class": (is_other_class, other_label),
        "duplicate": (own >= FOREGROUND_IOU, own_label),
        "background": (np.maximum(own, other) <= BACKGROUND_IOU, -1),
    }
    holds, aimed_at = zip(*tests.values(), strict=True)
    kind = (matches.outcome[0] != HIT).astype(np.int64)
    kind[false] = np.select(holds, list(map(KINDS.index, tests)), default=KINDS.index("both"))
    label = matches.partner.copy()
    label[false] = np.select(holds, aimed_at, default=other_label)
    return Diagnosis(matches, kind, label)


def _found_by_turning(boxes: Shapes, labels: Shapes, wanted: Flags) -> Ints:
    """Find the label that each box would hit if it were turned to that label's angle, or -1."""
    best = Best(len(boxes))
    for found in overlaps(boxes, labels, same_class=True) if boxes.oriented else ():
        mine = boxes.corners[found.row]
        theirs = labels.corners[found.other]
        turned = corners_turned(mine, corners_heading(theirs) - corners_heading(mine))
        iou = corners_iou(turned, theirs)
        needed = np.maximum(FOREGROUND_IOU, found.iou(boxes, labels) + TURNING_GAIN)
        helps = (iou >= needed) & wanted[found.other]
        best.offer(found.row[helps], found.other[helps], iou[helps])
    return best.other
