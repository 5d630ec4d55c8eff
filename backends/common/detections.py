"""Building, filtering and moving `sv.Detections` so that every field stays with its box.

supervision is imported on first use, since the trainer reads labels through modules that use these.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from backends.common.box_ops import move_points
from backends.common.errors import NadirError

if TYPE_CHECKING:
    import supervision as sv

CORNERS = "xyxyxyxy"
"""supervision's key in `data` for the (N, 4, 2) corners of oriented boxes."""


def detections_of(rows: ArrayLike) -> "sv.Detections":
    """Build detections from rows of x1, y1, x2, y2, score and class index."""
    import supervision as sv

    table = np.array(rows, dtype=np.float64).reshape(-1, 6)
    return sv.Detections(table[:, :4], confidence=table[:, 4], class_id=table[:, 5].astype(int))


def rows_of(found: "sv.Detections") -> Iterator[tuple[list[float], float, int]]:
    """Yield the box, score and class index of each detection."""
    assert found.confidence is not None and found.class_id is not None
    return zip(found.xyxy.tolist(), found.confidence.tolist(), found.class_id.tolist(), strict=True)


def take(found: "sv.Detections", index: NDArray[Any]) -> "sv.Detections":
    """Select detections by a mask or by positions."""
    return cast("sv.Detections", found[index])


def above(found: "sv.Detections", threshold: float) -> "sv.Detections":
    """Keep the detections whose confidence reaches the threshold."""
    assert found.confidence is not None
    return take(found, found.confidence >= threshold)


def transformed(
    found: "sv.Detections", zoom: ArrayLike = 1.0, offset: ArrayLike = 0.0
) -> "sv.Detections":
    """Scale boxes and corners by `zoom`, then shift them. Each is a number or an (x, y) pair."""
    data = dict(found.data)
    if CORNERS in data:
        data[CORNERS] = move_points(data[CORNERS], zoom, offset)
    return replace(found, xyxy=move_points(found.xyxy, zoom, offset), data=data)


def joined(parts: Sequence["sv.Detections"]) -> "sv.Detections":
    """Concatenate detections. Empty parts need not have the others' fields."""
    import supervision as sv

    try:
        return sv.Detections.merge([part for part in parts if len(part)])
    except ValueError as error:
        raise NadirError(
            "The detector gave some boxes fields that others lack; it must give all the same."
        ) from error


def corners_of(found: "sv.Detections") -> NDArray[np.float64] | None:
    """Return the (N, 4, 2) corners of oriented detections, and None for upright ones."""
    if CORNERS not in found.data:
        return None
    return np.asarray(found.data[CORNERS], dtype=np.float64).reshape(-1, 4, 2)
