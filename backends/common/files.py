"""Writing files so that a crash leaves the old version or the new one, and hashing them."""

import hashlib
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Give a hidden sibling to write, and move it onto `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex[:12]}{path.suffix}")
    try:
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def stamp(path: Path) -> str:
    """Names one version of one file, without reading it."""
    status = path.stat()
    version = (bytes(path.absolute()), status.st_mtime_ns, status.st_size)
    return hashlib.sha256(repr(version).encode()).hexdigest()[:24]


def fingerprint(files: Iterable[Path]) -> int:
    """Changes when one of many files does. Quicker than their stamps, but not to be stored."""
    stats = ((file, file.stat()) for file in files if file.exists())
    return hash(tuple((file, status.st_mtime_ns, status.st_size) for file, status in stats))


def content_hash(path: Path) -> str:
    """The first 16 hex digits of a file's SHA-256."""
    status = path.stat()
    return _hash(path.absolute(), status.st_mtime_ns, status.st_ctime_ns, status.st_size)


@lru_cache(maxsize=100_000)
def _hash(path: Path, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
