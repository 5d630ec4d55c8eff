"""What the last round of learning left for a dataset: a model, and what it learned from."""

import json
from dataclasses import asdict
from pathlib import Path

from pydantic.dataclasses import dataclass

from backends.common.files import write_text
from backends.common.validation import InvalidValue, parse_stored
from studio.datasets.dataset import Dataset
from studio.workspace.home import home

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Check:
    """How a model did on regions that it had not yet learned from."""

    objects: int
    found: int
    false: int


@dataclass(frozen=True)
class Round:
    number: int
    start: str
    """The name of the model that the first round began with."""
    class_keys: list[str]
    """The dataset's key for each of the model's classes, which outlasts a renaming."""
    regions: list[str]
    """The `region_keys` of the dataset as it was."""
    check: Check | None = None
    """Of the round before, on the regions that were new in this one."""


def region_keys(dataset: Dataset) -> list[str]:
    return [
        "{}@{:.1f},{:.1f},{:.1f},{:.1f}".format(sample.id, *region)
        for sample in dataset.samples
        for region in sample.finished
    ]


def present_classes(dataset: Dataset, last: Round) -> list[int | None]:
    """Give the dataset's class for each of the model's, or None if it has been removed."""
    ids: dict[str | None, int] = {key: i for i, key in enumerate(dataset.class_keys)}
    return [ids.get(dataset.merged_keys.get(key, key)) for key in last.class_keys]


def folder_of(dataset: Dataset) -> Path:
    return home() / "teaching" / dataset.id


def weights_of(dataset: Dataset, number: int) -> Path:
    return folder_of(dataset) / f"round-{number}.safetensors"


def last_round(dataset: Dataset) -> Round | None:
    """Read the last round. One that is damaged is none, since the labels can teach it again."""
    try:
        fields = dict(json.loads((folder_of(dataset) / "round.json").read_bytes()))
        if fields.pop("format_version") > FORMAT_VERSION:
            return None
        last = parse_stored(Round, fields)
    except (OSError, InvalidValue, ValueError, KeyError, TypeError):
        return None
    weights = weights_of(dataset, last.number)
    return last if weights.exists() and weights.with_suffix(".json").exists() else None


def save_round(dataset: Dataset, new: Round) -> None:
    """Make a round the last. The model before it stays, since a page may be reading it."""
    stored = {"format_version": FORMAT_VERSION, **asdict(new)}
    write_text(folder_of(dataset) / "round.json", json.dumps(stored))
    kept = {weights_of(dataset, number).stem for number in (new.number, new.number - 1)}
    for file in folder_of(dataset).glob("round-*"):
        if file.stem not in kept:
            file.unlink(missing_ok=True)
