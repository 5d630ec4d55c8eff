"""What the user has chosen at the top of the page, which every screen works on."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from backends.common.errors import NadirError
from studio.datasets.dataset import Dataset, Sample
from studio.ui.access import ACCESS
from studio.workspace.datasets import SAMPLE, library, open_dataset
from studio.workspace.home import home
from studio.workspace.models import HUB_NAME, model_names
from studio.workspace.runs import Run, find_run
from studio.workspace.uploads import prediction_folders, video_names

VIDEOS = "Uploaded videos"
NO_MODEL = "(none)"
PREDICTIONS = "Predictions: "


@dataclass(frozen=True)
class Choice:
    dataset: str = SAMPLE
    image: str = ""
    a: str = ""
    b: str = ""
    screen: str = "detect"
    scale: float | None = None
    protocol: str = ""
    group_by: str = ""
    classes: str = ""
    """The names behind numbered predictions."""
    focus: dict[str, Any] = field(default_factory=dict)
    """The `box` to zoom to, its `label`, and the `thresholds` at which it was judged."""
    thresholds: dict[str, float] = field(default_factory=dict)
    """The confidence on screen for `a` and for `b`, where the user has moved it."""
    options: dict[str, str] = field(default_factory=dict)
    """Choices that belong to one screen, such as the heatmap's method."""
    visit: int = 0
    """Counts the changes, so that choosing the same thing again also refreshes the screen."""

    def open_dataset(self) -> Dataset:
        if self.dataset == VIDEOS:
            raise NadirError(
                "This needs images; open a frame of the video in Detect, or sample frames."
            )
        return dataset_named(self.dataset)

    @property
    def sample(self) -> Sample:
        return self.open_dataset().sample(self.image)

    @property
    def video(self) -> Path | None:
        known = self.dataset == VIDEOS and self.image in video_names()
        return home() / "videos" / self.image if known else None

    @property
    def sides(self) -> dict[str, str]:
        """The models or prediction folders that are chosen, under `a` and `b`."""
        chosen = [spec_of(name) for name in (self.a, self.b) if name and name != NO_MODEL]
        if not chosen:
            raise NadirError("Choose a model at the top of the page.")
        return dict(zip("ab", chosen, strict=False))

    @property
    def runs(self) -> dict[str, Run]:
        """The chosen runs, under `a` and `b`."""
        settings: dict[str, Any] = {"scale": self.scale, "classes": self.classes}
        return {side: replace(find_run(spec), **settings) for side, spec in self.sides.items()}

    @property
    def mapping(self) -> str:
        return library()[self.dataset].mapping if self.dataset in library() else ""


def dataset_names() -> list[str]:
    allowed = [name for name, entry in library().items() if ACCESS.may_read(Path(entry.path))]
    return allowed + [VIDEOS] * bool(video_names())


def dataset_named(name: str) -> Dataset:
    if name not in library():
        raise NadirError(f"The library has no dataset called {name}.")
    return open_dataset(ACCESS.readable_dataset(Path(library()[name].path)))


def side_names() -> list[str]:
    return [*model_names(), *(PREDICTIONS + name for name in prediction_folders())]


def spec_of(name: str) -> str:
    """A picker's entry as the rest of the studio knows it. It may also be a typed path."""
    if name.startswith(PREDICTIONS) and (
        folder := prediction_folders().get(name[len(PREDICTIONS) :])
    ):
        return str(folder)
    if name not in model_names() and (Path(name).exists() or not HUB_NAME.fullmatch(name)):
        ACCESS.readable(Path(name))
    return name
