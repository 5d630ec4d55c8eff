"""What a run tells whoever watches it, through files in its folder."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from backends.common.files import write_text
from studio.training.plan import read_plan

Curve = list[list[float]]


@dataclass
class Status:
    state: str = "starting"
    """starting, training, scoring, stopped, failed or finished."""
    message: str = ""
    steps_done: int = 0
    steps_in_all: int = 0
    seconds_left: float | None = None
    losses: dict[str, Curve] = field(default_factory=dict)
    scores: dict[str, Curve] = field(default_factory=dict)
    published: dict[str, str] = field(default_factory=dict)
    """Each finished member's name in the library."""

    def write(self, folder: Path) -> None:
        write_text(folder / "status.json", json.dumps(asdict(self)))


def run_lock(folder: Path) -> FileLock:
    """Held by the process that trains. The system frees it however that process ends."""
    return FileLock(folder / "running.lock")


def is_running(folder: Path) -> bool:
    try:
        with run_lock(folder).acquire(blocking=False):
            return False
    except Timeout:
        return True


def read_status(folder: Path) -> Status:
    read_plan(folder)
    file = folder / "status.json"
    return Status(**json.loads(file.read_bytes())) if file.exists() else Status()


def stop_file(folder: Path) -> Path:
    """A run that finds this file saves its state and ends."""
    return folder / "stop"
