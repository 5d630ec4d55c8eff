"""The images that a plan trains on, and those that it sets aside."""

import hashlib
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from backends.common.errors import NadirError
from studio.datasets.class_list import without_stray_classes
from studio.datasets.dataset import Dataset, Sample, normalise_class_name
from studio.datasets.splits import finished_parts
from studio.training.image_cache import trainable_objects
from studio.training.patches import patches_of
from studio.training.plan import DatasetVersion, Plan
from studio.training.status import CannotResume
from studio.workspace.datasets import locate, open_dataset, revisions_of
from studio.workspace.places import last_seen


@dataclass(frozen=True)
class TrainValSplit:
    classes: list[str]
    training: list[Sample]
    validation: Dataset
    data: list[dict[str, Any]]
    """What a card says of each dataset."""
    notes: list[str]

    @property
    def digest(self) -> str:
        """Hash each image's name, file size and number of boxes. It opens no image."""
        samples = [*self.training, *self.validation.samples]
        facts = sorted((s.path.name, _file_size(s.path), s.box_count) for s in samples)
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]


def _file_size(path: Path) -> int:
    return path.stat().st_size if path.is_file() else 0


def load_split(plan: Plan) -> TrainValSplit:
    datasets = [_open(version) for version in plan.datasets]
    # A plain folder has no label files, so a file that it skips costs no label.
    if skipped := [reason for d in datasets if d.format != "folder" for reason in d.skipped]:
        raise NadirError(skipped[0])
    classes = plan.classes or _merged_classes(datasets)
    validation_clips = set(plan.validation_clips)
    training: list[Sample] = []
    validation: list[Sample] = []
    data = []
    for dataset in datasets:
        done = _finished_samples(dataset, classes)
        scored = dataset.scored_split
        validation += [s for s in done if s.clip in validation_clips or s.split == scored]
        reserved = ("val", "test") if scored else ()
        own = [s for s in done if s.clip not in validation_clips and s.split not in reserved]
        training += own
        images = len({sample.name for sample in own})
        data.append({"name": dataset.name, "terms": dataset.terms, "images": images})
    _require_labels(training, datasets[0].name)
    # Two datasets may use one name for different images.
    validation = [replace(s, name=f"{i}/{s.name}", split="") for i, s in enumerate(validation)]
    set_aside = replace(datasets[0], classes=classes, samples=validation)
    notes = [note for dataset in datasets for note in (*dataset.notes, *dataset.skipped)]
    return TrainValSplit(classes, training, set_aside, data, notes)


def _open(version: DatasetVersion) -> Dataset:
    """Open a dataset wherever it was last seen, with the labels that the run began with."""
    path = (version.id and last_seen(version.id)) or locate(Path(version.path))
    if not path.exists():
        raise NadirError(
            f"This run's data is no longer at {path}; "
            "name its new place beside --resume, or add it to the library from there."
        )
    dataset = open_dataset(path, version.revision)
    if version.revision and revisions_of(dataset).newest() < version.revision:
        raise NadirError(
            f"This run trains on label revision {version.revision} of {dataset.name}, which this "
            "workspace lacks; set NADIR_HOME to the workspace that it began in."
        )
    return without_stray_classes(dataset)


def _merged_classes(datasets: list[Dataset]) -> list[str]:
    """List each class once, under the first spelling that is met."""
    names: dict[str, str] = {}
    for dataset in datasets:
        for name in dataset.classes:
            names.setdefault(normalise_class_name(name), name)
    return list(names.values())


def _finished_samples(dataset: Dataset, classes: list[str]) -> list[Sample]:
    """Return the done images and finished regions, numbered by the run's classes."""
    index = {normalise_class_name(name): i for i, name in enumerate(classes)}
    if new := [name for name in dataset.classes if normalise_class_name(name) not in index]:
        raise NadirError(
            f"{dataset.name} had no class {new[0]} when this run began; "
            "restore its classes or start a new run."
        )
    ids = [index[normalise_class_name(name)] for name in dataset.classes]
    return [replace(s, labels=s.labels.renumbered(ids)) for s in finished_parts(dataset.samples)]


def _require_labels(training: list[Sample], name: str) -> None:
    """Refuse data with nothing to learn. A run keeps its revision, so later labels do not help."""
    remedy = "label some, then start a new run"
    if not training:
        raise CannotResume(
            f"{name} has no done images or finished regions left to train on; {remedy}."
        )
    patches = (patch for sample in training for patch in patches_of(sample))
    if not any(len(trainable_objects(patch.labels)) for patch in patches):
        raise CannotResume(f"The training images have no labelled objects; {remedy}.")
