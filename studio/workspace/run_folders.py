"""Finding each run's predictions in a folder of many, as training tools leave them."""

import tempfile
import zipfile
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from backends.common.errors import NadirError
from studio.formats import record
from studio.formats.read_predictions import ULTRALYTICS_FILE, check_predictions
from studio.media.files import visible_files
from studio.workspace.archive import unpack
from studio.workspace.home import free_name
from studio.workspace.names import GENERIC, name_from_path, names_apart
from studio.workspace.prediction_uploads import WHOLE_SETS
from studio.workspace.runs import Run, import_predictions

MAX_RUNS = 200
TRIED_FILES = 20
SHARED_FOLDER = "downloads"
"""What to call the folder that is searched, so that no run is named after it or its parents."""


class Found(NamedTuple):
    path: Path
    """The run's own file or folder."""
    files: list[Path]


def import_run_folder(folder: Path) -> tuple[list[Run], list[str]]:
    """Store a run for each set of predictions in a scratch folder, whose zips are unpacked.

    Returns the runs, and the files that were left out because they hold no predictions.
    """
    for archive in [file for file in visible_files(folder) if file.suffix.lower() == ".zip"]:
        taken = {each.name for each in archive.parent.iterdir()}
        unpack(archive, archive.with_name(free_name(archive.stem, taken)))
        archive.unlink()
    found, others = find_runs(folder)
    if not found:
        if len(others) == 1:
            # A single file's own fault says more.
            check_predictions(others[0])
        raise NadirError(
            "None of these files holds predictions; drop VisDrone, DOTA, COCO or YOLO results."
        )
    if len(found) > MAX_RUNS:
        raise NadirError(f"These are over {MAX_RUNS} runs; drop only those of one table.")
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        zips = [
            _zipped(each, Path(scratch, str(place), f"{name}.zip"))
            for place, (each, name) in enumerate(zip(found, _names(found), strict=True))
        ]
        return import_predictions(zips), [path.relative_to(folder).as_posix() for path in others]


def find_runs(folder: Path) -> tuple[list[Found], list[Path]]:
    """Return each set of predictions under a folder, and what only looked like one."""
    files = visible_files(folder)
    recorded = [file.parent for file in files if file.name == record.FILE]
    candidates = [Found(path, visible_files(path)) for path in recorded]
    texts = defaultdict(list)
    for file in files:
        if any(map(file.is_relative_to, recorded)):
            continue
        if file.suffix.lower() in WHOLE_SETS:
            candidates.append(Found(file, [file]))
        # Ultralytics writes the same boxes twice, and its text files often lack confidences.
        elif file.suffix.lower() == ".txt" and not _repeats_a_json(file):
            texts[file.parent].append(file)
    candidates += [Found(parent, own) for parent, own in texts.items()]
    found = []
    others = []
    for each in sorted(candidates):
        if _holds_predictions(each):
            found.append(each)
        else:
            others.append(each.files[0])
    # A damaged file of results must not be lost among the logs.
    return found, sorted(others, key=lambda file: not _is_named_as_results(file))


def _is_named_as_results(file: Path) -> bool:
    return file.suffix.lower() == ".json" and bool(GENERIC.fullmatch(file.stem))


def _repeats_a_json(text: Path) -> bool:
    return text.parent.name == "labels" and text.parent.with_name(ULTRALYTICS_FILE).exists()


def _holds_predictions(found: Found) -> bool:
    # A note beside some runs would pass for predictions if its whole folder were tried.
    is_alone = found.path.is_dir() and len(visible_files(found.path)) == len(found.files)
    tried = [found.path] if is_alone else found.files[:TRIED_FILES]
    for path in tried:
        with suppress(NadirError):
            check_predictions(path)
            if is_alone or path.stat().st_size:
                return True
    return False


def _inner_name(found: Found, file: Path) -> Path:
    return Path(file.name) if file == found.path else file.relative_to(found.path)


def _names(found: list[Found]) -> list[str]:
    """Name runs after their paths, with more of the path where two would be called the same."""
    alike = defaultdict(list)
    for each in found:
        alike[name_from_path(each.path)].append(each.path)
    names: dict[Path, str] = {}
    for name, paths in alike.items():
        names |= dict(zip(paths, names_apart(paths) if paths[1:] else [name], strict=True))
    return [free_name(names[each.path].replace("/", "_"), set()) for each in found]


def _zipped(found: Found, path: Path) -> Path:
    path.parent.mkdir()
    with zipfile.ZipFile(path, "w", strict_timestamps=False) as archive:
        for file in found.files:
            archive.write(file, _inner_name(found, file))
    return path
