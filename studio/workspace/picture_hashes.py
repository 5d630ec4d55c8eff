"""Images' perceptual hashes, computed once for each file content."""

import re
from contextlib import suppress
from pathlib import Path

from backends.common.errors import NadirError
from backends.common.files import write_text
from studio.datasets.dataset import Sample
from studio.media.picture_hash import picture_hash
from studio.workspace.home import home

SAVED = re.compile(r"([0-9a-f]{64})?\n")


def _file(sample: Sample) -> Path:
    return home() / "cache" / "picture-hashes" / sample.content_hash


def saved_hash(sample: Sample) -> str | None:
    """Return an image's hash if it is saved and whole."""
    with suppress(NadirError, OSError, ValueError):
        if SAVED.fullmatch(text := _file(sample).read_text("ascii")):
            return text.strip()
    return None


def hash_of(sample: Sample) -> str | None:
    """Return an image's hash, which is empty if it is flat and None if it cannot be read."""
    found = saved_hash(sample)
    if found is None:
        with suppress(NadirError, OSError):
            found = picture_hash(sample.path)
            write_text(_file(sample), f"{found}\n")
    return found
