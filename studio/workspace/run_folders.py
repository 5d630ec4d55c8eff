"""Finding each run's predictions in a folder of many, as training tools leave them."""

import re
import tempfile
import zipfile
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, NoReturn

from backends.common.errors import NadirError
from backends.common.files import content_hash
from studio.formats import record
from studio.formats.read_predictions import ULTRALYTICS_FILE, check_predictions, record_of
from studio.media.files import visible_files
from studio.workspace.archive import unpack
from studio.workspace.home import free_name
from studio.workspace.models import add_model, find_model
from studio.workspace.names import GENERIC, name_from_path, names_apart
from studio.workspace.prediction_uploads import WHOLE_SETS, uploads_folder
from studio.workspace.runs import Run, all_runs, import_predictions, save_run

MAX_RUNS = 200
TRIED_FILES = 20
MODEL_SUFFIX = ".onnx"
NO_RUNS = (
    "None of these files holds predictions; save some, as Ultralytics does with save_json=True "
    "and mmdetection with outfile_prefix, or export the models to ONNX."
)
SHARED_FOLDER = "downloads"
"""What to call the folder that is searched, so that no run is named after it or its parents."""


class Found(NamedTuple):
    path: Path
    """The run's own file or folder."""
    files: list[Path]


def import_run_folder(folder: Path) -> tuple[list[Run], list[str]]:
    """Store a run for each set of predictions in a scratch folder, whose zips are unpacked.

    An ONNX model is a run too, unless its predictions are there. A run that was stored before is
    used again. Returns the runs, and the files that were left out.
    """
    for archive in [file for file in visible_files(folder) if file.suffix.lower() == ".zip"]:
        taken = {each.name for each in archive.parent.iterdir()}
        unpack(archive, archive.with_name(free_name(archive.stem, taken)))
        archive.unlink()
    found, others = find_runs(folder)
    models, unused = _find_models(folder, found)
    if not (found or models):
        _refuse(others, unused)
    if len(found) + len(models) > MAX_RUNS:
        raise NadirError(f"These are over {MAX_RUNS} runs; drop only those of one table.")
    runs = _stored_predictions(found, folder.parent) + _stored_models(models)
    return runs, [path.relative_to(folder).as_posix() for path in (*others, *unused)]


def _refuse(others: list[Path], models: list[Path]) -> NoReturn:
    # A model's or a single file's own fault says more.
    if models:
        find_model(str(models[0]))
    if len(others) == 1:
        check_predictions(others[0])
    raise NadirError(NO_RUNS)


def _stored_predictions(found: list[Found], scratch_parent: Path) -> list[Run]:
    named = dict(zip(_names([each.path for each in found]), found, strict=True))
    stored = [run for run in all_runs() if Path(run.source).parent == uploads_folder()]
    runs = {name: _earlier_copy(each, name, stored) for name, each in named.items()}
    with tempfile.TemporaryDirectory(dir=scratch_parent) as scratch:
        zips = [_zipped(named[n], Path(scratch, f"{n}.zip")) for n in named if not runs[n]]
        new = iter(import_predictions(zips))
    return [run or next(new) for run in runs.values()]


def _earlier_copy(found: Found, name: str, stored: list[Run]) -> Run | None:
    """Find the run that an earlier drop made of these files. A second would pass for a seed."""
    for run in stored:
        folder = Path(run.source)
        is_namesake = re.fullmatch(rf"{re.escape(name)}(-\d+)?", folder.name)
        if is_namesake and _contents(visible_files(folder)) == _contents(found.files):
            return run
    return None


def _contents(files: list[Path]) -> set[tuple[str, str]]:
    return {(file.name, content_hash(file)) for file in files}


def _find_models(folder: Path, found: list[Found]) -> tuple[list[Path], list[Path]]:
    """Return the ONNX files that stand for runs without predictions, and the others."""
    files = [file for file in visible_files(folder) if file.suffix.lower() == MODEL_SUFFIX]
    predicted = {name_from_path(each.path) for each in found}
    models = []
    for file in files:
        is_outdone = file.stem == "last" and file.with_stem("best").exists()
        if not is_outdone and name_from_path(file) not in predicted:
            with suppress(NadirError):
                find_model(str(file))
                models.append(file)
    return models, [file for file in files if file not in models]


def _stored_models(files: list[Path]) -> list[Run]:
    """Add each model to the library, with a run that can be given a row."""
    runs = []
    for file, name in zip(files, _names(files), strict=True):
        alike = (run for run in all_runs() if run.name == name and run.is_model)
        run = next((run for run in alike if run.key == find_model(str(file)).key), None)
        runs.append(run or save_run(Run("", name, add_model(str(file), f"{name} (ONNX)"))))
    return runs


def runs_within(folder: Path) -> list[Path]:
    """List the runs of a folder that cannot be one run. Any other folder gives none."""
    with suppress(NadirError):
        check_predictions(folder)
        # One run may have subfolders, but Ultralytics' `labels` of several cover the same images.
        names = [file.name for file in visible_files(folder) if file.parent.name == "labels"]
        if len(set(names)) == len(names) or record_of(folder):
            return []
    found = find_runs(folder)[0]
    return [each.path for each in found] if found[1:] else []


def find_runs(folder: Path) -> tuple[list[Found], list[Path]]:
    """Return each set of predictions under a folder, and what only looked like one."""
    files = visible_files(folder)
    recorded = [file.parent for file in files if file.name == record.FILE]
    candidates = [Found(path, visible_files(path)) for path in recorded]
    texts = defaultdict(list)
    for file in files:
        if any(map(file.is_relative_to, recorded)) or _goes_with_another(file):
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


def _goes_with_another(file: Path) -> bool:
    """Tell mmdetection's masks and proposals beside its boxes, and a model's card."""
    if file.name.endswith((".segm.json", ".proposal.json")):
        return file.with_name(f"{Path(file.stem).stem}.bbox.json").exists()
    has_model = file.suffix == ".json" and file.with_suffix(MODEL_SUFFIX).exists()
    return has_model and not _holds_predictions(Found(file, [file]))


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


def _names(sources: list[Path]) -> list[str]:
    """Name runs after their paths, with more of the path where two would be called the same."""
    alike = defaultdict(list)
    for path in sources:
        alike[name_from_path(path)].append(path)
    names: dict[Path, str] = {}
    for name, paths in alike.items():
        names |= dict(zip(paths, names_apart(paths) if paths[1:] else [name], strict=True))
    free: list[str] = []
    for path in sources:
        free.append(free_name(names[path].replace("/", "_"), set(free)))
    return free


def _zipped(found: Found, path: Path) -> Path:
    with zipfile.ZipFile(path, "w", strict_timestamps=False) as archive:
        for file in found.files:
            archive.write(file, _inner_name(found, file))
    return path
