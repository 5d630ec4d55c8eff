"""Writing files so that a crash leaves the old version or the new one, and hashing them."""

import errno
import hashlib
import os
import re
import shutil
import socket
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

import psutil

HOST = hashlib.sha256(socket.gethostname().encode()).hexdigest()[:6]
DRAFT_NAME = re.compile(r"\.nadir-draft-(?P<host>[0-9a-f]{6})-(?P<pid>\d{1,9})-[0-9a-f]{8}(\..*)?")
ABANDONED_AFTER = 7 * 24 * 3600
"""Seconds after which a draft is removed although its writer cannot be asked about."""
READERS_BLOCK_RENAMES = os.name == "nt"
RETRY_PAUSES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 1, 2)


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Give a hidden sibling to write, and move it onto `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _sweep_once(path.parent)
    draft = _draft_in(path.parent, path.suffix)
    try:
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        replace_path(draft, path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Give a hidden, empty folder to fill, which becomes `path` if the block succeeds.

    Raises FileExistsError if `path` holds anything but hidden files, at the start or at the end.
    """
    path = path.resolve()
    sweep_drafts(path)
    _require_vacant(path)
    with draft_folder(path if _must_stay(path) else path.parent) as draft:
        yield draft
        _require_vacant(path)
        _publish_folder(draft, path)


@contextmanager
def draft_folder(parent: Path) -> Iterator[Path]:
    """Give a hidden, empty folder in `parent`, and remove it after the block."""
    parent.mkdir(parents=True, exist_ok=True)
    sweep_drafts(parent)
    draft = _draft_in(parent)
    draft.mkdir()
    try:
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def is_vacant(folder: Path) -> bool:
    """Tell whether a folder is missing, or holds only hidden files."""
    return not folder.exists() or all(entry.name.startswith(".") for entry in folder.iterdir())


def replace_path(source: Path, target: Path) -> None:
    """Rename over `target`. Windows refuses while a reader has it open, so wait for that."""
    for pause in RETRY_PAUSES if READERS_BLOCK_RENAMES else ():
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(pause)
    source.replace(target)


def sweep_drafts(folder: Path) -> None:
    """Remove the drafts that killed processes left directly in a folder."""
    for draft in folder.glob(".nadir-draft-*"):
        with suppress(OSError):
            if not _is_abandoned(draft):
                continue
            if draft.is_dir():
                shutil.rmtree(draft)
            else:
                draft.unlink()


_sweep_once = lru_cache(maxsize=4096)(sweep_drafts)


def _draft_in(folder: Path, suffix: str = "") -> Path:
    """Name a draft after its writer, so that a later process can tell whether that still runs."""
    return folder / f".nadir-draft-{HOST}-{os.getpid()}-{uuid.uuid4().hex[:8]}{suffix}"


def _is_abandoned(draft: Path) -> bool:
    writer = DRAFT_NAME.fullmatch(draft.name)
    if not writer:
        return False
    if writer["host"] == HOST:
        return not psutil.pid_exists(int(writer["pid"]))
    return time.time() - draft.lstat().st_mtime > ABANDONED_AFTER


def _require_vacant(folder: Path) -> None:
    if not is_vacant(folder):
        raise FileExistsError(errno.EEXIST, "it is not empty", str(folder))


def _must_stay(folder: Path) -> bool:
    """Tell whether a folder exists and cannot be swapped for another."""
    if not folder.exists():
        return False
    in_use = folder == Path.cwd() or os.path.ismount(folder)
    return in_use or any(folder.iterdir()) or not os.access(folder.parent, os.W_OK)


def _publish_folder(draft: Path, folder: Path) -> None:
    if draft.parent == folder:
        for entry in sorted(draft.iterdir()):
            replace_path(entry, folder / entry.name)
        return
    if folder.exists():
        shutil.copymode(folder, draft)
        folder.rmdir()
    replace_path(draft, folder)


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def stamp(path: Path) -> str:
    """Name one version of one file, without reading it."""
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
