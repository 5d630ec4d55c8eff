"""A file that a browser can show, for any image."""

from pathlib import Path

from PIL import Image

from backends.common.files import atomic_write, stamp
from studio.media.images import browser_ready
from studio.media.picture import open_picture
from studio.media.window import Window
from studio.workspace.home import home

MAX_SIDE = 8192
"""Of an image that a browser is given whole."""
OVERVIEW_SIDE = 4096


def rendition(path: Path) -> Path:
    """Return the file if a browser shows what the models see, and otherwise a JPEG of that."""
    if browser_ready(path, MAX_SIDE):
        return path
    file = home() / "cache" / "renditions" / f"{stamp(path)}.jpg"
    if not file.exists():
        picture = open_picture(path)
        window = Window.whole(
            picture.size, MAX_SIDE if max(picture.size) <= MAX_SIDE else OVERVIEW_SIDE
        )
        with atomic_write(file) as draft:
            Image.fromarray(picture.read(window)).save(draft, quality=93, subsampling=0)
    return file
