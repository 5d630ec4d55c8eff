"""What a camera wrote about a photo, in EXIF and XMP."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from html import unescape
from numbers import Real
from pathlib import Path

from PIL import ExifTags, Image

from studio.media.images import FORMATS

XMP_PROPERTY = re.compile(r"""[\s<](?!xmlns:)[\w-]+:(\w+)(?:="([^"]*)"|='([^']*)'|>([^<]+)<)""")
"""XMP holds a simple value as an attribute or as an element."""
TAKEN = re.compile(r"(\d{4}):(\d\d):(\d\d) (\d\d):")


def camera_tags(path: Path) -> dict[str, str]:
    """Read a photo's simple tags by name, and the `date` and `hour` at which it was taken."""
    tags: dict[str, str] = {}
    # Whoever reads the pixels reports a damaged file. Here it only states nothing.
    with suppress(OSError, ValueError, SyntaxError), Image.open(path, formats=FORMATS) as image:
        tags.update(_xmp_tags(image.info.get("xmp", b"")))
        tags.update(_exif_tags(image.getexif()))
    if taken := TAKEN.match(tags.get("DateTimeOriginal", "")):
        tags["date"] = "-".join(taken.groups()[:3])
        tags["hour"] = taken[4]
    return tags


def _xmp_tags(xmp: bytes) -> Iterator[tuple[str, str]]:
    for name, *spellings in XMP_PROPERTY.findall(xmp.decode(errors="replace")):
        if value := unescape("".join(spellings)).strip():
            yield name, value


def _exif_tags(exif: Image.Exif) -> Iterator[tuple[str, str]]:
    directories = [
        (dict(exif), ExifTags.TAGS),
        (exif.get_ifd(ExifTags.IFD.Exif), ExifTags.TAGS),
        (exif.get_ifd(ExifTags.IFD.GPSInfo), ExifTags.GPSTAGS),
    ]
    for values, names in directories:
        for tag, value in values.items():
            if tag in names and isinstance(value, str):
                yield names[tag], value.strip("\0 ")
            elif tag in names and isinstance(value, Real) and math.isfinite(value):
                yield names[tag], repr(float(value))
