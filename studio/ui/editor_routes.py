"""What the label editor calls. These routes need no session, so they outlast a restart."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Body

from backends.common.errors import NadirError
from studio.annotation import editing
from studio.datasets.dataset import Dataset
from studio.datasets.revisions import Edit, Json
from studio.ui.choice import dataset_named, spec_of
from studio.ui.pictures import picture_of
from studio.workspace.datasets import library
from studio.workspace.models import find_model

router = APIRouter(prefix="/nadir/editor")


def _dataset(source: str) -> Dataset:
    """By its path, which stays the same when it is renamed."""
    name = next((entry.name for entry in library().values() if entry.path == source), None)
    if name is None:
        raise NadirError(f"{Path(source).name} is no longer in the library; add it again.")
    return dataset_named(name)


def _classes(dataset: Dataset) -> list[Json]:
    return [
        {"key": key, "name": n} for key, n in zip(dataset.class_keys, dataset.classes, strict=True)
    ]


def _tally(dataset: Dataset) -> dict[str, int]:
    statuses = [editing.status_of(sample) for sample in dataset.samples]
    return {status: statuses.count(status) for status in ("done", "in progress", "unlabelled")}


@router.get("/image")
def image(source: str, name: str) -> Json:
    dataset = _dataset(source)
    (edit, base), names = editing.load(dataset, name), list(dataset.by_name)
    position = names.index(name)
    return {
        "picture": picture_of(dataset.by_name[name].path),
        "edit": asdict(edit),
        "base": base,
        "status": editing.status_of(dataset.by_name[name]),
        "classes": _classes(dataset),
        "tally": _tally(dataset),
        "previous": names[position - 1],
        "next": names[(position + 1) % len(names)],
    }


@router.post("/save")
def save(source: str, name: str, base: int, edit: Edit, origin: str = "editor") -> Json:
    number = editing.save(_dataset(source), name, edit, base, origin[:80])
    return {"number": number, "tally": _tally(_dataset(source))}


@router.get("/history")
def history(source: str, name: str) -> list[Json]:
    return editing.history(_dataset(source), name)


@router.get("/revision")
def revision(source: str, name: str, number: int) -> Json:
    """An image as it was at a revision. At 0, as the user's own files have it."""
    return asdict(editing.load_revision(_dataset(source), name, number))


@router.post("/class")
def name_class(source: str, name: Annotated[str, Body(embed=True)], key: str | None = None) -> Json:
    key = editing.name_class(_dataset(source), name, key)
    return {"key": key, "classes": _classes(_dataset(source))}


@router.get("/proposals")
def propose(source: str, name: str, model: str, scale: float | None = None) -> dict[str, Any]:
    from studio.annotation.proposals import proposals

    chosen = find_model(spec_of(model)).scaled(scale)
    boxes = proposals(chosen, _dataset(source).sample(name).path)
    return {"model": chosen.name, "threshold": chosen.card.threshold, "boxes": boxes}
