"""Uploaded predictions. Each set is a folder, which appears whole or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from backends.common.errors import NadirError
from studio.formats import record
from studio.formats.read_predictions import check_predictions, record_of
from studio.media.files import visible_files
from studio.workspace.archive import unpack
from studio.workspace.home import free_name, home
from studio.workspace.names import GENERIC

WHOLE_SETS = (".zip", ".json", ".geojson", ".csv", ".tsv")
"""One such file holds all of a run's predictions."""
SUFFIXES = (*WHOLE_SETS, ".txt")


def uploads_folder() -> Path:
    return home() / "predictions"


def prediction_folders() -> dict[str, Path]:
    found = sorted(uploads_folder().glob("[!.]*"))
    return {folder.name: folder for folder in found if folder.is_dir()}


def keep_predictions(files: list[Path], taken: set[str]) -> list[Path]:
    """Copy each set of predictions into a folder whose name is not taken.

    If one set is refused, none is kept.
    """
    sets = _sets_of(files)
    folders: list[Path] = []
    with _scratch() as scratch:
        drafts = [_draft(own, scratch / str(i)) for i, own in enumerate(sets)]
        for draft in drafts:
            name = free_name(_name_of(draft), {*taken, *prediction_folders()})
            folders.append(draft.rename(uploads_folder() / name))
    return folders


def delete_predictions(name: str) -> None:
    with _scratch() as scratch:
        # Moved out of sight first, so that a kill cannot leave half of it to be scored.
        if folder := prediction_folders().get(name):
            folder.rename(scratch / name)


@contextmanager
def _scratch() -> Iterator[Path]:
    """Give an empty hidden folder to one process at a time, clearing what a killed one left."""
    scratch = uploads_folder() / ".scratch"
    uploads_folder().mkdir(parents=True, exist_ok=True)
    with FileLock(home() / "predictions.lock"):
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _sets_of(files: list[Path]) -> list[list[Path]]:
    """Divide files into sets: each zip, JSON or table is one, and all the text files are one."""
    for file in files:
        if file.suffix.lower() not in SUFFIXES:
            raise NadirError(f"{file.name} holds no predictions; choose zips, JSON or text files.")
    has_record = any(file.name == record.FILE for file in files)
    whole = (".zip",) if has_record else WHOLE_SETS
    sets = [[file] for file in files if file.suffix.lower() in whole]
    loose = [file for file in files if file.suffix.lower() not in whole]
    if len({file.name for file in loose}) < len(loose):
        raise NadirError("Some of these files share a name; zip each run's files apart.")
    return [*sets, loose] if loose else sets


def _draft(files: list[Path], parent: Path) -> Path:
    draft = parent / (files[0].stem if len(files) == 1 else "predictions")
    if files[0].suffix.lower() == ".zip":
        unpack(files[0], draft)
    else:
        draft.mkdir(parents=True)
        for file in files:
            shutil.copyfile(file, draft / file.name)
    check_predictions(draft)
    return draft


def _name_of(draft: Path) -> str:
    """Choose the upload's own name, or for one like `labels.zip` a better one from inside it."""
    if not GENERIC.fullmatch(draft.name):
        return draft.name
    if made := record_of(draft):
        return made.name
    folders = visible_files(draft)[0].relative_to(draft).parent.parts
    return next((name for name in reversed(folders) if not GENERIC.fullmatch(name)), draft.name)
