"""The labels of one image, as columns."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from backends.common.box_ops import move_points

UNKNOWN = -1
NO_CORNERS = (math.nan,) * 8
MAX_BOXES = 100_000
"""In one image."""
MAX_COORDINATE = 10**9


class FieldError(ValueError):
    """A value in a label or a prediction that cannot be used, with the cause in users' words."""


class Role(IntEnum):
    """What a labelled box means for scoring and training."""

    OBJECT = 0
    DIFFICULT = 1
    """An object that need not be found: DOTA's difficult flag, or VOC's."""
    CROWD = 2
    """Any number of one class's objects: COCO's `iscrowd`, or a VisDrone label with score 0."""
    REGION = 3
    """An ignored region, for every class."""
    OTHER = 4
    """VisDrone's "others": kept, but neither an object nor ignored."""


class Label(NamedTuple):
    """One row of `Labels`."""

    xyxy: Sequence[float]
    class_id: int = UNKNOWN
    role: int = Role.OBJECT
    occlusion: int = UNKNOWN
    """0 for none, 1 for up to half, 2 for more."""
    truncation: int = UNKNOWN
    area: float = math.nan
    """COCO's own area, where a mask made it differ from the box's."""
    corners: Sequence[float] = NO_CORNERS
    """The x and y of an oriented box's four corners."""
    proposed_by: str = ""
    """The model whose proposal this label was, if any."""
    track_id: int = UNKNOWN
    """The same for one object in every frame of a clip."""


@dataclass(frozen=True)
class Labels:
    """Boxes are float xyxy in pixels of the upright image. See `Label` for the other columns."""

    xyxy: NDArray[np.float64]
    class_id: NDArray[np.int64]
    role: NDArray[np.int64]
    occlusion: NDArray[np.int64]
    truncation: NDArray[np.int64]
    area: NDArray[np.float64]
    corners: NDArray[np.float64]
    proposed_by: NDArray[np.object_]
    track_id: NDArray[np.int64]

    @classmethod
    def of(cls, rows: Iterable[Label] = ()) -> "Labels":
        columns = list(zip(*rows, strict=True)) or [()] * len(Label._fields)
        xyxy, class_id, role, occlusion, truncation, area, corners, proposed_by, track = columns
        return cls(
            np.array(xyxy, dtype=np.float64).reshape(-1, 4),
            np.array(class_id, dtype=np.int64),
            np.array(role, dtype=np.int64),
            np.array(occlusion, dtype=np.int64),
            np.array(truncation, dtype=np.int64),
            np.array(area, dtype=np.float64),
            np.array(corners, dtype=np.float64).reshape(-1, 8),
            np.array(proposed_by, dtype=object),
            np.array(track, dtype=np.int64),
        )

    @classmethod
    def join(cls, parts: Sequence["Labels"]) -> "Labels":
        return cls(*(np.concatenate([getattr(p, name) for p in parts]) for name in Label._fields))

    def __iter__(self) -> Iterator[Label]:
        return map(Label, *(getattr(self, name).tolist() for name in Label._fields))

    def __len__(self) -> int:
        return len(self.xyxy)

    def __getitem__(self, index: Any) -> "Labels":
        return Labels(*(getattr(self, name)[index] for name in Label._fields))

    @property
    def objects(self) -> "Labels":
        return self[self.role == Role.OBJECT]

    @property
    def regions(self) -> NDArray[np.float64]:
        return self.xyxy[self.role == Role.REGION]

    def transformed(self, zoom: ArrayLike = 1.0, offset: ArrayLike = 0.0) -> "Labels":
        """Scale boxes, corners and areas by `zoom`, then shift them."""
        return replace(
            self,
            xyxy=move_points(self.xyxy, zoom, offset),
            corners=move_points(self.corners, zoom, offset),
            area=self.area * np.prod(np.broadcast_to(zoom, 2)),
        )

    def renumbered(self, new_ids: Sequence[int]) -> "Labels":
        """Give class i the number `new_ids[i]`. Rows without a class stay so."""
        return replace(self, class_id=np.array([*new_ids, UNKNOWN])[self.class_id])


def box_around(points: Sequence[float]) -> list[float]:
    """The horizontal box that encloses x, y, x, y, …"""
    xs, ys = points[::2], points[1::2]
    return [min(xs), min(ys), max(xs), max(ys)]


def box_from_xywh(x: float, y: float, width: float, height: float) -> list[float]:
    return checked_box([x, y, x + width, y + height])


def xywh(xyxy: Sequence[float]) -> list[float]:
    left, top, right, bottom = xyxy
    return [left, top, right - left, bottom - top]


def checked_box(xyxy: Sequence[float]) -> list[float]:
    left, top, right, bottom = xyxy
    if not (left <= right and top <= bottom):
        raise FieldError("a box has a negative or missing width or height")
    if max(-left, -top, right, bottom) > MAX_COORDINATE:
        raise FieldError("a box lies far outside any image")
    return [left, top, right, bottom]
