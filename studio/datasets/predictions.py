"""One model's boxes on a set of images, whoever made them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from backends.card import Card
from backends.common.detections import CORNERS, corners_of
from studio.common.scales import ChosenScale

if TYPE_CHECKING:
    import supervision as sv


class Columns(NamedTuple):
    """One image's detections as plain arrays."""

    xyxy: NDArray[Any]
    score: NDArray[Any]
    class_id: NDArray[Any]
    corners: NDArray[np.float64] | None = None
    """(N, 4, 2), for oriented boxes."""

    def above(self, threshold: float) -> "Columns":
        """Keep the detections whose confidence reaches the threshold."""
        rows = np.flatnonzero(self.score >= threshold)
        corners = None if self.corners is None else self.corners[rows]
        return Columns(self.xyxy.take(rows, 0), self.score[rows], self.class_id[rows], corners)


class LazyDetections(Mapping[str, "sv.Detections"]):
    """Detections by image, built on first use: importing supervision takes longer than scoring."""

    def __init__(self, columns: dict[str, Columns]):
        self.columns = columns
        self._built: dict[str, sv.Detections] = {}

    def __getitem__(self, name: str) -> "sv.Detections":
        import supervision as sv

        if name not in self._built:
            xyxy, score, class_id, corners = self.columns[name]
            # Callers may change what they get, and other runs may share the columns.
            data: dict[str, Any] = {} if corners is None else {CORNERS: corners.copy()}
            self._built[name] = sv.Detections(
                xyxy.copy(), confidence=score.copy(), class_id=class_id.copy(), data=data
            )
        return self._built[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def __len__(self) -> int:
        return len(self.columns)


def columns_of(found: "sv.Detections | None") -> Columns | None:
    if not found:
        return None
    assert found.confidence is not None and found.class_id is not None
    return Columns(found.xyxy, found.confidence, found.class_id, corners_of(found))


@dataclass(frozen=True)
class Predictions:
    name: str
    classes: list[str]
    by_image: Mapping[str, "sv.Detections"]
    """By the sample's name. An image that is absent has no detections."""
    card: Card | None = None
    """The model that made them, with the tile and scale used, where that is known."""
    notes: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    """Why an image could not be detected, by its name."""
    scales: dict[str, ChosenScale] = field(default_factory=dict)
    """The scale at which each image was detected, by its name, where that is known."""
    thorough: bool = False

    def columns(self, names: Sequence[str]) -> list[Columns | None]:
        """Give the detections of some images, without building any that are still lazy."""
        if isinstance(self.by_image, LazyDetections):
            return list(map(self.by_image.columns.get, names))
        return [columns_of(self.by_image.get(name)) for name in names]

    @property
    def box_count(self) -> int:
        return sum(len(each.score) for each in self.columns(list(self.by_image)) if each)

    @property
    def oriented(self) -> bool:
        return any(each and each.corners is not None for each in self.columns(list(self.by_image)))
