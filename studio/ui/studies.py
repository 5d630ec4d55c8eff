"""The studies that screens are showing, kept so that a click on a plot need not score again."""

import hashlib
from dataclasses import replace
from threading import Lock
from typing import TYPE_CHECKING, Any

from cachetools import LRUCache
from fastapi import APIRouter

from backends.common.errors import NadirError
from studio.common.progress import Progress, quietly
from studio.explorer.session import EXPLORER
from studio.ui import run_drops, saving, slicing
from studio.ui.choice import Choice, usual_threshold
from studio.workspace.runs import Run

if TYPE_CHECKING:
    from studio.evaluation.study import Study
    from studio.workflows.scoring import Options

KEPT = 8
UNASKED_IMAGES = 24
"""A screen runs the models on this many new images by itself; for more it waits to be asked."""

router = APIRouter(prefix="/nadir")
router.include_router(saving.router)
router.include_router(run_drops.router)
router.include_router(slicing.router)
_studies: LRUCache[str, "Study"] = LRUCache(KEPT)
_keeping = Lock()


def options_of(choice: Choice) -> "Options":
    from studio.workflows.scoring import Options

    return Options(
        protocol=choice.protocol or None,
        mapping=choice.mapping,
        lenient_mapping=True,
        group_by=choice.group_by or None,
        split=choice.split or None,
        geometry=choice.options.get("geometry"),
    )


def study_of(choice: Choice, progress: Progress) -> "Study":
    """Score the chosen runs, and count their errors at the thresholds that the viewer shows."""
    from studio.workflows.scoring import score

    EXPLORER.pull(choice.browse_dataset())
    study = score(choice.open_dataset(), list(choice.runs.values()), options_of(choice), progress)
    try:
        study = slicing.sliced(study, slicing.sources_of(choice))
    except NadirError as error:
        # The attributes may have been chosen for another dataset, which must not hide the scores.
        study = replace(study, notes=[*study.notes, f"The images are not sliced. {error}"])
    return at_shown_thresholds(study, choice.thresholds)


def at_shown_thresholds(study: "Study", moved: dict[str, float]) -> "Study":
    """Count each side's errors where its slider was moved to, or else at its usual confidence."""
    models = [
        replace(model, chosen_threshold=moved.get(side, usual_threshold(model.predictions)))
        for side, model in study.sides.items()
    ]
    return replace(study, models=models)


def long_wait(choice: Choice, runs: list[Run] | None = None) -> str | None:
    """Say so, if scoring these runs, or A and B, would first run models on many images."""
    from studio.workflows.scoring import undetected

    runs = runs or list(choice.runs.values())
    count = undetected(choice.browse_dataset(), runs, choice.split or None)
    if count <= UNASKED_IMAGES:
        return None
    return f"{count:,} images of {choice.dataset} must be detected first."


def keep(study: "Study", choice: Choice) -> str:
    """Keep a study, under a key that it gets again if it is scored anew with the same numbers."""
    numbers = [(m.name, m.key, m.numbering, m.threshold, m.metrics) for m in study.models]
    facts = (choice.address, choice.mapping, study.scope, numbers)
    key = hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
    with _keeping:
        _studies[key] = study
    return key


def kept(key: str, choice: Choice, progress: Progress = quietly) -> "Study":
    """Return the study that a screen is showing. After a restart it is scored again."""
    with _keeping:
        study = _studies.get(key)
    if study:
        return study
    if not long_wait(choice):
        scored_again = study_of(choice, progress)
        if keep(scored_again, choice) == key:
            return scored_again
    raise NadirError("The labels or runs have changed since this was scored; reload the page.")


@router.post("/crops/{key}/{page}")
def crops(key: str, page: int, address: str, selection: dict[str, Any]) -> dict[str, Any]:
    from studio.evaluation.study import Selection
    from studio.reports.crops import crops_of

    return crops_of(kept(key, Choice.from_address(address)), Selection(**selection), page)


@router.get("/gallery/{key}/{page}")
def gallery(key: str, page: int, address: str, column: str, descending: bool) -> dict[str, Any]:
    from studio.reports.gallery import gallery_of

    return gallery_of(kept(key, Choice.from_address(address)), column, descending, page)
