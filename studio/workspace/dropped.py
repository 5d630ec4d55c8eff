"""Telling what some dropped files are, and keeping a dropped dataset or model."""

import shutil
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath
from typing import Literal

from backends.common.errors import PICKLE_SUFFIXES, NadirError
from studio.formats import record
from studio.formats.read_predictions import ULTRALYTICS_FILE
from studio.media.files import is_visible
from studio.media.images import IMAGE_SUFFIXES
from studio.media.video import VIDEO_SUFFIXES
from studio.workspace.home import free_name, home
from studio.workspace.models import KINDS, add_model
from studio.workspace.prediction_uploads import SUFFIXES

Kind = Literal["media", "dataset", "model", "runs", "zip"]
MODEL_SUFFIXES = {*KINDS, *PICKLE_SUFFIXES}
RUN_MARKS = (record.FILE, ULTRALYTICS_FILE, "args.yaml", ".bbox.json")
"""How the files end that show a folder to be a tool's output, although it holds plots."""
BESIDE_IMAGES = {*SUFFIXES, ".xml", ".yaml", ".yml", ".tfw", ".jgw", ".pgw", ".wld", ".prj"}
"""Labels and map coordinates, which mean something only beside their images."""


def kind_of(paths: Sequence[str]) -> Kind:
    """Tell by their paths alone what files are. A lone `zip` must be looked into."""
    files = [path for path in map(PurePosixPath, paths) if all(map(is_visible, path.parts))]
    suffixes = {file.suffix.lower() for file in files}
    in_folders = any(len(file.parts) > 1 for file in files)
    if len(files) == 1 and suffixes == {".zip"}:
        return "zip"
    if any(file.name.endswith(RUN_MARKS) for file in files):
        return "runs"
    if suffixes & IMAGE_SUFFIXES:
        return "dataset" if in_folders or suffixes & BESIDE_IMAGES else "media"
    if suffixes & VIDEO_SUFFIXES:
        return "media"
    if suffixes & MODEL_SUFFIXES and not in_folders:
        return "model"
    return "runs" if suffixes & {*SUFFIXES, ".onnx"} else "media"


def holds_a_dataset(archive: Path) -> bool:
    try:
        with zipfile.ZipFile(archive) as opened:
            return kind_of(opened.namelist()) in ("dataset", "media")
    except zipfile.BadZipFile:
        raise NadirError(f"{archive.name} is damaged or not a zip; unpack it yourself.") from None


def keep_dataset(folder: Path, add: Callable[[Path], str]) -> str:
    """Move a scratch folder's files into the workspace, and `add` them there to the library."""
    entries = [entry for entry in folder.iterdir() if is_visible(entry.name)]
    is_one_folder = len(entries) == 1 and entries[0].is_dir()
    parent = home() / "unpacked"
    parent.mkdir(exist_ok=True)
    taken = {entry.name for entry in parent.iterdir()}
    target = parent / free_name(entries[0].name if is_one_folder else "Dropped", taken)
    shutil.move(entries[0] if is_one_folder else folder, target)
    try:
        return add(target)
    except Exception:
        shutil.rmtree(target, ignore_errors=True)
        raise


def keep_model(files: Sequence[Path]) -> str:
    """Add the one model among the files of one folder, with the JSON file that describes it."""
    weights = [file for file in files if file.suffix.lower() != ".json"] or files
    if len(weights) > 1:
        raise NadirError("Add one model at a time, with its JSON file if it has one.")
    return add_model(str(weights[0]), weights[0].stem)
