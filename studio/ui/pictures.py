"""The files and pixels that the page may fetch: only what a screen has offered it."""

import io
import os
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import FileResponse
from PIL import Image

from backends.common.files import atomic_write, stamp
from studio.media.images import image_size
from studio.media.picture import Picture, open_picture
from studio.media.window import Window
from studio.ui.access import ACCESS
from studio.workspace.home import home
from studio.workspace.renditions import MAX_SIDE, rendition

TILE = 512
FOREVER = {"Cache-Control": "private, max-age=31536000, immutable"}

router = APIRouter(prefix="/nadir")
_opening = Lock()


def file_url(path: Path) -> str:
    """Offer one version of a file to the page, at an address that a browser may keep for good.

    The offer is noted on disk, so an open page can still zoom and seek after a restart.
    """
    key = stamp(path)
    if not _offer(key).exists():
        with atomic_write(_offer(key)) as draft:
            draft.write_bytes(os.fsencode(path.absolute()))
    return f"/nadir/files/{key}"


def picture_of(path: Path) -> dict[str, Any]:
    """What the viewer needs to show an image. A very large one also comes in tiles."""
    width, height = image_size(ACCESS.readable(path))
    tiled = max(width, height) > MAX_SIDE
    tiles = {"tiles": file_url(path).replace("files", "tiles"), "tile": TILE} if tiled else {}
    return {"url": file_url(rendition(path)), "width": width, "height": height, **tiles}


def _offer(key: str) -> Path:
    return home() / "cache" / "offered" / key


def _known(key: str) -> Path:
    if not (key.isalnum() and len(key) < 64 and _offer(key).is_file()):
        raise HTTPException(404)
    path = Path(os.fsdecode(_offer(key).read_bytes()))
    # The offer may be from a server that was allowed other folders.
    permitted = path.is_relative_to(home() / "cache") or ACCESS.may_read(path)
    if not (permitted and path.is_file() and stamp(path) == key):
        raise HTTPException(404)
    return path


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
    side = TILE << min(max(level, 0), 16)
    width, height = picture.size
    left = column * side
    top = row * side
    if not (0 <= left < width and 0 <= top < height):
        raise HTTPException(404)
    window = Window.scaled(left, top, min(left + side, width), min(top + side, height), TILE / side)
    Image.fromarray(picture.read(window)).save(encoded := io.BytesIO(), "JPEG", quality=90)
    return Response(encoded.getvalue(), media_type="image/jpeg", headers=FOREVER)
