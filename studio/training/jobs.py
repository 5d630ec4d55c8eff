"""Training runs as processes of their own, which outlive the page that started them."""

import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

from backends.common.errors import NadirError
from studio.training.plan import Plan, read_plan, save_plan
from studio.training.status import Status, is_running, read_status, stop_file
from studio.workspace.home import free_name, home

STARTING_SECONDS = 60


def run_names() -> list[str]:
    """Newest first."""
    plans = sorted((home() / "runs").glob("*/plan.json"), key=lambda plan: -plan.stat().st_mtime)
    return [plan.parent.name for plan in plans]


def run_folder(name: str) -> Path:
    if name not in run_names():
        raise NadirError(f"There is no run called {name}.")
    return home() / "runs" / name


def claim(plan: Plan, folder: Path | None, name: str = "") -> Path:
    """Save a plan. The same plan may claim its folder again, which resumes the run."""
    if folder is None:
        folder = home() / "runs" / free_name(name or "run", set(run_names()))
    if not (folder / "plan.json").exists():
        if any(folder.glob("*.safetensors")):
            raise NadirError(f"{folder} already holds weights; choose another folder.")
        save_plan(plan, folder)
    elif replace(read_plan(folder), steps=0) != plan:
        raise NadirError(f"{folder} holds a run with other settings; use --resume or a new folder.")
    return folder


def unfinished_twin(plan: Plan) -> Path | None:
    """A run in the workspace with the same plan that has not finished."""
    folders = (home() / "runs" / name for name in run_names())
    same = (folder for folder in folders if replace(read_plan(folder), steps=0) == plan)
    return next((folder for folder in same if read_status(folder).state != "finished"), None)


def launch(folder: Path) -> None:
    if status_of(folder).state in ("training", "scoring") or is_running(folder):
        raise NadirError(f"{folder.name} is already running.")
    stop_file(folder).unlink(missing_ok=True)
    replace(read_status(folder), state="starting", message="Starting").write(folder)
    # -P keeps a `backends` folder in the user's working directory from shadowing ours.
    command = [sys.executable, "-P", "-m", "studio", "train", "--resume", str(folder)]
    with (folder / "log.txt").open("ab") as log:
        subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )


def stop(folder: Path) -> None:
    stop_file(folder).touch()


def status_of(folder: Path) -> Status:
    """As the run last wrote it, unless its process has since died."""
    running, status = is_running(folder), read_status(folder)
    if running or status.state in ("stopped", "failed", "finished"):
        return status
    written = max(file.stat().st_mtime for file in folder.glob("*.json"))
    if status.state == "starting" and time.time() - written < STARTING_SECONDS:
        return status
    return replace(status, state="stopped", message="It was interrupted, and can be resumed.")
