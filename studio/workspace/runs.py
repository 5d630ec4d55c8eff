"""Runs: one model with its settings, or one imported set of predictions."""

import hashlib
import math
import uuid
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from backends.common.errors import NadirError
from studio.formats.parse_numbering import parse_numbering
from studio.formats.read_predictions import record_of
from studio.workspace.home import checked_name, free_name
from studio.workspace.models import (
    Model,
    find_model,
    is_model,
    model_names,
    remove_model,
    rename_model,
)
from studio.workspace.names import name_from_path, names_apart
from studio.workspace.prediction_uploads import (
    delete_predictions,
    keep_predictions,
    prediction_folders,
    uploads_folder,
)
from studio.workspace.run_store import RunStore, StoredRun, changing_store, read_store


@dataclass(frozen=True)
class Run:
    id: str
    """Stays when the run is renamed. A model's own run has its name; an unsaved run has none."""
    name: str
    source: str
    """A model's name or file, or the file or folder of the predictions."""
    classes: str = ""
    """The names behind the class numbers of imported predictions."""
    scale: float | None = None
    """None is `auto`: chosen for each image, if the model's card says what sizes it learned."""
    whole_image: bool = False
    group: str = ""
    """Runs of one group differ only in their seed."""
    thorough: bool = False

    @property
    def is_model(self) -> bool:
        return Path(self.source).parent != uploads_folder() and is_model(self.source)

    @property
    def is_models_own(self) -> bool:
        """Whether this is the run that every model in the library has, as its card says."""
        return self.id == self.source

    def model(self) -> Model:
        """Return the run's model, under the run's name and with its settings."""
        if not self.is_model:
            raise NadirError(f"{self.name} holds only predictions; choose a model for this.")
        model = find_model(self.source).named(self.name).made_thorough(self.thorough)
        return model.untiled() if self.whole_image else model.scaled(self.scale)

    @property
    def key(self) -> str:
        """What identifies the run's boxes, whatever it or its model is called."""
        if self.is_model:
            return self.model().key
        return self.id or str(Path(self.source).expanduser().resolve())

    @property
    def settings(self) -> str:
        """The settings that differ from the usual ones, in words."""
        parts = {
            "whole image": self.whole_image,
            f"scale {self.scale or 1:g}": self.scale and not self.whole_image,
            "thorough": self.thorough,
            f"classes {self.classes}": self.classes,
        }
        return ", ".join(words for words, given in parts.items() if given)


def all_runs() -> list[Run]:
    """List each model's own run, then the stored runs and the uploaded predictions."""
    return _listed(read_store())


def find_run(spec: str) -> Run:
    """Find a run by its id or name. Any other model or path gives a run that is not stored."""
    if spec in model_names():
        return Run(spec, spec, spec)
    if Path(spec).expanduser().exists():
        return Run("", _name_at(spec), spec)
    store = read_store()
    runs = _listed(store)
    by_key = {run.name: run for run in runs} | {run.id: run for run in runs}
    former = by_key.get(store.renamed_models.get(spec, ""))
    return by_key.get(spec) or former or Run("", spec, spec)


def save_run(run: Run) -> Run:
    """Store a new run or a changed one, and return it as stored.

    A model's own run cannot change, so saving it makes a new run.
    """
    with changing_store() as store:
        return _put(run, store)


def _put(run: Run, store: RunStore) -> Run:
    _check_settings(run)
    before = {each.id: each for each in _listed(store)}
    if run.is_models_own or run.id not in before:
        name = free_name(run.name, {each.name for each in before.values()})
        run = replace(run, id=uuid.uuid4().hex[:8], name=name, source=_absolute(run.source))
    elif run.name != before[run.id].name:
        others = {each.name.casefold() for each in before.values() if each.id != run.id}
        run = replace(run, name=checked_name(run.name))
        if run.name.casefold() in others:
            raise NadirError(f"A run is already called {run.name}; choose another name.")
    store.runs[run.id] = _to_stored(run)
    return run


def run_with(run: Run, **settings: Any) -> Run:
    """Return a stored run like this one, with other settings.

    Predictions are changed in place. A model's run stays as it is, since it may be the other
    side of a comparison: another run of that model is found or made.
    """
    wanted = replace(run, **settings)
    if wanted == run:
        return run
    if not run.is_model:
        return save_run(wanted)
    with changing_store() as store:
        for each in _listed(store):
            if (each.source, each.settings) == (_absolute(wanted.source), wanted.settings):
                return each
        return _put(replace(wanted, id="", name=_usual_name(wanted)), store)


