"""The images that a plan trains on, and those that it sets aside."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from backends.common.errors import NadirError
from studio.datasets.dataset import Dataset, Sample, normalise_class_name
from studio.training.plan import Plan
from studio.workspace.datasets import open_dataset


@dataclass(frozen=True)
class TrainValSplit:
    classes: list[str]
    training: list[Sample]
    validation: Dataset
    data: list[dict[str, Any]]
    """What a card says of each dataset."""


def gather(plan: Plan) -> TrainValSplit:
    datasets = [open_dataset(Path(path), revision) for path, revision in plan.datasets.items()]
    if skipped := [reason for dataset in datasets for reason in dataset.skipped]:
        raise NadirError(skipped[0])
    names: dict[str, str] = {}
    for name in (name for dataset in datasets for name in dataset.classes):
        names.setdefault(normalise_class_name(name), name)
    classes, aside = list(names.values()), set(plan.validation_clips)
    training: list[Sample] = []
    validation: list[Sample] = []
    data = []
    for dataset in datasets:
        ids = [list(names).index(normalise_class_name(name)) for name in dataset.classes]
        done = [replace(s, labels=s.labels.renumbered(ids)) for s in dataset.samples if s.done]
        scored = dataset.scored_split
        validation += [s for s in done if s.clip in aside or s.split == scored]
        reserved = ("val", "test") if scored else ()
        own = [s for s in done if s.clip not in aside and s.split not in reserved]
        training += own
        data.append({"name": dataset.name, "terms": dataset.terms, "images": len(own)})
    if not training:
        raise NadirError(
            f"{datasets[0].name} has no done images left to train on; label some first."
        )
    # Two datasets may use one name for different images.
    validation = [replace(s, name=f"{i}/{s.name}", split="") for i, s in enumerate(validation)]
    return TrainValSplit(
        classes, training, replace(datasets[0], classes=classes, samples=validation), data
    )
