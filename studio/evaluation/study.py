"""Runs scored on the same images: what every screen, command and report shows."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
import supervision as sv

from backends.common.errors import NadirError
from backends.common.nms import nms
from studio.common.words import counted
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.predictions import Predictions
from studio.evaluation.attributes import Attribute, attributes_in_names, gaps_in, read_attributes
from studio.evaluation.columns import Boxes, Flags, GroundTruth
from studio.evaluation.count_error import in_words
from studio.evaluation.fairness import unfairness
from studio.evaluation.matching import match
from studio.evaluation.pairing import Rule, describe, pair_classes
from studio.evaluation.per_image import images_by_run, images_side_by_side
from studio.evaluation.protocols import Protocol
from studio.evaluation.result import EvalResult
from studio.evaluation.slices import OCCLUSIONS, SCALES, grey_levels, scenes_of
from studio.evaluation.tables import SIDES, detections_by_run, objects_by_run, side_by_side
from studio.evaluation.verdict import Verdict, judge


class Selection(NamedTuple):
    """The rows of one of a study's tables whose columns each hold one of some values."""

    title: str
    table: str
    where: Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class Study:
    """Any number of runs on one set of labels.

    `objects` and `detections` hold every run. `sides` and `tables` show the first two as A and B,
    and `pair` makes a study of any other two.
    """

    dataset: Dataset
    models: list[EvalResult]
    left_out: int
    """How many images are not scored because a model trained on them."""
    skipped: list[str]
    notes: list[str]
    ignored_rules: list[str] = field(default_factory=list)
    """A sentence for each rule of the class mapping that could not be applied."""
    geometry: str = "hull"
    """What was matched: upright boxes, which for an oriented box is the one around it."""
    given_attributes: Sequence[Attribute] = ()
    """What `read_attributes` gave for the sources that the user named."""

    @property
    def split(self) -> str | None:
        """The split that all the scored images belong to, if there is one."""
        splits = {sample.split for sample in self.truth.samples}
        return (splits.pop() or None) if len(splits) == 1 else None

    @property
    def input_notes(self) -> list[str]:
        """Those of the notes that came from reading the labels and the predictions."""
        runs = (note for model in self.models for note in model.predictions.notes)
        return [*self.dataset.notes, *runs]

    def pair(self, a: str, b: str) -> "Study":
        """Set two of the runs, by name, against each other. Nothing is matched again."""
        by_name = {model.name: model for model in self.models}
        if unknown := [name for name in (a, b) if name not in by_name]:
            raise NadirError(f"No run is called {unknown[0]}; choose from {', '.join(by_name)}.")
        return replace(self, models=[by_name[a], by_name[b]])

    def sliced_by(self, *sources: str | Path) -> "Study":
        """Slice by other attributes: CSV files, patterns on names, `exif` or `light`."""
        return replace(self, given_attributes=read_attributes(self.truth.samples, sources))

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
        dataset = self.dataset
        images = counted(len(self.truth.samples), "image")
        source = f"the {self.split} split of {dataset.name}" if self.split else dataset.name
        labels = f"label revision {dataset.revision}" if dataset.revision else "its original labels"
        scope = f"{self.protocol.title} protocol on {images} of {source} with {labels}"
        if self.left_out:
            scope += f", leaving out {self.left_out:,} that a model trained on"
        return f"{scope}."

    @property
    def count_sentences(self) -> list[str]:
        """How far each run's count is from the labels."""
        return [in_words(m.name, m.count_error, m.threshold) for m in self.models]

    @cached_property
    def verdict(self) -> Verdict | None:
        return judge(*self.models) if len(self.models) == 2 else None

    @cached_property
    def unfair(self) -> list[str]:
        return unfairness(*self.models) if len(self.models) == 2 else []

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        return side_by_side(list(self.sides.values()))

    @cached_property
    def objects(self) -> pd.DataFrame:
        """A row for each `run` and labelled object, with the `outcome`."""
        return objects_by_run(self.models)

    @cached_property
    def detections(self) -> pd.DataFrame:
        """A row for each box of each `run`, at that run's threshold."""
        return detections_by_run(self.models)

    @cached_property
    def scenes(self) -> dict[str, Flags]:
        return scenes_of(grey_levels(self.truth.samples), self.models[0].matches.gt_counts)

    @cached_property
    def attributes(self) -> list[Attribute]:
        """The attributes that were given, and those that the images' names hold."""
        found = [*attributes_in_names(self.truth.samples), *self.given_attributes]
        return list({attribute.name: attribute for attribute in found}.values())

    @cached_property
    def attribute_groups(self) -> dict[str, dict[str, Flags]]:
        """By attribute and then by value or bin, which of the scored images belong to it."""
        names = [sample.name for sample in self.truth.samples]
        return {attribute.name: attribute.groups(names) for attribute in self.attributes}

    @property
    def attribute_notes(self) -> list[str]:
        return gaps_in(self.attributes, [sample.name for sample in self.truth.samples])

    @cached_property
    def images(self) -> pd.DataFrame:
        """A row for each image, with each side's errors, B's gain, and what the image is like."""
        grey = grey_levels(self.truth.samples)
        return images_side_by_side(list(self.sides.values()), grey, self.attributes)

    @cached_property
    def images_by_run(self) -> pd.DataFrame:
        """A row for each `run` and image."""
        return images_by_run(self.models, grey_levels(self.truth.samples), self.attributes)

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
    names = _distinct([model.name for model in models])
    results = []
    for name, model, ids in zip(names, models, pairing.model_ids, strict=True):
        boxes = Boxes.of([_merged(model.by_image.get(s.name), ids) for s in samples], ids)
        matches = match(truth, boxes, protocol)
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


def _merged(found: sv.Detections | None, ids: list[int]) -> sv.Detections | None:
    """Classes that were mapped onto one would each report the same object, so suppress again."""
    shared = [i for i in set(ids) if i >= 0 and ids.count(i) > 1]
    if not (found and shared):
        return found
    assert found.confidence is not None and found.class_id is not None
    scored = np.array(ids)[found.class_id]
    keep = ~np.isin(scored, shared)
    keep[nms(found.xyxy, found.confidence, scored, 0.5)] = True
    return cast(sv.Detections, found[keep])
