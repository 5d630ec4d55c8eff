"""One box for one object, for wherever people look or count."""

import re
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from backends.common.detections import corners_of, take
from backends.common.nms import nms, oriented_nms

if TYPE_CHECKING:
    import supervision as sv

SAME_OBJECT_IOU = 0.7
PERSON = re.compile(r"\b(person|people|pedestrian|human|rider|\w*cyclist)s?\b")


def one_per_object(found: "sv.Detections", class_names: Sequence[str]) -> "sv.Detections":
    """Keep the most confident of the boxes that share an outline, whatever their classes.

    A person never gives way to a thing, so a rider and their bicycle stay two.
    """
    if not len(found):
        return found
    assert found.class_id is not None
    return suppress(found, person_flags(class_names)[found.class_id], SAME_OBJECT_IOU)


def person_flags(class_names: Sequence[str]) -> NDArray[np.integer]:
    """Return 1 for each class that is a kind of person, and 0 for the others."""
    names = (name.casefold().replace("_", " ") for name in class_names)
    return np.array([bool(PERSON.search(name)) for name in names], dtype=int)


def suppress(found: "sv.Detections", groups: NDArray[np.integer], iou: float) -> "sv.Detections":
    """Drop each box that overlaps a better one of its group, and sort the rest best first."""
    assert found.confidence is not None
    if (corners := corners_of(found)) is not None:
        return take(found, oriented_nms(corners, found.confidence, groups, iou))
    return take(found, nms(found.xyxy, found.confidence, groups, iou))


def without_classes(
    found: "sv.Detections", class_names: Sequence[str], left_out: Collection[str]
) -> "sv.Detections":
    if not left_out:
        return found
    assert found.class_id is not None
    wanted = np.array([name not in left_out for name in class_names])
    return take(found, wanted[found.class_id])


def count_by_class(found: "sv.Detections", class_names: Sequence[str]) -> list[int]:
    assert found.class_id is not None
    return np.bincount(found.class_id, minlength=len(class_names)).tolist()
