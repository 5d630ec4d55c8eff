"""One or two models scored on the same images: what every screen, command and report shows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import supervision as sv

from backends.common.nms import nms
from studio.common.words import counted
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.predictions import Predictions
from studio.evaluation.columns import Boxes, Flags, GroundTruth
from studio.evaluation.fairness import unfairness
from studio.evaluation.matching import match
from studio.evaluation.pairing import Rule, describe, pair_classes
from studio.evaluation.protocols import Protocol
from studio.evaluation.result import EvalResult
from studio.evaluation.slices import OCCLUSIONS, SCALES, scenes_of
from studio.evaluation.tables import SIDES, build_tables
from studio.evaluation.verdict import Verdict, judge


class Selection(NamedTuple):
    """The rows of one of a study's tables whose columns each hold one of some values."""

    title: str
    table: str
    where: Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class Study:
    dataset: Dataset
    models: list[EvalResult]
    left_out: int
    """How many images are not scored because a model trained on them."""
    skipped: list[str]
    notes: list[str]

    @property
    def truth(self) -> GroundTruth:
        return self.models[0].matches.truth

    @property
    def protocol(self) -> Protocol:
        return self.models[0].matches.protocol

    @property
    def sides(self) -> dict[str, EvalResult]:
        return dict(zip(SIDES, self.models, strict=False))

    @property
    def scope(self) -> str:
        """What was scored, and how, in a sentence."""
        dataset, images = self.dataset, len(self.truth.samples)
        labels = f"label revision {dataset.revision}" if dataset.revision else "its original labels"
        left_out = f", leaving out {self.left_out:,} that a model trained on" * bool(self.left_out)
        return (
            f"{self.protocol.title} protocol on {counted(images, 'image')} of {dataset.name} "
            f"with {labels}{left_out}."
        )

    @cached_property
    def verdict(self) -> Verdict | None:
        return judge(*self.models) if len(self.models) == 2 else None

    @cached_property
    def unfair(self) -> list[str]:
        return unfairness(*self.models) if len(self.models) == 2 else []

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        return build_tables(self.models)

    @cached_property
    def scenes(self) -> dict[str, Flags]:
        return scenes_of(self.truth, self.models[0].matches.gt_counts)

    @property
    def occlusion_title(self) -> str:
        estimated = self.tables["objects"]["estimated"]
        if not estimated.any():
            return "occlusion"
        return "estimated occlusion" if estimated.all() else "partly estimated occlusion"

    def select(self, selection: Selection) -> pd.DataFrame:
        rows = self.tables[selection.table]
        for column, values in selection.where.items():
            rows = rows[rows[column].isin(values)]
        return rows

    def by_scale_and_occlusion(self, **where: str) -> pd.DataFrame:
        """Counts of objects, with a row for each occlusion and a column for each scale."""
        rows = self.select(Selection("", "objects", {name: [v] for name, v in where.items()}))
        counts = pd.crosstab(rows["occlusion"], rows["scale"])
        return counts.reindex(index=OCCLUSIONS, columns=SCALES, fill_value=0).astype(int)


def assess(
    dataset: Dataset,
    samples: list[Sample],
    models: list[Predictions],
    protocol: Protocol,
    rules: list[Rule],
    threshold: float | None = None,
) -> list[EvalResult]:
    """Match each model with the labels of the given images."""
    pairing = pair_classes(dataset, models, rules)
    truth = GroundTruth.of(samples, pairing.classes, pairing.label_ids)
    names = [model.name for model in models]
    if len(set(names)) < len(names):
        names = [f"{name} ({side.upper()})" for name, side in zip(names, SIDES, strict=True)]
    results = []
    for name, model, ids in zip(names, models, pairing.model_ids, strict=True):
        boxes = Boxes.of([_merged(model.by_image.get(s.name), ids) for s in samples], ids)
        matches, pairs = match(truth, boxes, protocol), describe(pairing, dataset, model, ids)
        results.append(EvalResult(name, model, matches, set(ids), pairs, threshold))
    return results


def _merged(found: sv.Detections | None, ids: list[int]) -> sv.Detections | None:
    """Classes that were mapped onto one would each report the same object, so suppress again."""
    shared = [i for i in set(ids) if i >= 0 and ids.count(i) > 1]
    if not (found and shared):
        return found
    assert found.confidence is not None and found.class_id is not None
    scored = np.array(ids)[found.class_id]
    keep = ~np.isin(scored, shared)
    keep[nms(found.xyxy, found.confidence, scored, 0.5)] = True
    return sv.Detections(
        found.xyxy[keep], confidence=found.confidence[keep], class_id=found.class_id[keep]
    )
