"""A video's tracked boxes with the camera's poses: all that is needed once the model has run."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
import supervision as sv

from backends.common.detections import take
from backends.common.files import atomic_write
from studio.tracking.camera import Array
from studio.workspace import cache

FRAME = "frame"
"""The key in `data` for each box's frame, counted from 0."""
TRACK_CONFIDENCE = "track_confidence"
"""The key in `data` for the confidence of each box's whole track."""


@dataclass(frozen=True)
class Tracks:
    classes: list[str]
    size: tuple[int, int]
    """A frame's width and height."""
    times: Array
    """Each frame's seconds."""
    poses: Array
    """(frames, 3, 3), from the ground to each frame."""
    lost: Array
    """For each frame, whether the ground could not be followed into it."""
    boxes: sv.Detections
    """In the order of their frames."""
    scale: str = ""
    """The scale at which the model saw the frames, and why, as a sentence."""

    @property
    def frame(self) -> Array:
        return np.asarray(self.boxes.data[FRAME])

    @property
    def track_id(self) -> Array:
        return np.asarray(self.boxes.tracker_id)

    @property
    def class_id(self) -> Array:
        return np.asarray(self.boxes.class_id)

    @property
    def score(self) -> Array:
        return np.asarray(self.boxes.confidence)

    @property
    def track_confidence(self) -> Array:
        return np.asarray(self.boxes.data[TRACK_CONFIDENCE])

    @cached_property
    def rows(self) -> dict[int, Array]:
        """Where each track's boxes are, by rising id."""
        order = np.argsort(self.track_id, kind="stable")
        ids, starts = np.unique(self.track_id[order], return_index=True)
        return dict(zip(ids.tolist(), np.split(order, starts)[1:], strict=True))

    @cached_property
    def frame_starts(self) -> Array:
        """Where each frame's boxes start, and where the last frame's end."""
        return np.searchsorted(self.frame, np.arange(len(self.times) + 1))

    @property
    def objects(self) -> dict[str, int]:
        """How many tracks each class has, commonest first."""
        return dict(Counter(map(self.class_of, self.rows)).most_common())

    def class_of(self, track: int) -> str:
        return self.classes[int(self.class_id[self.rows[track][0]])]

    def confidence_of(self, track: int) -> float:
        return float(self.track_confidence[self.rows[track][0]])

    def by_frame(self) -> Iterator[sv.Detections]:
        for start, end in pairwise(self.frame_starts):
            yield take(self.boxes, np.arange(start, end))

    def select(self, index: Array) -> "Tracks":
        return replace(self, boxes=take(self.boxes, index))

    def chosen(self, confidence: float, leave_out: Collection[str] = ()) -> "Tracks":
        """Keep the whole tracks that reach a confidence, and whose class is wanted."""
        wanted = np.array([name not in leave_out for name in self.classes])
        return self.select((self.track_confidence >= confidence) & wanted[self.class_id])

    def first(self, frames: int) -> "Tracks":
        return replace(
            self.select(self.frame < frames),
            times=self.times[:frames],
            poses=self.poses[:frames],
            lost=self.lost[:frames],
        )

    def save(self, path: Path) -> None:
        with atomic_write(path) as draft:
            np.savez(
                draft,
                size=self.size,
                times=self.times,
                poses=self.poses,
                lost=self.lost,
                scale=self.scale,
                boxes=np.frombuffer(cache.to_bytes(self.boxes), np.uint8),
            )

    @classmethod
    def load(cls, path: Path, classes: list[str]) -> "Tracks":
        with np.load(path) as saved:
            width, height = saved["size"].tolist()
            boxes = cache.from_bytes(saved["boxes"].tobytes())
            frames = saved["times"], saved["poses"], saved["lost"]
            return cls(classes, (width, height), *frames, boxes, str(saved["scale"]))
