"""Whether boxes are matched as they are turned, or by the upright hulls around them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from backends.common.box_ops import corners_are_turned
from backends.common.errors import NadirError
from studio.datasets.dataset import Dataset
from studio.datasets.labels import Labels, Role
from studio.datasets.predictions import Predictions
from studio.datasets.slips import FEW_TURNED, are_slips

ORIENTED = "oriented"
HULL = "hull"
IMAGES_ASKED = 2000


class Geometry(NamedTuple):
    name: str
    notes: list[str]
    """What a reader of the scores should know about the choice."""


def check_geometry(name: str | None) -> None:
    if name and name not in (ORIENTED, HULL):
        raise NadirError(f"No geometry is called {name}; choose {ORIENTED} or {HULL}.")


def choose_geometry(name: str | None, dataset: Dataset, models: Sequence[Predictions]) -> Geometry:
    """Choose one geometry for all runs: oriented if the labels and every run are.

    The whole dataset decides, so that one image or split is judged as all others are.
    """
    check_geometry(name)
    oriented = [model.name for model in models if model.oriented]
    if name == HULL or not (name or oriented):
        return Geometry(HULL, [])
    upright = [model.name for model in models if model.box_count and not model.oriented]
    turns = _turns_of(dataset)
    if turns.are_slips:
        return Geometry(name or HULL, _upright_notes(name, upright) + _slip_notes(name))
    if not turns.are_oriented:
        upright.insert(0, "the labels")
    return Geometry(name or (HULL if upright else ORIENTED), _upright_notes(name, upright))


def _upright_notes(chosen: str | None, upright: list[str]) -> list[str]:
    if not upright:
        return []
    names = " and ".join(upright)
    if chosen:
        return [f"The boxes of {names} are upright, and are matched as oriented boxes at angle 0."]
    return [f"Oriented boxes are scored by their upright hulls, as those of {names} are upright."]


def _slip_notes(chosen: str | None) -> list[str]:
    few = f"Under {FEW_TURNED:.0%} of the labels are turned"
    if chosen:
        return [f"{few}. The others are matched as oriented boxes at angle 0."]
    return [
        f"{few}, so they count as upright and all boxes are scored by their hulls. "
        "To match corners, set --geometry to oriented."
    ]


def has_oriented_labels(dataset: Dataset) -> bool:
    """Tell whether labels follow their objects' direction.

    Tools store a box that was left unturned without corners, so one dataset may hold both kinds.
    Upright boxes are also often stored with corners, as DOTA's for Task 2 are.
    """
    return _turns_of(dataset).are_oriented


class _Turns(NamedTuple):
    has_corners: bool
    are_slips: bool
    """There are corners, but too few of the boxes are turned."""

    @property
    def are_oriented(self) -> bool:
        return self.has_corners and not self.are_slips


def _turns_of(dataset: Dataset) -> _Turns:
    labelled = [sample for sample in dataset.samples if sample.box_count]
    asked = labelled[:: len(labelled) // IMAGES_ASKED + 1]
    labels = Labels.join([Labels.of(), *(sample.labels for sample in asked)])
    objects = labels[labels.role <= Role.DIFFICULT]
    corners = objects.corners[~np.isnan(objects.corners[:, 0])].reshape(-1, 4, 2)
    turned = int(corners_are_turned(corners).sum())
    has_corners = len(corners) > 0
    return _Turns(has_corners, has_corners and are_slips(turned, len(objects)))
