"""Opening a file with GDAL, with its problems put in users' words."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import rasterio
from rasterio._env import catch_errors
from rasterio._err import CPLE_BaseError
from rasterio.errors import CRSError, NotGeoreferencedWarning, RasterioError

from backends.common.errors import NadirError
from studio.media.images import too_large_for_memory

CACHE_MEGABYTES = 128
GDAL_ERRORS = (RasterioError, CPLE_BaseError, CRSError, UnicodeDecodeError)
DRIVERS = {
    b"II": "GTiff",
    b"MM": "GTiff",
    b"\x89PNG": "PNG",
    b"\xff\xd8": "JPEG",
    b"BM": "BMP",
    b"RIFF": "WEBP",
    b"\x00\x00\x00\x0cjP": "JP2OpenJPEG",
    b"\xff\x4f\xff\x51": "JP2OpenJPEG",
}
"""By a file's first bytes. Naming the driver keeps GDAL from following a file to other files."""


def open_with_gdal(path: Path) -> rasterio.DatasetReader:
    with path.open("rb") as file:
        start = file.read(8)
    driver = next((name for magic, name in DRIVERS.items() if start.startswith(magic)), "GTiff")
    with reading(path), warnings.catch_warnings():
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        return rasterio.open(path.absolute(), driver=driver)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Bound GDAL's cache, and name the file if it cannot be read."""
    try:
        # Rasterio's logger prints a traceback for a warning that quotes bytes of a damaged file.
        with rasterio.Env(GDAL_CACHEMAX=CACHE_MEGABYTES * 2**20), catch_errors():
            yield
    except MemoryError:
        raise too_large_for_memory(path) from None
    except GDAL_ERRORS as error:
        raise NadirError(f"{path.name} is damaged or cut off; copy it again.") from error
