"""Stable identities from frame to frame, for a camera that itself pans and turns.

Association follows ByteTrack (Zhang et al., 2022): confident boxes first, then faint ones.
Distance replaces IoU, since a ten-pixel box that moves by its own width no longer overlaps itself.
Faint boxes start tracks too, so that any confidence can be chosen afterwards.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import supervision as sv
from scipy.optimize import linear_sum_assignment

from backends.common.box_ops import xyxy_to_cxcywh
from backends.common.detections import take
from backends.common.outlines import outline_iou, outlines_of
from backends.detector import Pixels
from studio.inference.objects import one_per_object, person_flags
from studio.tracking.camera import Array, CameraMotion, project

PATIENCE = 20
"""How many frames a lost track waits."""
DETECTOR_TRACK = "detector_tracker_id"
"""The key in `data` for the track ids that the detector itself gave."""
GATE = 1.0
"""The most that a box may differ from its forecast, in multiples of its size."""
OTHER_KIND = 0.5
"""What it adds to that difference if one is a person and the other a thing."""
ECHO_IOU = 0.3
"""A faint box that overlaps a tracked one by this much starts no track."""


@dataclass(eq=False)
class Track:
    id: int
    centre: Array
    size: Array
    is_person: bool
    velocity: Array = field(default_factory=lambda: np.zeros(2))
    hits: int = 0
    unseen: int = 0


class Tracker:
    def __init__(self, threshold: float, class_names: Sequence[str]):
        self.threshold = threshold
        self.class_names = class_names
        self.camera = CameraMotion()
        self._is_person = person_flags(class_names)
        self._tracks: list[Track] = []
        self._started = 0

    def update(self, pixels: Pixels, found: sv.Detections) -> sv.Detections:
        """Return this frame's tracked boxes, with `tracker_id`."""
        found = one_per_object(found, self.class_names)
        assert found.confidence is not None and found.class_id is not None
        shapes = xyxy_to_cxcywh(found.xyxy.astype(np.float64))
        outlines = outlines_of(found)
        is_person = self._is_person[found.class_id]
        confident = found.confidence >= self.threshold
        self._forecast(self.camera.update(pixels, found.xyxy[confident]))
        owners: dict[int, Track] = {}
        for rows in (np.flatnonzero(confident), np.flatnonzero(~confident)):
            taken = set(owners.values())
            free = [track for track in self._tracks if track not in taken]
            pairs = _associate(free, shapes[rows], is_person[rows])
            owners |= {int(rows[i]): track for i, track in pairs}
        for row in [row for row in range(len(found)) if row not in owners]:
            alike = [other for other in owners if is_person[other] == is_person[row]]
            is_echo = (outline_iou(outlines[alike], outlines[row]) > ECHO_IOU).any()
            if confident[row] or not is_echo:
                owners[row] = self._start(shapes[row], is_person[row])
        for row, track in owners.items():
            _observe(track, shapes[row], is_person[row])
        tracked = take(found, np.array(list(owners), dtype=int))
        if tracked.tracker_id is not None:
            tracked = replace(tracked, data={**tracked.data, DETECTOR_TRACK: tracked.tracker_id})
        return replace(tracked, tracker_id=np.array([t.id for t in owners.values()], dtype=int))

    def _forecast(self, motion: Array) -> None:
        self._tracks = [t for t in self._tracks if t.unseen < min(PATIENCE, 2 * t.hits)]
        steps = np.array([[t.centre, t.centre + t.velocity] for t in self._tracks])
        moved = project(motion, steps.reshape(-1, 2, 2))
        for track, (here, ahead) in zip(self._tracks, moved, strict=True):
            track.centre = ahead
            track.velocity = ahead - here
            track.unseen += 1

    def _start(self, shape: Array, is_person: bool) -> Track:
        self._started += 1
        self._tracks.append(Track(self._started, shape[:2], shape[2:], is_person))
        return self._tracks[-1]


def _associate(tracks: list[Track], shapes: Array, is_person: Array) -> list[tuple[int, Track]]:
    """Pair rows of `shapes` with the tracks whose forecasts they fit best."""
    forecast = np.array([[*track.centre, *track.size] for track in tracks]).reshape(-1, 1, 4)
    error = (shapes - forecast) * [1, 1, 0.7, 0.7]
    cost = np.linalg.norm(error, axis=2) / np.sqrt(forecast[..., 2:].prod(2)).clip(8)
    cost[np.array([track.is_person for track in tracks])[:, None] != is_person] += OTHER_KIND
    pairs = zip(*linear_sum_assignment(cost.clip(max=GATE)), strict=True)
    return [(row, tracks[i]) for i, row in pairs if cost[i, row] < GATE]


def _observe(track: Track, shape: Array, is_person: bool) -> None:
    gain = max(0.2, 1 / max(track.hits, 1))
    track.velocity = track.velocity + gain * (shape[:2] - track.centre) / max(track.unseen, 1)
    track.centre = shape[:2]
    track.size = (track.size + shape[2:]) / 2
    track.is_person = is_person
    track.unseen = 0
    track.hits += 1
