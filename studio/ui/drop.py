"""Whatever is dropped on the page: photos, a video, a dataset, a model or runs."""

import shutil
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Body

from backends.common.errors import NadirError
from backends.registry import DEFAULT_PAIR
from studio.common.progress import Progress, tracked
from studio.common.words import counted
from studio.media.files import visible_files
from studio.ui.choice import NO_MODEL, SIDES, VIDEOS, Choice
from studio.ui.frame import Frame
from studio.ui.pickers import images_of
from studio.ui.run_drops import drop_folder
from studio.ui.screens.library_datasets import add_permitted
from studio.ui.widgets import note, tell, warn
from studio.ui.work import Updates
from studio.workspace.datasets import SAMPLE
from studio.workspace.dropped import Kind, holds_a_dataset, keep_dataset, keep_model, kind_of
from studio.workspace.run_folders import import_run_folder
from studio.workspace.runs import find_run
from studio.workspace.uploads import delete_upload, keep_media, uploads_dataset

MOST_WARNINGS = 5

router = APIRouter(prefix="/nadir")


@router.post("/dropped")
def classify(paths: Annotated[list[str], Body()]) -> Kind:
    """Say what some files are before any is copied, since most of a run's folder is not needed."""
    return kind_of(paths)


def wire(frame: Frame) -> None:
    def dropped(progress: Progress, choice: Choice, event: dict[str, Any]) -> Updates:
        folder = drop_folder(str(event["drop"]))
        try:
            return frame.go(**take(folder, choice, progress))
        finally:
            shutil.rmtree(folder.parent, ignore_errors=True)

    def failed(progress: Progress, choice: Choice, event: dict[str, Any]) -> Updates:
        raise NadirError(str(event["message"]))

    def question(choice: Choice, event: dict[str, Any]) -> str:
        return f"Delete Nadir's copy of {choice.image}? Your own file stays where it is."

    def removed(progress: Progress, choice: Choice, event: dict[str, Any]) -> Updates:
        names = images_of(choice.dataset)
        delete_upload(choice.video or choice.sample.path)
        position = names.index(choice.image)
        neighbours = names[position + 1 :] or names[:position][::-1]
        return frame.go(image=neighbours[0]) if neighbours else frame.go(dataset=SAMPLE)

    frame.act([frame.drop.component.dropped], dropped, repeatable=True)
    frame.act([frame.drop.component.failed], failed, repeatable=True)
    frame.confirm([frame.strip.component.remove], question, "Delete", removed)


def take(folder: Path, choice: Choice, progress: Progress) -> dict[str, Any]:
    """Put a drop's files where they belong, and give the changes that bring them on screen."""
    files = visible_files(folder)
    kind = kind_of([file.relative_to(folder).as_posix() for file in files])
    if kind == "media":
        return _media(files, choice, progress)
    if kind == "model":
        name = keep_model(files)
        tell(f"{name} is in the library, and is now the chosen model.")
        return {"b": name}
    if kind == "dataset":
        name = keep_dataset(folder, lambda path: add_permitted(path, progress))
    elif kind == "zip" and holds_a_dataset(files[0]):
        name = add_permitted(files[0], progress)
    else:
        return _runs(folder, choice)
    tell(f"A copy of {name} is in the library.")
    return {"dataset": name}


def _media(files: list[Path], choice: Choice, progress: Progress) -> dict[str, Any]:
    kept = []
    refusals = []
    for file in tracked(files, "Checking the files", progress):
        try:
            kept.append(keep_media(file))
        except NadirError as error:
            refusals.append(str(error))
    for refusal in refusals[:MOST_WARNINGS]:
        warn(refusal)
    if others := refusals[MOST_WARNINGS:]:
        warn(f"{counted(len(others), 'other file')} could not be used either.")
    if not kept:
        return {}
    images = [path for path in kept if path.parent.name == "uploads"]
    shows_it = choice.screen == "compare" or (images and choice.screen in ("explain", "annotate"))
    return {
        "dataset": uploads_dataset() if images else VIDEOS,
        "image": (images or kept)[0].name,
        **({} if shows_it else {"screen": "detect"}),
        **_models_for_predictions(choice),
    }


def _models_for_predictions(choice: Choice) -> dict[str, str]:
    """Put the default models in place of imported predictions, which know no new photo."""
    return {
        side: usual
        for side, usual in zip(SIDES, DEFAULT_PAIR, strict=True)
        if (run := getattr(choice, side)) not in ("", NO_MODEL) and not find_run(run).is_model
    }


def _runs(folder: Path, choice: Choice) -> dict[str, Any]:
    runs, others = import_run_folder(folder)
    if others:
        note(f"Left out {counted(len(others), 'file')} without predictions, such as {others[0]}.")
    listed = filter(None, [choice.options.get("runs"), *(run.id for run in runs)])
    return {"screen": "evaluate", "options": {"runs": ",".join(listed), "grouping": "1"}}
