"""One model's boxes on a set of images, whoever made them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

import numpy as np
import supervision as sv
from numpy.typing import ArrayLike

from backends.card import Card
from backends.errors import NadirError
from studio.datasets.dataset import Sample

Row = Sequence[float]
"""x1, y1, x2, y2, score, class index."""


@dataclass(frozen=True)
class Predictions:
    name: str
    classes: list[str]
    by_image: dict[str, sv.Detections]
    """By the sample's name. An image that is absent has no detections."""
    card: Card | None = None
    """The model that made them, with the tile and scale used, where that is known."""
    notes: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    """Why an image could not be detected, by its name."""


def detections_of(rows: ArrayLike) -> sv.Detections:
    table = np.array(rows, dtype=np.float64).reshape(-1, 6)
    return sv.Detections(table[:, :4], confidence=table[:, 4], class_id=table[:, 5].astype(int))


def rows_of(found: sv.Detections) -> Iterator[tuple[list[float], float, int]]:
    """The box, score and class index of each detection."""
    assert found.confidence is not None and found.class_id is not None
    return zip(found.xyxy.tolist(), found.confidence.tolist(), found.class_id.tolist(), strict=True)


def above(found: sv.Detections, threshold: float) -> sv.Detections:
    assert found.confidence is not None
    keep = found.confidence >= threshold
    classes = None if found.class_id is None else found.class_id[keep]
    return sv.Detections(found.xyxy[keep], confidence=found.confidence[keep], class_id=classes)


class Collector:
    """Gathers rows under whatever another tool calls an image: an id, a name or a stem."""

    def __init__(self, samples: list[Sample]):
        self.rows: dict[str, list[Row]] = defaultdict(list)
        self.strangers: set[str] = set()
        # From the most specific way to name an image to the least.
        self._indexes: list[dict[str, list[Sample]]] = [defaultdict(list) for _ in range(4)]
        for sample in samples:
            name = PurePosixPath(sample.name)
            keys = (str(name), str(name.with_suffix("")), name.name, name.stem)
            for index, key in zip(self._indexes, keys, strict=True):
                index[key].append(sample)
        self._by_id: dict[str | None, list[Sample]] = defaultdict(list)
        for sample in samples:
            stem = sample.path.stem
            # Ultralytics turns the stem 000139 into the id 139.
            self._by_id[sample.source_id or (stem.isdecimal() and str(int(stem))) or None].append(
                sample
            )

    def find(self, key: str, is_id: bool = False) -> Sample | None:
        tail = key.rpartition("/")[2]
        tries = (index.get(each) for each in (key, tail) for index in self._indexes)
        found = (is_id and self._by_id.get(key)) or next(filter(None, tries), None)
        if not found:
            self.strangers.add(key)
            return None
        if len(found) > 1:
            raise NadirError(
                f"The predictions for {key} could belong to {found[0].name} or {found[1].name}; "
                "name them with the image's folder and extension."
            )
        return found[0]
