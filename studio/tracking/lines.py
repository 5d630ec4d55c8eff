"""Counting lines, which lie on the ground, and the tracks that cross them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from backends.common.errors import NadirError

if TYPE_CHECKING:
    from studio.tracking.camera import Array
    from studio.tracking.ground import GroundPath

CLEARANCE = 0.4
"""How far past a line an object must get before it can cross back, in multiples of its size."""
FARTHEST = 1e7


class Line(NamedTuple):
    """A segment in the first frame's pixels. It may reach beyond that frame."""

    x1: float
    y1: float
    x2: float
    y2: float

    @property
    def ends(self) -> "Array":
        return np.array(self, dtype=np.float64).reshape(2, 2)

    @property
    def length(self) -> float:
        return math.dist(self[:2], self[2:])

    @property
    def is_upright(self) -> bool:
        return abs(self.y2 - self.y1) >= abs(self.x2 - self.x1)

    @property
    def directions(self) -> tuple[str, str]:
        """The way along `normal` and the way against it, as the first frame shows them."""
        return ("right", "left") if self.is_upright else ("down", "up")

    @property
    def normal(self) -> "Array":
        normal = np.array([self.y2 - self.y1, self.x1 - self.x2]) / self.length
        return np.asarray(normal * np.sign(normal[0 if self.is_upright else 1]))


class Crossing(NamedTuple):
    frame: int
    """The first in which the object is past the line, from 0."""
    line: int
    """From 1."""
    direction: str
    track: int
    speed: float
    """In pixels a second."""


def line_of(given: str | Sequence[float]) -> Line:
    """Read a line from `X1,Y1,X2,Y2`, or from four numbers."""
    try:
        line = Line(*map(float, given.split(",") if isinstance(given, str) else given))
    except (TypeError, ValueError):
        line = None
    if line is None or not all(abs(value) < FARTHEST for value in line):
        raise NadirError(
            f"{given} is no line; give X1,Y1,X2,Y2 in the first frame's pixels, as in 0,90,640,90."
        )
    if line.length < 1:
        raise NadirError(f"The line {given} has no length; give two different ends.")
    return line


def find_crossings(paths: Mapping[int, "GroundPath"], lines: Sequence[Line]) -> list[Crossing]:
    """List every crossing of every line, earliest first."""
    return sorted(
        Crossing(int(path.frames[i]), number, direction, track, float(path.speeds[i]))
        for number, line in enumerate(lines, start=1)
        for track, path in paths.items()
        if path.distance
        for i, direction in _crossings(path, line)
    )


def _crossings(path: "GroundPath", line: Line) -> Iterator[tuple[int, str]]:
    """Yield the position in the path and the direction of each crossing."""
    start, end = line.ends
    across = (path.points - start) @ line.normal
    along = (path.points - start) @ (end - start) / line.length
    is_past = across > 0
    # Near the line an object is on neither side, unless its track begins or ends there.
    is_clear = np.abs(across) > CLEARANCE * path.size
    if not is_clear.any():
        return
    is_clear[[0, -1]] = True
    clear = np.flatnonzero(is_clear)
    changes = np.flatnonzero(np.diff(is_past[clear]))
    for before, after in zip(clear[changes], clear[changes + 1], strict=True):
        i = before + int(np.argmax(is_past[before : after + 1] == is_past[after]))
        share = across[i - 1] / (across[i - 1] - across[i])
        if 0 <= along[i - 1] + share * (along[i] - along[i - 1]) <= line.length:
            yield i, line.directions[0 if is_past[after] else 1]
