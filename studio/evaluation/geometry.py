"""Whether boxes are matched as they are turned, or by the upright hulls around them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from backends.common.box_ops import corners_are_turned
from backends.common.errors import NadirError
from studio.datasets.dataset import Dataset
from studio.datasets.labels import Labels, Role
from studio.datasets.predictions import Predictions

ORIENTED = "oriented"
HULL = "hull"
MANY_OBJECTS = 100
FEW_TURNED = 0.02
"""Among many objects, a smaller share of turned ones are slips in an upright dataset."""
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
    if not has_oriented_labels(dataset):
        upright.insert(0, "the labels")
    if not upright:
        return Geometry(ORIENTED, [])
    names = " and ".join(upright)
    if name:
        note = f"The boxes of {names} are upright, and are matched as oriented boxes at angle 0."
        return Geometry(ORIENTED, [note])
    note = f"Oriented boxes are scored by their upright hulls, since those of {names} are upright."
    return Geometry(HULL, [note])


def has_oriented_labels(dataset: Dataset) -> bool:
    """Tell whether labels follow their objects' direction.

    Tools store a box that was left unturned without corners, so one dataset may hold both kinds.
    Upright boxes are also often stored with corners, as DOTA's for Task 2 are.
    """
    labelled = [sample for sample in dataset.samples if sample.box_count]
    if not labelled:
        return False
    labels = Labels.join([s.labels for s in labelled[:: len(labelled) // IMAGES_ASKED + 1]])
    objects = labels[labels.role <= Role.DIFFICULT]
    outlined = objects[~np.isnan(objects.corners[:, 0])]
    if len(objects) < MANY_OBJECTS:
        return len(outlined) > 0
    turned = np.count_nonzero(corners_are_turned(outlined.corners.reshape(-1, 4, 2)))
    return bool(turned >= FEW_TURNED * len(objects))
