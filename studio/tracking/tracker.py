"""Stable identities across frames, for a camera that itself pans and turns.

Association follows ByteTrack (Zhang et al., 2022): confident boxes first, then faint ones, which
keep a track alive but never start one. Distance replaces IoU, since a ten-pixel box that moves
by its own width no longer overlaps itself.
"""

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np
import supervision as sv
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from backends.common.box_ops import xyxy_to_cxcywh
from backends.common.detections import take
from backends.detector import Pixels
from studio.inference.objects import one_per_object

Array = NDArray[np.float64]

PATIENCE = 20
"""How many frames a lost track waits."""
CONFIRMATION = 3
"""From which of its frames a track counts as an object."""
TRAIL = 30
DETECTOR_TRACK = "detector_tracker_id"
"""The key in `data` for the track ids that the detector itself gave."""
GATE = 1.0
"""The most that a box may differ from its forecast, in multiples of its size."""
MOTION_SIDE = 320


class CameraMotion:
    """How the ground moved since the last frame, as a 2×3 similarity."""

    def __init__(self) -> None:
        self.previous: Pixels | None = None

    def update(self, pixels: Pixels) -> Array:
        shrink = min(1.0, MOTION_SIDE / max(pixels.shape))
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        grey = cv2.resize(grey, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        previous = self.previous
        self.previous = np.asarray(grey)
        before = None if previous is None else cv2.goodFeaturesToTrack(previous, 80, 0.01, 12)
        if previous is None or before is None or previous.shape != grey.shape:
            return np.eye(2, 3)
        after, found, _ = cv2.calcOpticalFlowPyrLK(previous, grey, before, before.copy())
        if (followed := found.ravel() == 1).sum() < 6:
            return np.eye(2, 3)
        # RANSAC leaves out the points that sit on moving objects.
        pairs = before[followed] / shrink, after[followed] / shrink
        matrix, _ = cv2.estimateAffinePartial2D(*pairs, ransacReprojThreshold=0.7 / shrink)
        return np.eye(2, 3) if matrix is None else np.asarray(matrix, dtype=np.float64)


@dataclass
class Track:
    id: int
    centre: Array
    size: Array
    velocity: Array = field(default_factory=lambda: np.zeros(2))
    trail: deque[Array] = field(default_factory=lambda: deque(maxlen=TRAIL))
    votes: Counter[int] = field(default_factory=Counter)
    unseen: int = 0

    @property
    def class_id(self) -> int:
        return self.votes.most_common(1)[0][0]


class Tracker:
    def __init__(self, threshold: float, class_names: Sequence[str]):
        self.threshold = threshold
        self.class_names = class_names
        self.camera = CameraMotion()
        self.tracks: list[Track] = []
        self.started = 0
        self.objects: Counter[int] = Counter()
        """How many confirmed tracks each class has had."""
        # Trails are kept in the first frame's coordinates, so that they stay put on the ground.
        self.pose = np.eye(3)

    def update(self, pixels: Pixels, found: sv.Detections) -> sv.Detections:
        """Return this frame's tracked boxes, with `tracker_id` and each track's commonest class."""
        found = one_per_object(found, self.class_names)
        assert found.confidence is not None and found.class_id is not None
        scores = found.confidence
        shapes = xyxy_to_cxcywh(found.xyxy.astype(np.float64))
        self._forecast(self.camera.update(pixels))
        confident = np.flatnonzero(scores >= self.threshold)
        owners = self._associate(self.tracks, shapes, confident)
        taken = {track.id for track in owners.values()}
        waiting = [t for t in self.tracks if t.id not in taken and t.votes.total() >= CONFIRMATION]
        owners |= self._associate(waiting, shapes, np.flatnonzero(scores < self.threshold))
        owners |= {row: self._start(shapes[row]) for row in confident.tolist() if row not in owners}
        unpose = np.linalg.inv(self.pose)[:2].astype(np.float64)
        for row, track in owners.items():
            self._observe(track, shapes[row], int(found.class_id[row]), unpose)
        tracked = take(found, np.array(list(owners), dtype=int))
        if tracked.tracker_id is not None:
            tracked = replace(tracked, data={**tracked.data, DETECTOR_TRACK: tracked.tracker_id})
        return replace(
            tracked,
            class_id=np.array([track.class_id for track in owners.values()], dtype=int),
            tracker_id=np.array([track.id for track in owners.values()], dtype=int),
        )

    def trails(self) -> list[tuple[int, Array]]:
        """Return each visible track's class and recent path, in the latest frame's pixels."""
        turn = self.pose[:2, :2].T
        shift = self.pose[:2, 2]
        return [(t.class_id, np.array(t.trail) @ turn + shift) for t in self.tracks if not t.unseen]

    def _forecast(self, motion: Array) -> None:
        self.pose = np.vstack([motion, [0, 0, 1]]) @ self.pose
        self.tracks = [t for t in self.tracks if t.unseen < min(PATIENCE, 2 * t.votes.total())]
        for track in self.tracks:
            track.velocity = motion[:, :2] @ track.velocity
            track.centre = motion[:, :2] @ track.centre + motion[:, 2] + track.velocity
            track.unseen += 1

    def _associate(
        self, tracks: list[Track], shapes: Array, rows: NDArray[np.intp]
    ) -> dict[int, Track]:
        forecast = np.array([[*track.centre, *track.size] for track in tracks]).reshape(-1, 1, 4)
        error = (shapes[rows] - forecast) * [1, 1, 0.7, 0.7]
        cost = np.linalg.norm(error, axis=2) / np.sqrt(forecast[..., 2:].prod(2)).clip(8)
        pairs = zip(*linear_sum_assignment(cost.clip(max=GATE)), strict=True)
        return {int(rows[j]): tracks[i] for i, j in pairs if cost[i, j] < GATE}

    def _start(self, shape: Array) -> Track:
        self.started += 1
        self.tracks.append(Track(self.started, shape[:2], shape[2:]))
        return self.tracks[-1]

    def _observe(self, track: Track, shape: Array, class_id: int, unpose: Array) -> None:
        gain = max(0.2, 1 / max(track.votes.total(), 1))
        track.velocity = track.velocity + gain * (shape[:2] - track.centre) / max(track.unseen, 1)
        track.centre = shape[:2]
        track.size = (track.size + shape[2:]) / 2
        track.unseen = 0
        track.trail.append(unpose[:, :2] @ track.centre + unpose[:, 2])
        if track.votes.total() >= CONFIRMATION:
            self.objects[track.class_id] -= 1
        track.votes[class_id] += 1
        if track.votes.total() >= CONFIRMATION:
            self.objects[track.class_id] += 1
