"""Pointing a run at its data on another machine, whose workspace has never seen either."""

from dataclasses import replace
from pathlib import Path

from backends.common.errors import NadirError
from studio.common.words import counted
from studio.training.batches import source_for
from studio.training.image_cache import ImageCache
from studio.training.plan import DatasetVersion, Plan, read_plan, save_plan
from studio.training.split import load_split, present_path
from studio.workspace.datasets import open_dataset


def relocate(folder: Path, datasets: list[str]) -> None:
    """Give a run the new places of its datasets, in the order that it was first given them."""
    plan = read_plan(folder)
    if all(present_path(version).exists() for version in plan.datasets):
        return
    if len(datasets) != len(plan.datasets):
        wanted = counted(len(plan.datasets), "dataset")
        raise NadirError(f"This run trains on {wanted}; name each, in the first command's order.")
    moved = replace(plan, datasets=list(map(_at_new_place, plan.datasets, datasets)))
    _require_same_size(moved)
    save_plan(moved, folder)


def _at_new_place(version: DatasetVersion, source: str) -> DatasetVersion:
    dataset = open_dataset(source)
    return replace(version, path=str(dataset.source), id=dataset.id)


def _require_same_size(plan: Plan) -> None:
    """Refuse other data, or a copy that has not all arrived."""
    inputs = len(source_for(ImageCache(load_split(plan).training), plan.recipe))
    if plan.inputs_per_epoch not in (0, inputs):
        raise NadirError(
            f"This run trains on {counted(plan.inputs_per_epoch, 'image')}, and this data gives "
            f"{inputs:,}; name a whole copy of the same data."
        )
