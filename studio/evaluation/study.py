"""Runs scored on the same images: what every screen, command and report shows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from backends.common.errors import NadirError
from studio.common.words import counted
from studio.datasets.dataset import Dataset
from studio.evaluation.assess import assess as assess
from studio.evaluation.attributes import Attribute, attributes_in_names, gaps_in, read_attributes
from studio.evaluation.columns import Flags, GroundTruth
from studio.evaluation.count_error import in_words
from studio.evaluation.fairness import differences, unknowns
from studio.evaluation.findings import Finding, Search
from studio.evaluation.protocols import Protocol
from studio.evaluation.result import EvalResult
from studio.evaluation.slices import (
    OCCLUSIONS,
    SCALES,
    SIDES,
    grey_levels,
    occlusion_title,
    scenes_of,
)

# Importing pandas or SciPy takes longer than scoring one run, so only what needs them does.
if TYPE_CHECKING:
    import pandas as pd

    from studio.evaluation.verdict import Verdict


NOT_FOUND = ["missed", "confused", "mislocated"]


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
    def geometry(self) -> str:
        """What was matched: `oriented` boxes, or the upright `hull` of each."""
        return self.models[0].matches.geometry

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
        title = self.models[0].matches.title
        scope = f"{title}{',' if ',' in title else ''} on {images} of {source} with {labels}"
        if self.left_out:
            scope += f", leaving out {self.left_out:,} that a model trained on"
        return f"{scope}."

    @property
    def count_sentences(self) -> list[str]:
        """How far each run's count is from the labels."""
        return [in_words(m.name, m.count_error, m.threshold) for m in self.models]

    @cached_property
    def verdict(self) -> "Verdict | None":
        if len(self.models) != 2:
            return None
        from studio.evaluation.verdict import judge

        return judge(*self.models)

    @cached_property
    def unfair(self) -> list[str]:
        """What is known to differ between A and B, apart from the models."""
        return differences(*self.models) if len(self.models) == 2 else []

    @property
    def unknown(self) -> list[str]:
        """What might differ between A and B unseen."""
        return unknowns(*self.models) if len(self.models) == 2 else []

    @cached_property
    def search(self) -> Search:
        return Search(self.sides, self.attribute_groups)

    @property
    def findings(self) -> list[Finding]:
        """Where B differs most from A, and then where each is weakest."""
        return self.search.findings

    @property
    def finding_sentences(self) -> list[str]:
        return self.search.sentences

    @cached_property
    def tables(self) -> "dict[str, pd.DataFrame]":
        from studio.evaluation.tables import side_by_side

        return side_by_side(list(self.sides.values()))

    @cached_property
    def objects(self) -> "pd.DataFrame":
        """A row for each `run` and labelled object, with the `outcome`."""
        from studio.evaluation.tables import objects_by_run

        return objects_by_run(self.models)

    @cached_property
    def detections(self) -> "pd.DataFrame":
        """A row for each box of each `run`, at that run's threshold."""
        from studio.evaluation.tables import detections_by_run

        return detections_by_run(self.models)

    @cached_property
    def scenes(self) -> dict[str, Flags]:
        return scenes_of(self.models[0].matches)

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
    def images(self) -> "pd.DataFrame":
        """A row for each image, with each side's errors, B's gain, and what the image is like."""
        from studio.evaluation.per_image import images_side_by_side

        grey = grey_levels(self.truth.samples)
        return images_side_by_side(list(self.sides.values()), grey, self.attributes)

    @cached_property
    def images_by_run(self) -> "pd.DataFrame":
        """A row for each `run` and image."""
        from studio.evaluation.per_image import images_by_run

        return images_by_run(self.models, grey_levels(self.truth.samples), self.attributes)

    @property
    def occlusion_title(self) -> str:
        """`occlusion`, or `overlap` where the labels do not state it."""
        return occlusion_title(self.models[0].matches)

    def selection_of(self, finding: Finding) -> Selection:
        """Select a finding's objects that were not found, or that only the better run found."""
        where = {column: [value] for column, value in finding.where.items()}
        if finding.images is not None:
            where["image"] = finding.images
        side = finding.side.upper()
        if finding.kind == "weakness":
            where[finding.side] = NOT_FOUND
            return Selection(f"Not found by {side}: {finding.title}", "objects", where)
        where["change"] = ["fixed" if finding.side == "b" else "broken"]
        return Selection(f"Found only by {side}: {finding.title}", "objects", where)

    def select(self, selection: Selection) -> "pd.DataFrame":
        rows = self.tables[selection.table]
        for column, values in selection.where.items():
            rows = rows[rows[column].isin(values)]
        return rows

    def by_scale_and_occlusion(self, **where: str) -> "pd.DataFrame":
        """Counts of objects, with a row for each occlusion and a column for each scale."""
        import pandas as pd

        rows = self.select(Selection("", "objects", {name: [v] for name, v in where.items()}))
        counts = pd.crosstab(rows["occlusion"], rows["scale"])
        return counts.reindex(index=OCCLUSIONS, columns=SCALES, fill_value=0).astype(int)
