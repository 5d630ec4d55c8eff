"""The files and pixels that the page may fetch: only what a screen has offered it."""

import io
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import FileResponse
from PIL import Image

from backends.common.files import stamp
from studio.media.images import image_size
from studio.media.picture import Picture, open_picture
from studio.media.window import Window
from studio.ui.access import ACCESS
from studio.workspace.renditions import MAX_SIDE, rendition

TILE = 512
FOREVER = {"Cache-Control": "private, max-age=31536000, immutable"}

router = APIRouter(prefix="/nadir")
_offered: dict[str, Path] = {}
_opening = Lock()


def file_url(path: Path) -> str:
    """The address holds the file's version, so a browser may keep it for good."""
    _offered[key := stamp(path)] = path
    return f"/nadir/files/{key}"


def picture_of(path: Path) -> dict[str, Any]:
    """What the viewer needs to show an image. A very large one also comes in tiles."""
    width, height = image_size(ACCESS.readable(path))
    tiled = max(width, height) > MAX_SIDE
    tiles = {"tiles": file_url(path).replace("files", "tiles"), "tile": TILE} if tiled else {}
    return {"url": file_url(rendition(path)), "width": width, "height": height, **tiles}


def _known(key: str) -> Path:
    if key not in _offered or not _offered[key].is_file():
        raise HTTPException(404)
    return _offered[key]


@router.get("/files/{key}")
def file(key: str, download: bool = False) -> Response:
    path = _known(key)
    return FileResponse(path, headers=FOREVER, filename=path.name if download else None)


@lru_cache(maxsize=2)
def _picture(key: str) -> Picture:
    return open_picture(_known(key))


@router.get("/tiles/{key}/{level}/{column}/{row}")
def tile(key: str, level: int, column: int, row: int) -> Response:
    """Level 0 is full resolution, and each level above halves it."""
    with _opening:
        picture = _picture(key)
    side, (width, height) = TILE << min(max(level, 0), 16), picture.size
    left, top = column * side, row * side
    if not (0 <= left < width and 0 <= top < height):
        raise HTTPException(404)
    window = Window.scaled(left, top, min(left + side, width), min(top + side, height), TILE / side)
    Image.fromarray(picture.read(window)).save(encoded := io.BytesIO(), "JPEG", quality=90)
    return Response(encoded.getvalue(), media_type="image/jpeg", headers=FOREVER)
