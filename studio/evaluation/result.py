"""One model on one set of labels: its scores, and the fate of each box at one threshold."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from studio.common.scales import ChosenScale, common_scale, scales_in_words, scales_summary
from studio.datasets.predictions import Predictions
from studio.evaluation.columns import Flags, Floats, Ints
from studio.evaluation.count_error import count_error
from studio.evaluation.error_types import WRONG_ANGLE, Diagnosis, diagnose, false_kinds
from studio.evaluation.matching import Matches
from studio.evaluation.metrics import (
    Sweep,
    ap_by_size,
    ap_per_class_iou,
    class_mean,
    headline,
    named,
    sweep,
    weights_of,
)

GT_OUTCOMES = {"found": ["hit"], "confused": ["class"], "mislocated": ["localisation", WRONG_ANGLE]}
"""What an object is called after the best kind of detection that was aimed at it."""


def percent(fraction: float | Floats) -> float | None:
    """None where there was nothing to measure, since JSON has no NaN."""
    return None if np.isnan(fraction) else round(100 * float(fraction), 4)


@dataclass(frozen=True)
class EvalResult:
    name: str
    predictions: Predictions
    matches: Matches
    class_ids: list[int]
    """The scored class of each of the model's own, or -1."""
    pairing: str
    chosen_threshold: float | None = None
    numbering: str = ""
    """The class numbering that was given for imported predictions."""
    key: str = ""
    """Identifies the run across renames and processes."""

    @property
    def knows(self) -> set[int]:
        """The scored classes that the model has a class for."""
        return set(self.class_ids)

    @cached_property
    def scales(self) -> dict[str, ChosenScale]:
        """The scale of each scored image, where the predictions say it."""
        names = [sample.name for sample in self.matches.truth.samples]
        stated = self.predictions.scales
        if stated or not (card := self.predictions.card):
            return {name: stated[name] for name in names if name in stated}
        return dict.fromkeys(names, ChosenScale(card.scale, "card", "the model's card gives it"))

    @property
    def settings(self) -> dict[str, Any]:
        """How the boxes were made and read. What imported predictions do not say is None."""
        card = self.predictions.card
        scales = self.scales.values()
        return {
            "scale": common_scale(scales),
            "scales": scales_summary(scales),
            "thorough": self.predictions.thorough if card else None,
            "tile": card.tile if card else None,
            "whole_image": card.scale is None if card else None,
            "class_numbering": self.numbering or None,
        }

    @property
    def settings_in_words(self) -> str:
        card = self.predictions.card
        if card is None:
            return f"imported, classes {self.numbering}" if self.numbering else "imported"
        if card.scale is None:
            words = f"whole image at {card.tile} px"
        else:
            words = f"{scales_in_words(self.scales.values())}, tiles of {card.tile} px"
        return f"{words}, thorough" if self.predictions.thorough else words

    @cached_property
    def ap_per_class_iou(self) -> Floats:
        return ap_per_class_iou(self.matches)

    @cached_property
    def metrics(self) -> dict[str, float | None]:
        """In percent."""
        found = headline(self.matches, self.ap_per_class_iou)
        return {name: percent(value) for name, value in found.items()}

    @cached_property
    def ap_by_size(self) -> dict[str, float | None]:
        """In percent, also where the protocol's own tool has no sizes."""
        if self.matches.protocol.size_ranges:
            return {name: value for name, value in self.metrics.items() if name.startswith("AP_")}
        return {name: percent(value) for name, value in ap_by_size(self.matches).items()}

    @cached_property
    def ap_by_class(self) -> dict[str, dict[str, float | None]]:
        """In percent, for each class that has objects."""
        return {
            self.matches.truth.classes[i]: {
                name: percent(value) for name, value in named(self.ap_per_class_iou[i]).items()
            }
            for i in np.flatnonzero(self.matches.positives)
        }

    @cached_property
    def sweep(self) -> Sweep:
        return sweep(self.matches)

    @cached_property
    def threshold(self) -> float:
        """Models' scores are not on one scale, so each is judged at its own best F1."""
        return self.sweep.best_threshold if self.chosen_threshold is None else self.chosen_threshold

    @cached_property
    def diagnosis(self) -> Diagnosis:
        return diagnose(self.matches)

    @property
    def false_kinds(self) -> list[str]:
        return false_kinds(self.matches)

    @cached_property
    def costs(self) -> dict[str, float | None]:
        return {kind: percent(cost) for kind, cost in self.diagnosis.costs().items()}

    @cached_property
    def shown(self) -> Flags:
        """The detections that are judged at the threshold."""
        return (self.matches.boxes.score >= self.threshold) & ~self.diagnosis.is_kind("ignored")

    @cached_property
    def false(self) -> Flags:
        return self.shown & self.diagnosis.is_kind(*self.false_kinds)

    @cached_property
    def gt_outcomes(self) -> tuple[NDArray[np.object_], Ints]:
        """For each label: found, confused, mislocated or missed, and the detection behind that."""
        fate = np.full(len(self.matches.gt_status), "missed", dtype=object)
        matched_detection = np.full(len(fate), -1)
        for outcome, kinds in reversed(GT_OUTCOMES.items()):
            best = self.diagnosis.best_for_labels(self.shown & self.diagnosis.is_kind(*kinds))
            fate[best >= 0] = outcome
            matched_detection[best >= 0] = best[best >= 0]
        return fate, matched_detection

    @cached_property
    def count_error(self) -> dict[str, Any]:
        return count_error(self.predictions, self.class_ids, self.matches, self.threshold)

    def scene_precision(self, images: Flags) -> dict[str, float | None]:
        matches = self.matches.on(images)
        mean = class_mean(ap_per_class_iou(matches), weights_of(matches))
        return {name: percent(value) for name, value in named(mean).items()}

    @cached_property
    def scores(self) -> dict[str, Any]:
        """The part of the summary that needs no diagnosis of the errors."""
        point = sweep(self.matches, np.array([self.threshold]))
        positives = self.matches.positives
        per_class = {}
        for row, (name, scores) in enumerate(self.ap_by_class.items()):
            per_class[name] = scores | {
                "precision": percent(point.precision[row, 0]),
                "recall": percent(point.recall[row, 0]),
                "objects": int(positives[point.classes[row]]),
            }
        return {
            "model": self.name,
            "metrics": self.metrics,
            "threshold": self.threshold,
            "precision": percent(point.precision.mean()),
            "recall": percent(point.recall.mean()),
            "F1": percent(point.f1[0]),
            "per_class": per_class,
        }

    @cached_property
    def summary(self) -> dict[str, Any]:
        return {
            **self.scores,
            "count_error": self.count_error,
            "error_costs": self.costs,
            "pairing": self.pairing,
            **self.settings,
        }
