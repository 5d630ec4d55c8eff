"""How much ground a pixel covers, where an image or its dataset states that."""

import math
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image

from backends.common.errors import NadirError
from studio.media.images import RASTER_SUFFIXES, sidecars

PLAUSIBLE = (0.001, 1000.0)
"""Metres per pixel. Some of DOTA's headers are in degrees, and so fall outside."""
GEOCENTRIC = "EPSG:4978"
FILM_DIAGONAL = math.hypot(36, 24)
"""In millimetres, of the frame to which an equivalent focal length refers."""
MIN_HEIGHT = 5.0
"""Metres. A drone measures from where it took off, so a lower figure says little."""
MIN_DEPRESSION = 45.0
"""Degrees below the horizon. In a flatter view, no one resolution fits the picture."""
STRAIGHT_DOWN = 80.0
DOTA_GSD = re.compile(rb"^\W*gsd:\s*(\d*\.?\d+(?:e[-+]?\d+)?)\s*$", re.MULTILINE | re.IGNORECASE)
DOTA_HEADER_BYTES = 200


class Resolution(NamedTuple):
    metres_per_pixel: float
    """At the middle of the image."""
    source: str
    """Where it is stated, in words."""
    is_even: bool = True
    """False for a tilted camera, whose far pixels cover more ground than its near ones."""


def resolution_of(path: Path) -> Resolution | None:
    """Read an image's ground resolution, without decoding its pixels."""
    path = path.absolute()
    for read in (_from_map, _from_drone, _from_dota):
        # Whoever reads the pixels reports a damaged file. Here it only states nothing.
        with suppress(NadirError, OSError, ValueError, TypeError, SyntaxError):
            found = read(path)
            if found and PLAUSIBLE[0] <= found.metres_per_pixel <= PLAUSIBLE[1]:
                return found
    return None


def _from_map(path: Path) -> Resolution | None:
    has_own_tags = path.suffix.lower() in RASTER_SUFFIXES - {".png"}
    if not (has_own_tags or any(file.is_file() for file in sidecars(path))):
        return None
    from rasterio.warp import transform

    from studio.media.georeference import WGS84, georeference_of

    place = georeference_of(path)
    corner = np.divide(place.size, 2) + np.array([[0, 0], [1, 0], [0, 1]])
    # Measured on the Earth, since a map's own unit may be a degree, a foot or Mercator's metre.
    points = np.transpose(transform(WGS84, GEOCENTRIC, *place.to_wgs84(corner).T, [0, 0, 0]))
    area = np.linalg.norm(np.cross(*(points[1:] - points[0])))
    return Resolution(math.sqrt(area), "its map coordinates")


def _from_drone(path: Path) -> Resolution | None:
    if path.suffix.lower() not in (".jpg", ".jpeg", ".mpo"):
        return None
    with Image.open(path, formats=["JPEG"]) as image:
        xmp = image.info.get("xmp", b"")
        height = _dji_number(xmp, "RelativeAltitude")
        depression = -_dji_number(xmp, "GimbalPitchDegree")
        if not (height >= MIN_HEIGHT and MIN_DEPRESSION <= depression <= 180 - MIN_DEPRESSION):
            return None
        exif = image.getexif().get_ifd(ExifTags.IFD.Exif)
        size = image.size
    focal_length = exif.get(ExifTags.Base.FocalLengthIn35mmFilm)
    zoom = exif.get(ExifTags.Base.DigitalZoomRatio)
    sides = (ExifTags.Base.ExifImageWidth, ExifTags.Base.ExifImageHeight)
    taken = [exif.get(side, 0) for side in sides]
    # An editor keeps the tags of a photo that it crops, and they then describe another view.
    is_edited = all(taken) and set(taken) != set(size)
    if not focal_length or is_edited or (zoom and zoom > 1):
        return None
    # A 16:9 photo is a strip of a 4:3 sensor, whose whole diagonal the focal length refers to.
    diagonal = math.hypot(max(size), min(size) if max(size) < 1.6 * min(size) else 0.75 * max(size))
    distance = height / math.sin(math.radians(depression))
    metres = distance * FILM_DIAGONAL / (focal_length * diagonal)
    source = f"its height of {height:.0f} m and its lens"
    return Resolution(metres, source, is_even=abs(depression - 90) <= 90 - STRAIGHT_DOWN)


def _dji_number(xmp: bytes, name: str) -> float:
    """Read a value that XMP holds as an attribute or as an element. A missing one is NaN."""
    found = re.search(rf"drone-dji:{name}(?:=[\"']|>)([-+.\d]+)".encode(), xmp)
    return float(found[1]) if found else math.nan


def _from_dota(path: Path) -> Resolution | None:
    """Read the header of DOTA's label file, and none of its labels."""
    name = f"{path.stem}.txt"
    folders = [path.parent.parent / "labelTxt", path.parent / "labelTxt", path.parent]
    for file in (folder / name for folder in folders):
        if file.is_file():
            with file.open("rb") as text:
                found = DOTA_GSD.search(text.read(DOTA_HEADER_BYTES))
            return Resolution(float(found[1]), f"the gsd in {name}") if found else None
    return None
