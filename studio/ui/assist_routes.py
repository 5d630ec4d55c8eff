"""What the editor calls to find boxes like some examples, and the box for a click."""

from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Annotated

import numpy as np
from fastapi import APIRouter
from pydantic import BaseModel, Field, FiniteFloat

from backends.common.detections import corners_of
from backends.common.files import stamp
from studio.assist.sam_weights import Download, cached_weights
from studio.datasets.labels import MAX_BOXES
from studio.datasets.revisions import Json
from studio.media.picture import Picture, open_picture
from studio.ui.editor_lookup import image_of

if TYPE_CHECKING:
    import supervision as sv

    from studio.assist.similar import Search

Point = tuple[FiniteFloat, FiniteFloat]
Box = tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
Boxes = Annotated[list[Box], Field(max_length=MAX_BOXES)]

router = APIRouter()
SAM_DOWNLOAD = Download()
_SEARCHING = Lock()


class SimilarRequest(BaseModel):
    examples: Annotated[tuple[tuple[FiniteFloat, ...], ...], Field(max_length=MAX_BOXES)]
    """Four sides each, or the eight coordinates of four corners."""
    around: Point | None = None
    accepted: Boxes = []
    rejected: Boxes = []


@router.post("/similar")
def similar(source: str, name: str, asked: SimilarRequest, id: str = "") -> Json:
    """Rank the rest. The same examples again reuse their search, so a decision costs little."""
    from studio.assist.similar import THRESHOLD

    path = _path(source, name, id)
    with _SEARCHING:
        search = _search(path, stamp(path), asked.examples, asked.around)
    found = search.ranked(np.reshape(asked.accepted, (-1, 4)), np.reshape(asked.rejected, (-1, 4)))
    searched = search.window[:4]
    part = None if searched == (0, 0, *search.size) else searched
    return {"boxes": _shapes(found), "threshold": THRESHOLD, "part": part}


@router.get("/click")
def click(
    source: str,
    name: str,
    x: float,
    y: float,
    id: str = "",
    oriented: bool = False,
    more: bool = False,
) -> Json:
    """Give a click's alternatives. `more` asks SAM even where the detector is sure.

    It never waits for SAM's weights, but starts to fetch them.
    """
    from studio.assist.click import Click

    path = _path(source, name, id)
    found = Click(_picture(path, stamp(path)), x, y)
    sam = "unasked"
    if more or not found.is_sure:
        weights = cached_weights()
        sam = "asked" if weights else "missing"
        if weights:
            found.ask_sam(weights)
        else:
            SAM_DOWNLOAD.start()
    return {"boxes": _shapes(found.ranked(oriented)), "sam": sam}


@router.get("/sam")
def sam_download() -> Json:
    download = SAM_DOWNLOAD
    return {"running": download.is_running, "share": download.share, "problem": download.problem}


def _path(source: str, name: str, id: str) -> Path:
    dataset, name = image_of(source, name, id)
    return dataset.sample(name).path


@lru_cache(maxsize=1)
def _picture(path: Path, version: str) -> Picture:
    return open_picture(path)


@lru_cache(maxsize=4)
def _search(
    path: Path, version: str, examples: tuple[tuple[float, ...], ...], around: Point | None
) -> "Search":
    from studio.assist.similar import Search

    are_corners = {len(example) for example in examples} == {8}
    boxes = np.reshape(examples, (-1, 4, 2)) if are_corners else examples
    return Search(_picture(path, version), boxes, around)


def _shapes(found: "sv.Detections") -> list[Json]:
    assert found.confidence is not None
    shapes: list[Json] = [
        {"box": box, "confidence": round(confidence, 3)}
        for box, confidence in zip(
            found.xyxy.round(1).tolist(), found.confidence.tolist(), strict=True
        )
    ]
    if (corners := corners_of(found)) is not None:
        for shape, points in zip(shapes, corners.reshape(-1, 8).round(1).tolist(), strict=True):
            shape["corners"] = points
    return shapes
