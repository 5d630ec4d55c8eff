"""Pointing a run at its data on another machine, whose workspace has never seen either."""

from dataclasses import replace
from pathlib import Path

from backends.common.errors import NadirError
from studio.common.words import counted
from studio.training.plan import DatasetVersion, Plan, read_plan, save_plan
from studio.training.split import load_split
from studio.workspace.datasets import open_dataset


def relocate(folder: Path, datasets: list[str]) -> None:
    """Give a run the new places of its datasets, in the order that it was first given them."""
    plan = read_plan(folder)
    if len(datasets) != len(plan.datasets):
        wanted = counted(len(plan.datasets), "dataset")
        raise NadirError(f"This run trains on {wanted}; name each, in the first command's order.")
    moved = replace(plan, datasets=list(map(_at_new_place, plan.datasets, datasets)))
    if _ids(moved) != _ids(plan):
        _require_same_data(moved)
        save_plan(moved, folder)


def _at_new_place(version: DatasetVersion, source: str) -> DatasetVersion:
    dataset = open_dataset(source)
    return replace(version, path=str(dataset.source), id=dataset.id)


def _ids(plan: Plan) -> list[str]:
    return [version.id for version in plan.datasets]


def _require_same_data(plan: Plan) -> None:
    """Refuse other data, or a copy that has not all arrived."""
    digest = load_split(plan).digest
    if plan.data_digest not in ("", digest):
        raise NadirError(
            "These images or labels differ from those that the run trains on; "
            "name a whole copy of its data, or start a new run."
        )
