"""Every image becomes upright RGB uint8 here, once."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps

from backends.common.errors import NadirError
from backends.detector import GREY, Pixels
from studio.media.window import Window

if TYPE_CHECKING:
    from studio.media.raster import Raster

RASTER_SUFFIXES = {".tif", ".tiff", ".png", ".jp2", ".j2k"}
RASTER_SIGNATURES = (b"II", b"MM", b"\x00\x00\x00\x0cjP", b"\xff\x4f\xff\x51")
"""TIFF in both byte orders, and JPEG 2000 with and without its container."""
IMAGE_SUFFIXES = {".jpg", ".jpeg", ".bmp", ".webp", ".mpo", *RASTER_SUFFIXES}
UNREADABLE_IMAGE_SUFFIXES = {
    *(".heic", ".heif", ".avif", ".jxl", ".gif", ".psd", ".exr", ".tga", ".ppm", ".pgm"),
    *(".dng", ".arw", ".cr2", ".cr3", ".nef", ".orf", ".raf", ".rw2", ".iiq"),
    *(".ecw", ".sid", ".ntf", ".nitf", ".vrt", ".img"),
}
"""Of files that users take for images, which are named and not passed over in silence."""
MAX_PIXELS = 400_000_000
"""Of an image that is decoded whole."""
LARGE_PIXELS = 100_000_000
"""Above this, an image is read in ways that save memory."""
FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")
QUARTER_TURNS = {5, 6, 7, 8}

# Aerial mosaics pass Pillow's own limit; `_opened` applies ours.
Image.MAX_IMAGE_PIXELS = None


def unreadable_format(name: str) -> str:
    """Say that a file with one of `UNREADABLE_IMAGE_SUFFIXES` cannot be read."""
    return f"{name} is in a format that Nadir does not read; save it as JPEG, PNG or TIFF."


def too_large_for_memory(path: Path) -> NadirError:
    return NadirError(
        f"{path.name} is damaged or needs more memory than is free; save it as a tiled TIFF."
    )


def sidecars(path: Path) -> list[Path]:
    """Name the files beside an image that may hold its map coordinates or its mask."""
    suffix = path.suffix
    world_files = [f"{suffix[:2]}{suffix[-1:]}w", f"{suffix}w", ".wld"] if suffix else []
    ends = [*world_files, ".prj", f"{suffix}.aux.xml", f"{suffix}.msk"]
    spellings = (spelling for end in ends for spelling in (end, end.lower(), end.upper()))
    return [path.with_name(path.stem + end) for end in dict.fromkeys(spellings)]


def raster_of(path: Path) -> "Raster | None":
    """Open a file as a raster, unless it is an ordinary picture that Pillow reads rightly."""
    if path.suffix.lower() not in RASTER_SUFFIXES or not path.is_file():
        return None
    with path.open("rb") as file:
        start = file.read(25)
    # Pillow keeps only the high byte of a 16-bit colour PNG, which leaves 12-bit data black.
    is_deep_png = start.startswith(b"\x89PNG") and start[24:] == b"\x10"
    if not (is_deep_png or start.startswith(RASTER_SIGNATURES)):
        return None
    from studio.media.raster import Raster

    raster = Raster(path)
    return None if raster.is_plain and math.prod(raster.size) <= LARGE_PIXELS else raster


def read_image(path: Path) -> Pixels:
    if raster := raster_of(path):
        _check_size(path, raster.size)
        return raster.read(Window.scaled(0, 0, *raster.size, 1))
    with _opened(path) as image:
        if _reads_by_strips(image):
            from studio.media.large_photo import read_by_strips

            return read_by_strips(path, _orientation(image))
        ImageOps.exif_transpose(image, in_place=True)
        if not image.has_transparency_data:
            return np.array(image if image.mode == "RGB" else image.convert("RGB"))
        # What lies under a clear pixel is arbitrary, and no viewer shows it.
        backdrop = Image.new("RGBA", image.size, (GREY, GREY, GREY))
        return np.array(Image.alpha_composite(backdrop, image.convert("RGBA")).convert("RGB"))


def image_size(path: Path) -> tuple[int, int]:
    """Return the upright width and height, without decoding the pixels."""
    if raster := raster_of(path):
        return raster.size
    with _opened(path) as image:
        # Pillow gives a TIFF's size already turned.
        turned = image.format != "TIFF" and _orientation(image) in QUARTER_TURNS
        return (image.height, image.width) if turned else image.size


def orientation(path: Path) -> int:
    """Return the EXIF orientation: 1 for an image that is stored upright."""
    if raster_of(path):
        return 1
    with _opened(path) as image:
        return _orientation(image)


def browser_ready(path: Path, max_side: int) -> bool:
    """Tell whether a browser would show this very file as `read_image` reads it."""
    if path.suffix.lower() not in (".jpg", ".jpeg", ".png") or raster_of(path):
        return False
    with _opened(path) as image:
        plain = image.format in ("JPEG", "MPO", "PNG") and image.mode in ("RGB", "L")
        return plain and max(image.size) <= max_side and _orientation(image) == 1


def brightness(path: Path) -> float:
    """Return the grey level, from 0 to 255, that a quarter of the image exceeds.

    A mean would take a street under trees for night, and street lamps for day.
    """
    if raster := raster_of(path):
        return float(np.percentile(raster.read(Window.whole(raster.size, 256)).mean(-1), 75))
    with _opened(path) as image:
        image.draft("L", (64, 64))
        grey = image.convert("L")
    grey.thumbnail((256, 256), Image.Resampling.BOX)
    return float(np.percentile(np.asarray(grey), 75))


def _reads_by_strips(image: Image.Image) -> bool:
    is_opaque = image.mode in ("RGB", "L") and not image.has_transparency_data
    is_sequential = image.format in ("JPEG", "MPO") and not image.info.get("progressive")
    return math.prod(image.size) > LARGE_PIXELS and is_opaque and is_sequential


def _orientation(image: ImageFile.ImageFile) -> int:
    # Pillow decodes a whole PNG just in case its tags come last.
    skips_decoding = image.format == "PNG" and _ends_with_pixels(Path(str(image.filename)))
    exif = Image.Image.getexif(image) if skips_decoding else image.getexif()
    stated = exif.get(ExifTags.Base.Orientation, 1)
    return int(stated) if stated in range(1, 9) else 1


def _ends_with_pixels(png: Path) -> bool:
    """Tell whether a PNG is whole and has nothing between its pixels and its end."""
    with png.open("rb") as file:
        file.seek(8)
        kinds: list[bytes] = []
        while kinds[-1:] != [b"IEND"] and (header := file.read(8))[4:].isalpha():
            kinds.append(header[4:])
            file.seek(int.from_bytes(header[:4]) + 4, os.SEEK_CUR)
    return kinds[-2:] == [b"IDAT", b"IEND"]


@contextmanager
def _opened(path: Path) -> Iterator[ImageFile.ImageFile]:
    try:
        with Image.open(path, formats=FORMATS) as image:
            _check_size(path, image.size)
            yield image
    except FileNotFoundError:
        raise NadirError(f"{path} does not exist.") from None
    except MemoryError:
        raise too_large_for_memory(path) from None
    except (OSError, ValueError, SyntaxError, OverflowError) as error:
        raise NadirError(
            f"{path.name} is damaged or is not an image; save it again as JPEG, PNG or TIFF."
        ) from error


def _check_size(path: Path, size: tuple[int, int]) -> None:
    if math.prod(size) > MAX_PIXELS:
        raise NadirError(
            f"{path.name} is over the limit of {MAX_PIXELS // 10**6} megapixels for an image that "
            "is read whole; save it as a tiled TIFF to detect on it."
        )
