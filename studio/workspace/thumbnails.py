"""Small pictures of images and videos, made once."""

from pathlib import Path

from PIL import Image

from backends.common.errors import NadirError
from backends.common.files import atomic_write, stamp
from studio.media.images import browser_ready
from studio.media.picture import open_picture
from studio.media.video import VIDEO_SUFFIXES, read_frames
from studio.media.window import Window
from studio.workspace.home import home
from studio.workspace.renditions import MAX_SIDE

SIDE = 192


def thumbnail_of(path: Path) -> Path:
    """Return a JPEG of an image, or of a video's first frame."""
    file = home() / "cache" / "thumbnails" / f"{stamp(path)}.jpg"
    if not file.exists():
        with atomic_write(file) as draft:
            _shrunk(path).save(draft, quality=80)
    return file


def _shrunk(path: Path) -> Image.Image:
    if path.suffix.lower() in VIDEO_SUFFIXES:
        return _fitted(Image.fromarray(next(read_frames(path)).pixels))
    if not browser_ready(path, MAX_SIDE):
        picture = open_picture(path)
        return Image.fromarray(picture.read(Window.whole(picture.size, SIDE)))
    try:
        # Pillow decodes a JPEG at a fraction of its size for this.
        with Image.open(path) as image:
            return _fitted(image)
    except OSError:
        raise NadirError(f"{path.name} is damaged; copy it again.") from None


def _fitted(image: Image.Image) -> Image.Image:
    image.thumbnail((SIDE, SIDE))
    return image.convert("RGB")
