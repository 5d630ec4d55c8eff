"""Making sure that labels edited in FiftyOne are revisions before anything reads the labels.

A running studio saves them as they are made. After a kill some may be only in FiftyOne's database.
"""

import logging
import os
import subprocess
import sys
from pathlib import Path

from filelock import FileLock, Timeout

from studio.workspace.home import home

COLLECTOR = "NADIR_COLLECTING"
"""Set in the environment of the process that collects the edits, which opens datasets too."""
_failed: set[Path] = set()


def database_folder() -> Path:
    return home() / "mongodb"


def owner_lock() -> FileLock:
    """Return the lock that is held by the one process that has FiftyOne open."""
    return FileLock(database_folder() / "owner.lock", thread_local=False)


def saved_marker() -> Path:
    """Return the file that exists only while the database holds no edit that Nadir lacks."""
    return database_folder() / "edits-saved"


def collect_fiftyone_edits() -> list[str]:
    """Save any edits that a killed studio left behind. Return a note if that cannot be done."""
    folder = database_folder()
    if saved_marker().exists() or not (folder / "data" / "WiredTiger").exists():
        return []
    if COLLECTOR in os.environ:
        return []
    # Whoever comes second waits, or would take the collector for a studio and miss the edits.
    with FileLock(folder / "collect.lock"):
        if folder not in _failed and not saved_marker().exists() and not _is_open():
            _collect(folder)
    if folder in _failed and not _is_open():
        return [f"Labels edited in FiftyOne may be missing; {folder / 'collect.txt'} says why."]
    return []


def _is_open() -> bool:
    try:
        with owner_lock().acquire(blocking=False):
            return False
    except Timeout:
        return True


def _collect(folder: Path) -> None:
    logging.getLogger("nadir").warning("Looking for labels that were edited in FiftyOne.")
    # In a process of its own, since FiftyOne binds to one database for good and is slow to load.
    command = [sys.executable, "-P", "-m", "studio.explorer.collect"]
    environment = os.environ | {COLLECTOR: "1"}
    with (folder / "collect.txt").open("wb") as log:
        result = subprocess.run(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment
        )
    if result.returncode and not _is_open():
        _failed.add(folder)
