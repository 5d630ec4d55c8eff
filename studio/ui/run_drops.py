"""The routes that receive a dropped folder of runs, in batches that keep each file's path."""

import re
import shutil
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from fastapi import APIRouter, UploadFile

from backends.common.errors import NadirError
from studio.formats.notes import named
from studio.ui.downloads import download_folder
from studio.workspace.home import home
from studio.workspace.run_folders import MODEL_SUFFIX, SHARED_FOLDER, import_run_folder

router = APIRouter(prefix="/drops")


@router.post("")
def begin() -> dict[str, str]:
    """Make a place for the files. Like any download, it is cleared away if it is left behind."""
    folder = download_folder()
    (folder / SHARED_FOLDER).mkdir()
    return {"drop": folder.name}


@router.post("/{drop}/upload")
def upload(drop: str, files: list[UploadFile]) -> None:
    folder = drop_folder(drop)
    for file in files:
        target = folder / _inner_path(file.filename or "")
        if target.exists():
            raise NadirError(f"Two files are called {file.filename}; drop their folders instead.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("wb") as written:
            shutil.copyfileobj(file.file, written)


@router.post("/{drop}/runs")
def finish(drop: str) -> dict[str, Any]:
    folder = drop_folder(drop)
    try:
        runs, others = import_run_folder(folder)
    finally:
        shutil.rmtree(folder.parent, ignore_errors=True)
    models = [name for name in others if name.lower().endswith(MODEL_SUFFIX)]
    files = [name for name in others if name not in models]
    notes = [
        *named("Left out, as they are damaged or hold no predictions", "file", files, shown=3),
        *named("Left out, as they cannot be read or repeat a run", "model", models, shown=3),
    ]
    return {"runs": [run.id for run in runs], "notes": notes}


def drop_folder(drop: str) -> Path:
    """Find the folder that holds a drop's files."""
    folder = home() / "cache" / "downloads" / drop / SHARED_FOLDER
    if not (re.fullmatch(r"\w+", drop) and folder.is_dir()):
        raise NadirError("The files were lost on their way; drop them again.")
    return folder


def _inner_path(name: str) -> PurePosixPath:
    path = PurePosixPath(name.replace("\\", "/"))
    if not path.parts or ".." in path.parts or PureWindowsPath(name).anchor:
        raise NadirError(f"“{name}” cannot be a file's name here; rename it, and drop it again.")
    return path
