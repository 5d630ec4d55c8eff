"""What the editor calls to learn from finished regions, and to get the taught model's boxes."""

from contextlib import suppress
from dataclasses import asdict
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Body, Query

from backends.common.errors import NadirError
from backends.registry import DEFAULT_PAIR
from studio.datasets.dataset import Dataset
from studio.datasets.revisions import Json
from studio.teaching.background import BACKGROUND, Job
from studio.teaching.examples import taught_classes
from studio.teaching.keeping import keep_model, model_name
from studio.teaching.rounds import Round, last_round, present_classes, region_keys
from studio.ui.choice import run_of
from studio.ui.editor_lookup import dataset_of, image_of
from studio.workspace.models import model_names

router = APIRouter(prefix="/teaching")
MOST_DOUBTFUL = 5000
"""Of the proposals below the threshold. Those above it are counted, so all are sent."""
Coordinate = Annotated[float, Query(allow_inf_nan=False)]


@router.post("/update")
def update(source: str, name: str = "", run: str = "") -> Json:
    """Start a round if the regions or classes are not those last learned; give the state."""
    dataset = dataset_of(source, name)
    material = _material(dataset)
    with BACKGROUND.lock:
        job = BACKGROUND.job_of(dataset.id)
        is_settled = job and (job.is_active or job.material == material)
        last = last_round(dataset)
        if not is_settled and material != _learned(last) and taught_classes(dataset):
            BACKGROUND.submit(dataset.id, Job("learn", str(dataset.source), _start(run), material))
        return _state(dataset)


@router.post("/learn")
def learn_again(source: str, run: str = "") -> Json:
    dataset = dataset_of(source)
    job = Job("learn", str(dataset.source), _start(run), _material(dataset))
    BACKGROUND.submit(dataset.id, job)
    return _state(dataset)


@router.post("/cancel")
def cancel(source: str) -> Json:
    dataset = dataset_of(source)
    with BACKGROUND.lock:
        BACKGROUND.cancel(dataset.id)
        if job := BACKGROUND.job_of(dataset.id):
            # Regions that were finished meanwhile must not start it again at once.
            job.material = _material(dataset)
    return _state(dataset)


@router.post("/warm")
def warm() -> Json:
    BACKGROUND.warm_up()
    return {}


@router.post("/keep")
def keep(source: str, old_classes: Annotated[bool, Body(embed=True)]) -> Json:
    """Add the taught model to the library. Keeping its starting classes takes more training."""
    dataset = dataset_of(source)
    last = _last(dataset)
    if old_classes:
        BACKGROUND.submit(dataset.id, Job("keep", str(dataset.source), last.start, _learned(last)))
        return _state(dataset)
    return _state(dataset) | {"kept": keep_model(dataset, last)}


@router.get("/proposals")
def proposals(source: str, name: str, id: str = "", x: Coordinate = 0, y: Coordinate = 0) -> Json:
    """Give the last model's boxes and the region to label next. `x` and `y` are in view."""
    from backends.common.detections import above, corners_of, rows_of
    from studio.annotation.proposals import shape_of
    from studio.teaching.proposals import propose
    from studio.teaching.suggestion import suggest_region

    dataset, name = image_of(source, name, id)
    sample = dataset.sample(name)
    last = _last(dataset)
    found, frame, card = propose(dataset, last, sample, (x, y))
    classes = present_classes(dataset, last)
    corners = corners_of(found)
    most = len(above(found, card.threshold)) + MOST_DOUBTFUL
    boxes = []
    for i, (box, score, own_class) in enumerate(islice(rows_of(found), most)):
        if (class_id := classes[own_class]) is not None:
            shape = shape_of(box, None if corners is None else corners[i])
            kind = {"class": dataset.class_keys[class_id], "name": dataset.classes[class_id]}
            boxes.append({**shape, **kind, "confidence": round(score, 3)})
    return {
        "model": model_name(dataset),
        "classes": [dataset.class_keys[i] for i in classes if i is not None],
        "threshold": card.threshold,
        "boxes": boxes,
        "frame": None if frame == (0, 0, *sample.size) else frame,
        "suggestion": suggest_region(found, card.threshold, sample),
    }


def _material(dataset: Dataset) -> list[str]:
    return [*region_keys(dataset), *(dataset.class_keys[i] for i in taught_classes(dataset))]


def _learned(last: Round | None) -> list[str]:
    return [*last.regions, *last.class_keys] if last else []


def _last(dataset: Dataset) -> Round:
    if last := last_round(dataset):
        return last
    raise NadirError("Nothing has been learned yet; finish a region that has objects.")


def _start(run: str) -> str:
    """Name the chosen model if it is one of the library's YOLOs, which learn in few steps."""
    with suppress(NadirError):
        chosen = run_of(run) if run else None
        # The page's usual choice gives way to its baseline, whose rounds are shorter.
        if chosen and chosen.is_model and chosen.source in {*model_names()} - {DEFAULT_PAIR[1]}:
            model = chosen.model()
            if model.kind == "checkpoint" and model.card.architecture.get("family") == "yolo":
                return chosen.source
    return DEFAULT_PAIR[0]


def _state(dataset: Dataset) -> Json:
    job = BACKGROUND.job_of(dataset.id)
    state: Json = {"regions": len(region_keys(dataset)), "job": None, "round": None}
    if job:
        shown = ("kind", "state", "share", "problem", "kept", "is_active")
        state["job"] = {key: getattr(job, key) for key in shown}
    if last := last_round(dataset):
        state["round"] = asdict(last) | {"regions": len(last.regions)}
    return state
