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
from studio.ui import run_drops, saving
from studio.ui.choice import Choice, usual_threshold

if TYPE_CHECKING:
    from studio.evaluation.study import Study

KEPT = 8
UNASKED_IMAGES = 24
"""A screen runs the models on this many new images by itself; for more it waits to be asked."""

router = APIRouter(prefix="/nadir")
router.include_router(saving.router)
router.include_router(run_drops.router)
_studies: LRUCache[str, "Study"] = LRUCache(KEPT)
_keeping = Lock()


def study_of(choice: Choice, progress: Progress) -> "Study":
    """Score the chosen runs, and count their errors at the thresholds that the viewer shows."""
    from studio.workflows.scoring import Options, score

    EXPLORER.pull(choice.browse_dataset())
    options = Options(
        protocol=choice.protocol or None,
        mapping=choice.mapping,
        lenient_mapping=True,
        group_by=choice.group_by or None,
        split=choice.split or None,
    )
    study = score(choice.open_dataset(), list(choice.runs.values()), options, progress)
    models = [
        replace(m, chosen_threshold=choice.thresholds.get(side, usual_threshold(m.predictions)))
        for side, m in study.sides.items()
    ]
    return replace(study, models=models)


def long_wait(choice: Choice) -> str | None:
    """Say so, if scoring would first run the models on many images."""
    from studio.workflows.scoring import undetected

    count = undetected(choice.browse_dataset(), list(choice.runs.values()), choice.split or None)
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
