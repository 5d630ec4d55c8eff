"""What the label editor calls. These routes need no session, so they outlast a restart."""

from collections import Counter
from dataclasses import asdict
from itertools import islice
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Body

from studio.annotation import classes, editing, neighbours
from studio.common.words import counted
from studio.datasets.dataset import Dataset
from studio.datasets.labels import Labels
from studio.datasets.revisions import Edit, Json
from studio.ui import assist_routes, teaching_routes
from studio.ui.ahead import AHEAD
from studio.ui.choice import run_of
from studio.ui.editor_lookup import dataset_of, image_of
from studio.ui.pictures import picture_of

router = APIRouter(prefix="/nadir/editor")
router.include_router(teaching_routes.router)
router.include_router(assist_routes.router)
STATUSES = ("done", "in progress", "unlabelled")
IMAGES_ASKED = 20


def _classes(dataset: Dataset) -> list[Json]:
    return [
        {"key": key, "name": n} for key, n in zip(dataset.class_keys, dataset.classes, strict=True)
    ]


def _is_oriented(dataset: Dataset, name: str) -> bool:
    """Tell whether most objects have corners, in this image and the first labelled ones."""
    labelled = islice((sample for sample in dataset.samples if sample.box_count), IMAGES_ASKED)
    objects = Labels.join([s.labels for s in (dataset.sample(name), *labelled)]).objects
    return bool(2 * np.isfinite(objects.corners[:, 0]).sum() > len(objects))


def _summary(dataset: Dataset, name: str) -> Json:
    """Give what the editor says about the whole dataset, which any save may change."""
    statuses = Counter(map(editing.status_of, dataset.samples))
    others = sorted(dataset.outdated.keys() - {name})
    text = f"The files of {counted(len(others), 'edited image')} were changed outside Nadir."
    return {
        "tally": {status: statuses[status] for status in STATUSES},
        "merged": dataset.merged_keys,
        "outdated": {
            "change": dataset.outdated.get(name),
            "others": {"text": text, "first": others[0]} if others else None,
        },
    }


@router.get("/image")
def image(source: str, name: str, id: str = "", step: int = 0) -> Json:
    """Give an image to edit. With a step, the first in that direction that can be read."""
    dataset, name = image_of(source, name, id)
    name, passed = neighbours.first_readable(dataset, name, step, picture_of)
    sample = dataset.sample(name)
    edit, base = editing.load(dataset, name)
    names = list(dataset.by_name)
    position = names.index(name)
    return {
        "id": sample.id,
        "name": name,
        "passed": passed,
        "dataset": dataset.id,
        "oriented": _is_oriented(dataset, name),
        "picture": picture_of(sample.path),
        "edit": asdict(edit),
        "base": base,
        "seen": editing.files_version(dataset, name),
        "status": editing.status_of(sample),
        "classes": _classes(dataset),
        "previous": names[position - 1],
        "next": names[(position + 1) % len(names)],
        **_summary(dataset, name),
    }


@router.post("/save")
def save(
    source: str,
    name: str,
    base: int,
    edit: Edit,
    id: str = "",
    origin: str = "editor",
    seen: str = "",
) -> Json:
    dataset, name = image_of(source, name, id)
    number = editing.save(dataset, name, edit, base, origin[:80], seen[:80])
    return {"number": number, "summary": _summary(dataset_of(source), name)}


@router.post("/settle")
def settle(source: str, name: str, keep: Annotated[bool, Body(embed=True)], id: str = "") -> Json:
    """Choose between an image's edit and its files, which were changed after it."""
    dataset, name = image_of(source, name, id)
    if name in dataset.outdated and keep:
        editing.keep_edit(dataset, name)
    elif name in dataset.outdated:
        editing.use_files(dataset, dataset.sample(name).id)
    return {}


@router.get("/history")
def history(source: str, name: str, id: str = "") -> list[Json]:
    return editing.history(*image_of(source, name, id))


@router.get("/revision")
def revision(source: str, name: str, number: int, id: str = "") -> Json:
    """Give an image as it was at a revision. At 0, as the user's own files have it."""
    return asdict(editing.load_revision(*image_of(source, name, id), number))


@router.post("/class")
def name_class(source: str, name: Annotated[str, Body(embed=True)], key: str | None = None) -> Json:
    key = classes.name_class(dataset_of(source), name, key)
    return {"key": key, "classes": _classes(dataset_of(source))}


@router.post("/class/merge")
def merge_class(
    source: str, key: str, into: Annotated[str | None, Body(embed=True)] = None
) -> Json:
    """Merge a class into another, or remove it. Restoring `before` takes that back."""
    dataset = dataset_of(source)
    return {"text": classes.merge_class(dataset, key, into), "before": dataset.revision}


@router.get("/class/history")
def class_history(source: str) -> list[Json]:
    return editing.history(dataset_of(source), None)


@router.post("/class/restore")
def restore_classes(source: str, number: Annotated[int, Body(embed=True)]) -> Json:
    classes.restore_classes(dataset_of(source), number)
    return {}


@router.get("/proposals")
def propose(source: str, name: str, run: str) -> dict[str, Any]:
    from studio.annotation.proposals import proposals

    model = run_of(run).model()
    dataset = dataset_of(source, name)
    AHEAD.wait_for(model, dataset.sample(name))
    boxes = proposals(model, dataset, name)
    AHEAD.after(dataset, name, [model])
    return {"model": model.name, "threshold": model.card.threshold, "boxes": boxes}
