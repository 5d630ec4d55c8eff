"""Each track's path over the ground, in the first frame's pixels, with its length and speed."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from backends.common.box_ops import xyxy_centres, xyxy_sides
from backends.common.errors import NadirError
from backends.common.outlines import outline_area, outlines_of
from studio.tracking.camera import Array, project, zoom_at
from studio.tracking.tracks import Tracks

SMOOTHING = 0.5
"""Seconds on each side of a box over which its position and velocity are fitted."""
LEAST_MOVE = 0.5
"""In multiples of an object's size. A box that strays by less has only jittered."""
LEAST_SPEED = 0.2
"""In sizes a second."""
EDGE = 0.005
"""The share of a frame's longer side within which a box counts as cut by the edge."""
KM_H = 3.6
"""One metre a second."""
MOST_TILT = 1.15
"""By how much the scale may differ across a frame before the user is told."""


@dataclass(frozen=True)
class GroundPath:
    frames: Array
    times: Array
    points: Array
    """(boxes, 2), smoothed."""
    velocities: Array
    """(boxes, 2), in pixels a second."""
    size: float
    """The side of a square with the area of its usual box."""

    @property
    def duration(self) -> float:
        return float(self.times[-1] - self.times[0])

    @cached_property
    def distance(self) -> float:
        """The path's length, in steps that are too long to be jitter."""
        here, *rest = self.points.tolist()
        length = 0.0
        for point in rest:
            if (step := math.dist(here, point)) >= LEAST_MOVE * self.size:
                length += step
                here = point
        return length + math.dist(here, rest[-1]) if length else 0.0

    @property
    def mean_speed(self) -> float:
        return self.distance / self.duration if self.distance else 0.0

    @cached_property
    def speeds(self) -> Array:
        """Pixels a second at each box, and 0 while the object waits."""
        speeds = np.linalg.norm(self.velocities, axis=1)
        return np.where((speeds >= LEAST_SPEED * self.size) & (self.distance > 0), speeds, 0.0)


def check_metres_per_pixel(metres: float | None) -> None:
    if metres is not None and not 0 < metres < math.inf:
        raise NadirError("The metres per pixel must be a number above 0, such as 0.05.")


def ground_paths(tracks: Tracks) -> dict[int, GroundPath]:
    to_ground = np.linalg.inv(tracks.poses)
    areas = outline_area(outlines_of(tracks.boxes).astype(np.float64))
    paths = {}
    for track, rows in tracks.rows.items():
        frames = tracks.frame[rows]
        times = tracks.times[frames]
        xyxy = tracks.boxes.xyxy[rows].astype(np.float64)
        centres = _centres(xyxy, times, tracks.size)
        sizes = np.sqrt(areas[rows]) * zoom_at(to_ground[frames], centres)
        points, velocities = _local_lines(times, project(to_ground[frames], centres))
        paths[track] = GroundPath(frames, times, points, velocities, float(np.median(sizes)))
    return paths


def ground_notes(tracks: Tracks) -> list[str]:
    """Say where ground positions, speeds and lines cannot be trusted."""
    notes = []
    if tracks.lost.any():
        notes.append(
            f"The ground could not be followed in {tracks.lost.sum():,} of {len(tracks.lost):,} "
            f"frames, first at {tracks.times[tracks.lost][0]:.1f} s. Lines and speeds are right "
            "only if the camera held still there."
        )
    inner = np.array([[0.2, 0.2], [0.8, 0.2], [0.2, 0.8], [0.8, 0.8]]) * tracks.size
    zooms = zoom_at(np.linalg.inv(tracks.poses)[:, None], inner)
    if (zooms.max(1) > MOST_TILT * zooms.min(1)).any():
        notes.append(
            "The camera does not look straight down throughout, so one scale does not hold "
            "everywhere, and distances and speeds are rough."
        )
    return notes


def _centres(xyxy: Array, times: Array, size: tuple[int, int]) -> Array:
    """Return the objects' centres. One that the frame's edge cuts keeps the size it had when whole.

    Otherwise a car would seem to enter at half its speed, and a parked one to follow the edge.
    """
    margin = max(1.0, EDGE * max(size))
    centres = xyxy_centres(xyxy)
    sides = xyxy_sides(xyxy)
    cut_at_start = xyxy[:, :2] <= margin
    cut_at_end = xyxy[:, 2:] >= np.array(size) - margin
    whole = ~(cut_at_start | cut_at_end).any(1)
    if not whole.any():
        return centres
    full = np.column_stack([np.interp(times, times[whole], side[whole]) for side in sides.T])
    outwards = cut_at_end.astype(int) - cut_at_start
    return np.asarray(centres + outwards * (full - sides).clip(0) / 2)


def _local_lines(times: Array, points: Array) -> tuple[Array, Array]:
    """Fit a straight line in time around each point, and return its position and slope there."""
    index = np.arange(len(times))
    # At a low frame rate, or beside a gap, the window still holds the two neighbours.
    starts = np.minimum(np.searchsorted(times, times - SMOOTHING), (index - 1).clip(0))
    ends = np.maximum(np.searchsorted(times, times + SMOOTHING, "right"), index + 2)
    ends = ends.clip(max=len(times))

    def mean(values: Array) -> Array:
        sums = np.pad(values.cumsum(0), [(1, 0), (0, 0)])
        return np.asarray((sums[ends] - sums[starts]) / (ends - starts)[:, None])

    t = (times - times[0])[:, None]
    variance = (mean(t * t) - mean(t) ** 2).clip(1e-9)
    slopes = (mean(t * points) - mean(t) * mean(points)) / variance
    return mean(points) + slopes * (t - mean(t)), slopes
