"""Everything that defines a run, saved in its folder so that it can resume.

A run trains one model, a pair, or an ablation's grid. All get the same data, batches and steps.
"""

import json
from dataclasses import asdict, field, replace
from pathlib import Path
from typing import Any

from pydantic.dataclasses import dataclass

from backends.common.errors import NadirError
from backends.common.files import write_text
from backends.common.validation import InvalidValue, parse_stored
from backends.registry import Architecture
from studio.training.recipe import Recipe

FORMAT_VERSION = 2


@dataclass(frozen=True)
class Member:
    """One model of a run."""

    name: str
    architecture: Architecture
    seed: int = 0
    parent: str | None = None
    """The checkpoint to start from, in place of random weights."""
    card: dict[str, Any] = field(default_factory=dict)
    """Settings for inference, such as `nms_iou`, that replace the usual ones."""
    variant: str = ""
    """Its row in an ablation's table."""
    paper: dict[str, int | float] = field(default_factory=dict)


@dataclass(frozen=True)
class DatasetVersion:
    """A dataset, as its labels were at one revision."""

    path: str
    revision: int
    id: str = ""
    """Finds the dataset once it has moved. Another workspace knows it only by its path."""

    def is_same(self, other: "DatasetVersion") -> bool:
        same_dataset = self.path == other.path or (self.id != "" and self.id == other.id)
        return same_dataset and self.revision == other.revision


@dataclass(frozen=True)
class Plan:
    members: list[Member]
    datasets: list[DatasetVersion]
    recipe: Recipe
    validation_clips: list[str]
    minutes: float = 0
    """If given, the steps are chosen so that all members together take about this long."""
    teacher: str | None = None
    """The checkpoint whose features every member also learns to imitate."""

    # These are found from the data and the machine, and kept so that a resume cannot change them.
    classes: list[str] = field(default_factory=list, compare=False)
    inputs_per_epoch: int = field(default=0, compare=False)
    steps: int = field(default=0, compare=False)
    """The steps that were chosen for the time."""
    scale: float = field(default=1.0, compare=False)
    """The recipe's, or else the one that was chosen from the labels."""
    has_oriented_labels: bool = field(default=False, compare=False)
    first_version: int = field(default=FORMAT_VERSION, compare=False)
    """The format that it was first saved in. A resume saves it in today's."""

    data_digest: str = field(default="", compare=False)
    """Stands for the images and labels as the run last saw them, to know a copy by."""

    def is_same(self, other: "Plan") -> bool:
        """Tell whether two plans ask for the same training, wherever their data now lies."""
        return (
            replace(self, datasets=other.datasets) == other
            and len(self.datasets) == len(other.datasets)
            and all(map(DatasetVersion.is_same, self.datasets, other.datasets))
        )


def save_plan(plan: Plan, folder: Path) -> None:
    stored = {"format_version": FORMAT_VERSION, **asdict(plan)}
    write_text(folder / "plan.json", json.dumps(stored, indent=1))


def read_plan(folder: Path) -> Plan:
    file = folder / "plan.json"
    if not file.is_file():
        raise NadirError(f"{folder} holds no training run.")
    try:
        fields = dict(json.loads(file.read_bytes()))
        version = fields.pop("format_version")
        if version > FORMAT_VERSION:
            raise NadirError(f"{folder} was written by a newer Nadir; upgrade to open it.")
        if version == 1:
            fields["first_version"] = 1
            revisions = dict(fields["datasets"]).items()
            fields["datasets"] = [{"path": path, "revision": number} for path, number in revisions]
        return parse_stored(Plan, fields)
    except (InvalidValue, ValueError, KeyError, TypeError) as error:
        cause = str(error).rstrip(".")
        raise NadirError(f"{file} is damaged ({cause}); restore it or start a new run.") from None


def weights_of(member: Member, folder: Path) -> Path:
    return folder / f"{member.name}.safetensors"


def is_trained(member: Member, folder: Path) -> bool:
    """Tell by the card, which is written after the weights."""
    return weights_of(member, folder).with_suffix(".json").exists()
