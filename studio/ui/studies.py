"""The studies that screens are showing, kept so that a click on a plot need not score again."""

import secrets
from typing import TYPE_CHECKING, Any

from cachetools import LRUCache
from fastapi import APIRouter
from fastapi.responses import FileResponse

from backends.common.errors import NadirError
from studio.common.progress import Progress
from studio.explorer.session import EXPLORER
from studio.ui.choice import Choice
from studio.ui.downloads import download_folder, zipped

if TYPE_CHECKING:
    from studio.evaluation.study import Study

KEPT = 8
UNASKED_IMAGES = 24
"""A screen runs the models on this many new images by itself; for more it waits to be asked."""

router = APIRouter(prefix="/nadir")
_studies: LRUCache[str, "Study"] = LRUCache(KEPT)


def study_of(choice: Choice, progress: Progress) -> "Study":
    from studio.workflows.scoring import Options, score

    EXPLORER.pull(choice.open_dataset())
    options = Options(
        choice.protocol or None, choice.mapping, True, choice.classes or None,
        choice.group_by or None, scale=choice.scale,
    )  # fmt: skip
    return score(choice.open_dataset(), list(choice.sides.values()), options, progress)


def long_wait(choice: Choice) -> str | None:
    """A sentence, if scoring would first run the models on many images."""
    from studio.workflows.scoring import undetected

    count = undetected(choice.open_dataset(), list(choice.runs.values()))
    if count <= UNASKED_IMAGES:
        return None
    return f"{count:,} images of {choice.dataset} must be detected first."


def keep(study: "Study") -> str:
    _studies[key := secrets.token_hex(8)] = study
    return key


def kept(key: str) -> "Study":
    if not (study := _studies.get(key)):
        raise NadirError("These results have expired; open the Evaluate screen again.")
    return study


@router.post("/crops/{key}/{page}")
def crops(key: str, page: int, selection: dict[str, Any]) -> dict[str, Any]:
    from studio.evaluation.study import Selection
    from studio.reports.crops import crops_of

    return crops_of(kept(key), Selection(**selection), page)


@router.get("/studies/{key}/{kind}")
def take_away(key: str, kind: str) -> FileResponse:
    """The `report`, or the `tables` as a zip."""
    from studio.reports.report import write_report, write_tables

    study, folder = kept(key), download_folder()
    if kind == "report":
        write_report(study, path := folder / "nadir-report.html")
    else:
        write_tables(study, folder / "nadir-tables")
        path = zipped(folder / "nadir-tables")
    return FileResponse(path, filename=path.name)
