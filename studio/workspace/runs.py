"""Runs: one model with its settings, or one imported set of predictions."""

import json
import uuid
from dataclasses import asdict, replace
from pathlib import Path

from filelock import FileLock
from pydantic.dataclasses import dataclass

from backends.common.errors import NadirError
from backends.common.files import write_text
from studio.workspace.home import free_name, home
from studio.workspace.models import Model, find_model, is_model, model_names
from studio.workspace.uploads import keep_predictions

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Run:
    id: str
    """Stays when the run is renamed. Empty until the run is saved."""
    name: str
    source: str
    """A model's name or file, or the file or folder of the predictions."""
    classes: str = ""
    """The names behind the class numbers of imported predictions."""
    scale: float | None = None
    """None leaves it to the model's card."""
    whole_image: bool = False
    group: str = ""
    """Runs of one group differ only in their seed."""

    @property
    def is_model(self) -> bool:
        return is_model(self.source)

    def model(self) -> Model:
        """Return the run's model, with the run's settings."""
        if not self.is_model:
            raise NadirError(f"{self.name} holds only predictions; choose a model for this.")
        model = find_model(self.source)
        return model.untiled() if self.whole_image else model.scaled(self.scale)

    @property
    def settings(self) -> str:
        """The settings that differ from the usual ones, in words."""
        parts = {
            "whole image": self.whole_image,
            f"scale {self.scale or 1:g}": self.scale,
            f"classes {self.classes}": self.classes,
        }
        return ", ".join(words for words, given in parts.items() if given)


def all_runs() -> list[Run]:
    """List a run for each model as its card has it, then the stored runs."""
    return [*(Run(name, name, name) for name in model_names()), *_stored()]


def find_run(spec: str) -> Run:
    """Find a run by its id or name. Any other model or path gives a run that is not stored."""
    known = (run for run in all_runs() if spec in (run.id, run.name))
    return next(known, None) or Run("", Path(spec).stem, spec)


def save_run(run: Run) -> Run:
    """Store a new run or a changed one, and return it as stored.

    A model's own run cannot change, so other settings for it make a new run.
    """
    home().mkdir(parents=True, exist_ok=True)
    with FileLock(home() / "runs.lock"):
        stored = {each.id: each for each in _stored()}
        if run.id not in stored:
            name = free_name(run.name, {each.name for each in all_runs()})
            run = replace(run, id=uuid.uuid4().hex[:8], name=name)
        _write(list((stored | {run.id: run}).values()))
    return run


def remove_run(run_id: str) -> None:
    with FileLock(home() / "runs.lock"):
        _write([run for run in _stored() if run.id != run_id])


def import_predictions(files: list[Path]) -> list[Run]:
    """Copy uploaded predictions into the workspace, and store a run for each set."""
    folder = keep_predictions(files)
    return [save_run(Run("", folder.name, str(folder)))]


def _stored() -> list[Run]:
    file = home() / "runs.json"
    return [Run(**row) for row in json.loads(file.read_bytes())["runs"]] if file.exists() else []


def _write(runs: list[Run]) -> None:
    stored = {"format_version": FORMAT_VERSION, "runs": [asdict(run) for run in runs]}
    write_text(home() / "runs.json", json.dumps(stored, indent=1))