def edit_run(run: Run, name: str, **settings: Any) -> Run:
    """Give a run a name and settings, and return the run that has them.

    A model's own run takes only a name, which renames the model. With settings it is copied.
    """
    wanted = replace(run, name=name.strip(), **settings)
    if wanted == run:
        return run
    if run.is_models_own and wanted == replace(run, name=wanted.name):
        rename_model(run.source, wanted.name)
        return find_run(wanted.name)
    if wanted.name != run.name:
        checked_name(wanted.name)
    elif run.is_model and run.name == _usual_name(run) != _usual_name(wanted):
        # A name that was made from the old settings would now mislead.
        taken = {each.name for each in all_runs()}
        wanted = replace(wanted, name=free_name(_usual_name(wanted), taken))
    return save_run(wanted)


def remove_run(run_id: str) -> None:
    """Remove a run, with the workspace's copy of its predictions or of its own model."""
    if run_id in model_names():
        return remove_model(run_id)
    with changing_store() as store:
        runs = {run.id: run for run in _listed(store)}
        if run_id not in runs:
            raise NadirError("That run has already been removed.")
        removed = runs.pop(run_id)
        store.runs.pop(run_id, None)
    is_shared = any(run.source == removed.source for run in runs.values())
    if (upload := _to_stored(removed).upload) and not is_shared:
        delete_predictions(upload)


def import_predictions(files: list[Path]) -> list[Run]:
    """Copy uploaded predictions into the workspace, and store a run for each set."""
    folders = keep_predictions(files, taken={run.name for run in all_runs()})
    runs = [Run(uuid.uuid4().hex[:8], folder.name, str(folder)) for folder in folders]
    with changing_store() as store:
        store.runs |= {run.id: _to_stored(run) for run in runs}
    return runs


def named_apart(runs: Sequence[Run]) -> list[Run]:
    """Tell runs of one name apart by their paths, or else by their settings."""
    named = list(runs)
    alike = defaultdict(list)
    for i, run in enumerate(runs):
        alike[run.name].append(i)
    for places in alike.values():
        for i, name in zip(places, _names_for([runs[i] for i in places]), strict=True):
            named[i] = replace(runs[i], name=name)
    return named


def _names_for(runs: list[Run]) -> list[str]:
    if len({run.source for run in runs}) > 1:
        names = names_apart([Path(run.source) for run in runs])
        return [run.name if run.id else name for run, name in zip(runs, names, strict=True)]
    if len({run.settings for run in runs}) > 1:
        return [f"{run.name} ({run.settings})" if run.settings else run.name for run in runs]
    return [run.name for run in runs]


def _listed(store: RunStore) -> list[Run]:
    runs = [Run(name, name, name) for name in model_names()]
    recorded = {stored.upload for stored in store.runs.values()}
    # A folder of predictions needs no record, so none is hidden by a lost or unwritten one.
    unrecorded = {
        hashlib.sha256(name.encode()).hexdigest()[:8]: StoredRun(name=name, upload=name)
        for name in prediction_folders()
        if name not in recorded
    }
    for run_id, stored in (store.runs | unrecorded).items():
        source = str(uploads_folder() / stored.upload) if stored.upload else stored.source
        name = free_name(stored.name, {run.name for run in runs})
        settings = stored.model_dump(exclude={"name", "source", "upload"})
        runs.append(Run(run_id, name, source, **settings))
    return runs


def _to_stored(run: Run) -> StoredRun:
    stored = StoredRun.model_validate(run, from_attributes=True)
    if Path(run.source).parent == uploads_folder():
        return stored.model_copy(update={"source": "", "upload": Path(run.source).name})
    return stored


def _check_settings(run: Run) -> None:
    if run.scale is not None and not 0 < run.scale < math.inf:
        raise NadirError(f"A scale of {run.scale:g} cannot be used; give a number above 0.")
    if run.classes:
        parse_numbering(run.classes)


def _absolute(source: str) -> str:
    path = Path(source).expanduser()
    return str(path.absolute()) if source not in model_names() and path.exists() else source


def _usual_name(run: Run) -> str:
    name = find_run(run.source).name
    return f"{name} ({run.settings})" if run.settings else name


def _name_at(spec: str) -> str:
    """Name the run at a path. What Nadir wrote says which model it came from."""
    path = Path(spec).expanduser()
    record = None if is_model(spec) else record_of(path)
    return record.name if record else name_from_path(path)
