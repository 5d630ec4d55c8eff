"""Everything that defines a run, saved in its folder so that it can resume.

A run trains one model, a pair, or an ablation's grid. All get the same data, batches and steps.
"""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from backends.common.errors import NadirError
from backends.common.files import write_text
from backends.registry import Architecture
from studio.training.recipe import Recipe

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Member:
    name: str
    architecture: Architecture
    seed: int = 0
    parent: str | None = None
    """The checkpoint to start from, in place of random weights."""
    card: dict[str, Any] = field(default_factory=dict)
    """Settings for inference, such as `nms_iou`, that replace the usual ones."""
    variant: str = ""
    """Its row in an ablation's table."""
    paper: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Plan:
    members: list[Member]
    datasets: dict[str, int]
    """The path of each, and the label revision that the run uses."""
    recipe: Recipe
    validation_clips: list[str]
    minutes: float = 0
    """If given, the steps are chosen so that all members together take about this long."""
    steps: int = 0
    """The steps that were chosen for that time."""


def save_plan(plan: Plan, folder: Path) -> None:
    stored = {"format_version": FORMAT_VERSION, **asdict(plan)}
    write_text(folder / "plan.json", json.dumps(stored, indent=1))


def read_plan(folder: Path) -> Plan:
    try:
        fields = json.loads((folder / "plan.json").read_bytes())
    except (OSError, ValueError):
        raise NadirError(f"{folder} holds no training run.") from None
    if fields.pop("format_version") > FORMAT_VERSION:
        raise NadirError(f"{folder} was written by a newer Nadir; upgrade to open it.")
    members = [Member(**member) for member in fields["members"]]
    return Plan(**{**fields, "members": members, "recipe": Recipe(**fields["recipe"])})


def weights_of(member: Member, folder: Path) -> Path:
    return folder / f"{member.name}.safetensors"
