"""What the user has chosen, which every screen works on. All of it is in the page's address."""

import json
import math
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode

from backends.common.errors import NadirError
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.predictions import Predictions
from studio.ui.access import ACCESS
from studio.workspace.datasets import SAMPLE, browse_dataset, library, locate, open_dataset
from studio.workspace.home import home
from studio.workspace.models import HUB_NAME, model_names
from studio.workspace.runs import Run, find_run
from studio.workspace.uploads import video_names

VIDEOS = "Uploaded videos"
NO_MODEL = "(none)"
SIDES = ("a", "b")
TEXT_FIELDS = ("screen", "dataset", "image", *SIDES, "protocol", "split", "group_by")
THRESHOLD = "threshold."
OPTION = "option."
USUAL_THRESHOLD = 0.25
"""For predictions that come without a card."""


@dataclass(frozen=True)
class Choice:
    dataset: str = SAMPLE
    image: str = ""
    a: str = ""
    """A run's id."""
    b: str = ""
    """A run's id, or `NO_MODEL`."""
    screen: str = "detect"
    protocol: str = ""
    split: str = ""
    group_by: str = ""
    focus: dict[str, Any] = field(default_factory=dict)
    """The `box` to zoom to, and its `label`."""
    thresholds: dict[str, float] = field(default_factory=dict)
    """The confidence on screen for `a` and for `b`, where the user has moved it."""
    options: dict[str, str] = field(default_factory=dict)
    """Choices that belong to one screen, such as the heatmap's method."""

    @classmethod
    def from_address(cls, address: str) -> "Choice":
        """Read a URL's query. A threshold or a focus that makes no sense is left out."""
        given = dict(parse_qsl(address.removeprefix("?")))
        thresholds = {side: _confidence(given.get(THRESHOLD + side, "")) for side in SIDES}
        return cls(
            **{name: given[name] for name in TEXT_FIELDS if name in given},
            focus=_focus(given.get("focus", "")),
            thresholds={side: value for side, value in thresholds.items() if value is not None},
            options={k.removeprefix(OPTION): v for k, v in given.items() if k.startswith(OPTION)},
        )

    @property
    def parameters(self) -> dict[str, str]:
        """The choice as the parameters of a URL's query."""
        parameters = {
            **{name: getattr(self, name) for name in TEXT_FIELDS},
            "focus": json.dumps(self.focus, separators=(",", ":")) if self.focus else "",
            **{THRESHOLD + side: str(value) for side, value in self.thresholds.items()},
            **{OPTION + name: value for name, value in self.options.items()},
        }
        return {name: value for name, value in parameters.items() if value}

    @property
    def address(self) -> str:
        return "?" + urlencode(self.parameters)

    def open_dataset(self) -> Dataset:
        """Open the dataset as its files are now, to score, export or train on it."""
        return dataset_named(self.dataset)

    def browse_dataset(self) -> Dataset:
        """Open the dataset to show the chosen image, without checking a large one's other files."""
        return browse_dataset(_source_of(self.dataset), self.image)

    @property
    def sample(self) -> Sample:
        return self.browse_dataset().sample(self.image)

    @property
    def video(self) -> Path | None:
        known = self.dataset == VIDEOS and self.image in video_names()
        return home() / "videos" / self.image if known else None

    @property
    def runs(self) -> dict[str, Run]:
        """The chosen runs, under `a` and `b`."""
        if self.a in ("", NO_MODEL):
            raise NadirError("Choose a model at the top of the page.")
        ids = {"a": self.a} if self.b in ("", NO_MODEL) else {"a": self.a, "b": self.b}
        return {side: run_of(run_id) for side, run_id in ids.items()}

    @property
    def only_side(self) -> str:
        """The side of a screen that uses one run."""
        return "a" if self.b in ("", NO_MODEL) else "b"

    @property
    def mapping(self) -> str:
        entry = library().get(self.dataset)
        return entry.mapping if entry else ""


def dataset_names() -> list[str]:
    allowed = [name for name, entry in library().items() if ACCESS.may_read(Path(entry.path))]
    return [*allowed, VIDEOS] if video_names() else allowed


def dataset_named(name: str) -> Dataset:
    return open_dataset(_source_of(name))


def _source_of(dataset: str) -> Path:
    """Find where a dataset of the library is, if the page may read it."""
    if dataset == VIDEOS:
        raise NadirError(
            "This needs images; open a frame of the video in Detect, or sample frames."
        )
    if not (entry := library().get(dataset)):
        raise NadirError(f"The library has no dataset called {dataset}.")
    return ACCESS.readable_dataset(locate(Path(entry.path)))


def run_of(run_id: str) -> Run:
    """Find a run that the page may read.

    Only a known run counts, so that a link cannot make Nadir open a path or download a model.
    """
    run = find_run(run_id)
    if not run.id:
        raise NadirError(f"The run {run_id} is no longer in the library; choose another.")
    return permitted(run)


def permitted(run: Run) -> Run:
    """Return the run, or refuse it if it reads a file that the page may not."""
    spec_of(run.source)
    if "," not in run.classes and Path(run.classes).suffix:
        ACCESS.readable(Path(run.classes))
    return run


def spec_of(name: str) -> str:
    """Return a model's name or a typed path, or refuse a path that the page may not read."""
    if name not in model_names() and (Path(name).exists() or not HUB_NAME.fullmatch(name)):
        ACCESS.readable(Path(name))
    return name


def run_title(run: Run) -> str:
    """Name a run with its settings, unless its name has them already."""
    return run.name if run.settings in run.name else f"{run.name} ({run.settings})"


def usual_threshold(predictions: Predictions) -> float:
    """Return the confidence at which every screen shows a run, until the user moves it."""
    return predictions.card.threshold if predictions.card else USUAL_THRESHOLD


def _confidence(text: str) -> float | None:
    with suppress(ValueError):
        if 0 <= float(text) <= 1:
            return float(text)
    return None


def _focus(text: str) -> dict[str, Any]:
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        focus = json.loads(text)
        if len(focus["box"]) == 4 and all(map(math.isfinite, focus["box"])):
            return dict(focus)
    return {}
