"""What a run tells whoever watches it, through files in its folder."""

import json
import logging
from dataclasses import asdict, field
from pathlib import Path
from typing import Literal

import psutil
from filelock import FileLock, Timeout
from pydantic.dataclasses import dataclass

from backends.common.errors import NadirError
from backends.common.files import write_text
from backends.common.validation import Curve, InvalidValue, parse_stored

State = Literal["starting", "training", "scoring", "stopped", "failed", "finished"]
CLOCK_TOLERANCE = 5
"""Seconds by which two readings of one process's start may differ."""


class CannotResume(NadirError):
    """A failure that the same run would meet again."""


@dataclass
class Status:
    state: State = "starting"
    message: str = ""
    steps_done: int = 0
    steps_in_all: int = 0
    seconds_left: float | None = None
    losses: dict[str, Curve] = field(default_factory=dict)
    scores: dict[str, Curve] = field(default_factory=dict)
    published: dict[str, str] = field(default_factory=dict)
    """Each finished member's name in the library."""
    notes: list[str] = field(default_factory=list)
    """What the user should know of the data or the device."""
    resumable: bool = True

    @property
    def has_ended(self) -> bool:
        return self.state in ("stopped", "failed", "finished")

    def write(self, folder: Path) -> None:
        """Write the status if possible. On Windows a reader can prevent it, and the run goes on."""
        try:
            write_text(folder / "status.json", json.dumps(asdict(self)))
        except (OSError, NadirError) as error:
            logging.getLogger("nadir").warning("The run's status was not written: %s", error)


def read_status(folder: Path) -> Status:
    """Read the status. One that is missing or damaged is blank, and a resume writes it anew."""
    try:
        fields = dict(json.loads((folder / "status.json").read_bytes()))
        # A version 1 run did not say. One that failed before its first step had nothing to learn.
        started = fields["state"] != "failed" or fields["steps_done"] > 0
        return parse_stored(Status, {"resumable": started} | fields)
    except (OSError, InvalidValue, ValueError, KeyError, TypeError):
        return Status()


def run_lock(folder: Path) -> FileLock:
    """Return the lock that the training process holds. It is freed however that process ends."""
    return FileLock(folder / "running.lock")


def is_running(folder: Path) -> bool:
    try:
        with run_lock(folder).acquire(blocking=False):
            return False
    except Timeout:
        return True


def starting_file(folder: Path) -> Path:
    """Return the file that names the run's process until that has taken the lock."""
    return folder / "starting"


def mark_starting(folder: Path, pid: int) -> None:
    write_text(starting_file(folder), f"{pid} {psutil.Process(pid).create_time()}")


def is_starting(folder: Path) -> bool:
    """Tell whether a live process is on its way to the lock. Its imports can take minutes."""
    try:
        pid, created = starting_file(folder).read_text().split()
        process = psutil.Process(int(pid))
        # The system may since have given the number to another process.
        is_same = abs(process.create_time() - float(created)) < CLOCK_TOLERANCE
        return bool(is_same and process.status() != psutil.STATUS_ZOMBIE)
    except (OSError, ValueError, psutil.Error):
        return False


def stop_file(folder: Path) -> Path:
    """Return the file that makes a run save its state and end."""
    return folder / "stop"
