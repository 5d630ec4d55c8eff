"""Why each false positive is false, and what each kind of error costs.

The kinds are TIDE's (Bolya et al., 2020), with foreground IoU 0.5 and background IoU 0.1.
"""

from dataclasses import dataclass

import numpy as np

from studio.evaluation import kernels
from studio.evaluation.columns import Flags, Ints
from studio.evaluation.kernels import FALSE, HIT, IGNORED, WANTED
from studio.evaluation.matching import Matches
from studio.evaluation.metrics import average_precision, class_mean, class_weights

FOREGROUND_IOU, BACKGROUND_IOU = 0.5, 0.1
KINDS = ["hit", "ignored", "localisation", "class", "duplicate", "background", "both"]
FALSE_KINDS = KINDS[2:]
REPAIRABLE = ("localisation", "class")


@dataclass(frozen=True)
class Diagnosis:
    matches: Matches
    kind: Ints
    """Each detection's index in `KINDS`."""
    label: Ints
    """The label that each detection hit or came nearest to, or -1."""

    def is_kind(self, *kinds: str) -> Flags:
        return np.isin(self.kind, [KINDS.index(kind) for kind in kinds])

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
        return {kind: self._repaired(kind) - before for kind in (*FALSE_KINDS, "missed")}

    def _repaired(self, kind: str | None) -> float:
        matches, labels = self.matches, self.matches.truth.labels
        outcome, class_id = matches.outcome[0].copy(), matches.boxes.class_id.copy()
        positives, unfound = matches.gt_counts.sum(0), self.best_for_labels(outcome == HIT) < 0
        if kind in FALSE_KINDS:
            outcome[self.is_kind(kind)] = IGNORED
        if kind in REPAIRABLE:
            best = self.best_for_labels(self.is_kind(kind))
            gained = (best >= 0) & unfound
            outcome[best[gained]], class_id[best[gained]] = HIT, labels.class_id[gained]
        if kind == "missed":
            hopeless = self.best_for_labels(self.is_kind(*REPAIRABLE)) < 0
            missed = labels.class_id[unfound & hopeless & (matches.gt_status == WANTED)]
            positives = positives - np.bincount(missed, minlength=len(positives))
        order = np.flatnonzero(outcome != IGNORED)
        order = order[np.argsort(-matches.boxes.score[order], kind="stable")]
        outcome, class_id = outcome[order], class_id[order]
        table = [
            average_precision(outcome[class_id == i], count, matches.protocol)
            for i, count in enumerate(positives)
        ]
        # A class whose every object was missed leaves the mean once they are forgiven.
        weights = class_weights(matches.gt_counts * (positives > 0), matches.protocol)
        return float(np.nan_to_num(class_mean(np.array(table), weights)))


def diagnose(matches: Matches) -> Diagnosis:
    false = np.flatnonzero(matches.outcome[0] == FALSE)
    boxes, truth = matches.boxes[false], matches.truth
    (own, other), (own_label, other_label) = kernels.nearest(
        boxes.xyxy, boxes.class_id, boxes.image,
        truth.labels.xyxy, truth.labels.class_id, truth.starts, matches.gt_status == WANTED,
    )  # fmt: skip
    # In the order of FALSE_KINDS; the first test that holds decides.
    tests = [
        (own >= BACKGROUND_IOU) & (own < FOREGROUND_IOU),
        other >= FOREGROUND_IOU,
        own >= FOREGROUND_IOU,
        np.maximum(own, other) <= BACKGROUND_IOU,
    ]
    kind, label = (matches.outcome[0] != HIT).astype(np.int64), matches.partner.copy()
    kind[false] = np.select(tests, range(2, 6), default=KINDS.index("both"))
    label[false] = np.select(tests, [own_label, other_label, own_label, -1], default=other_label)
    return Diagnosis(matches, kind, label)
