"""Training runs as processes of their own, which outlive the page that started them."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from backends.common.errors import NadirError
from studio.training.parents import keep_parents
from studio.training.plan import Plan, read_plan, save_plan
from studio.training.status import (
    Status,
    is_running,
    is_starting,
    mark_starting,
    read_status,
    starting_file,
    stop_file,
)
from studio.workspace.home import free_name, home


def run_names() -> list[str]:
    """List the workspace's runs, newest first."""
    plans = sorted((home() / "runs").glob("*/plan.json"), key=lambda plan: -plan.stat().st_mtime)
    return [plan.parent.name for plan in plans]


def run_folder(name: str) -> Path:
    if name not in run_names():
        raise NadirError(f"There is no run called {name}.")
    return home() / "runs" / name


def claim(plan: Plan, folder: Path | None, name: str = "", resume: bool = False) -> Path:
    """Save a plan in a folder, by default a new one in the workspace.

    The same plan may claim its folder again, which resumes the run. With `resume` the default is
    the folder of an unfinished run of the same plan, if there is one.
    """
    # Under SLURM every task comes here at once, and all must get one folder.
    with _jobs_lock():
        if folder is None and resume:
            folder = _unfinished_run(plan)
        if folder is None:
            folder = home() / "runs" / free_name(name or "run", set(run_names()))
        if not (folder / "plan.json").exists():
            if any(folder.glob("*.safetensors")):
                raise NadirError(f"{folder} already holds weights; choose another folder.")
            keep_parents(plan, folder)
            save_plan(plan, folder)
        elif not read_plan(folder).is_same(plan):
            raise NadirError(
                f"{folder} holds a run with other settings; use --resume or a new folder."
            )
    return folder


def _jobs_lock() -> FileLock:
    home().mkdir(parents=True, exist_ok=True)
    return FileLock(home() / "training.lock")


def _unfinished_run(plan: Plan) -> Path | None:
    for name in run_names():
        folder = home() / "runs" / name
        try:
            if read_status(folder).state != "finished" and read_plan(folder).is_same(plan):
                return folder
        except NadirError:
            continue  # One damaged run must not keep all others from starting.
    return None


def launch(folder: Path) -> None:
    """Start or resume a run in a new process."""
    # -P keeps a `backends` folder in the user's working directory from shadowing ours.
    command = [sys.executable, "-P", "-m", "studio", "train", "--resume", str(folder)]
    with _jobs_lock():
        if is_active(folder):
            raise NadirError(f"{folder.name} is already running.")
        stop_file(folder).unlink(missing_ok=True)
        with (folder / "log.txt").open("ab") as log:
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        mark_starting(folder, process.pid)


def stop(folder: Path) -> None:
    stop_file(folder).touch()


def is_active(folder: Path) -> bool:
    # In this order, since a process takes the lock before it withdraws its mark.
    return is_starting(folder) or is_running(folder)


def status_of(folder: Path) -> Status:
    """Return the status as the run last wrote it, unless its process is new or has died."""
    if is_starting(folder):
        return replace(read_status(folder), state="starting", message="Loading PyTorch")
    if is_running(folder):
        return read_status(folder)
    status = read_status(folder)
    if starting_file(folder).exists() and status.state != "finished":
        log = folder / "log.txt"
        hint = f"; {log} may say why" if log.exists() else ""
        return replace(status, state="stopped", message=f"It ended while starting{hint}.")
    if status.has_ended:
        return status
    return replace(status, state="stopped", message="It was interrupted, and can be resumed.")
