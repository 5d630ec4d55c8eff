"""What the strip of thumbnails asks for: a few of a dataset's images at a time."""

from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Response

from backends.common.errors import NadirError
from backends.common.files import stamp
from studio.annotation.editing import status_of
from studio.ui.access import ACCESS
from studio.ui.choice import VIDEOS, Choice
from studio.ui.pickers import images_of
from studio.workspace.datasets import present_name
from studio.workspace.thumbnails import thumbnail_of
from studio.workspace.uploads import is_uploads

MOST_AT_ONCE = 200

router = APIRouter(prefix="/nadir/images")


@router.get("")
def listing(
    dataset: str,
    image: str = "",
    find: str = "",
    start: Annotated[int, Query(ge=0)] = 0,
    count: Annotated[int, Query(ge=0)] = 0,
) -> dict[str, Any]:
    """List a stretch of the images whose names hold `find`, and say where `image` is among them."""
    dataset = present_name(dataset)
    names = _holding(find, dataset)
    shown = names[start : start + min(count, MOST_AT_ONCE)]
    return {
        "noun": "Video" if dataset == VIDEOS else "Image",
        "removable": dataset == VIDEOS or is_uploads(dataset),
        "total": len(names),
        "position": names.index(image) if image in names else None,
        "start": start,
        "items": _items(dataset, shown) if shown else [],
    }


@router.get("/step")
def stepped(dataset: str, step: int, image: str = "", find: str = "") -> dict[str, str | None]:
    """Name the image that lies `step` places after `image`, or the first if that is not listed."""
    names = _holding(find, present_name(dataset))
    if image not in names:
        return {"image": names[0] if names else None}
    return {"image": names[(names.index(image) + step) % len(names)]}


@router.get("/thumbnail")
def thumbnail(dataset: str, image: str, if_none_match: Annotated[str, Header()] = "") -> Response:
    path = _file_of(Choice(present_name(dataset), image))
    headers = {"ETag": f'"{stamp(path)}"', "Cache-Control": "private, no-cache"}
    if if_none_match == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    return Response(thumbnail_of(path).read_bytes(), media_type="image/jpeg", headers=headers)


def _holding(text: str, dataset: str) -> list[str]:
    names = images_of(dataset)
    folded = text.casefold()
    return [name for name in names if folded in name.casefold()] if text else names


def _items(dataset: str, names: list[str]) -> list[dict[str, Any]]:
    if dataset == VIDEOS:
        return [{"name": name, "status": "", "boxes": 0} for name in names]
    samples = map(Choice(dataset).browse_dataset().sample, names)
    return [{"name": s.name, "status": status_of(s), "boxes": s.box_count} for s in samples]


def _file_of(choice: Choice) -> Path:
    path = choice.video or Choice(choice.dataset).browse_dataset().sample(choice.image).path
    if not path.is_file():
        raise NadirError(f"{choice.image} is no longer there.")
    return ACCESS.readable(path)
