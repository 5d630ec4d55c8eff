"""How much of each counting line the camera saw, since nothing is counted out of sight."""

from collections.abc import Sequence

import numpy as np

from studio.tracking.camera import project
from studio.tracking.lines import Line
from studio.tracking.tracks import Tracks

POINTS = 50
"""At so many places along a line it is tested whether a frame shows it."""
WELL_SEEN = 0.9


def sight_notes(tracks: Tracks, lines: Sequence[Line]) -> list[str]:
    """Name the lines whose counts may be too low because the camera did not look at them."""
    width, height = tracks.size
    notes = []
    for number, line in enumerate(lines, start=1):
        share = _share_seen(tracks, line)
        if not share:
            notes.append(
                f"Line {number} is never in view; give its ends in the first frame's pixels, "
                f"of which there are {width}×{height}."
            )
        elif share < WELL_SEEN:
            notes.append(
                f"On average {1 - share:.0%} of line {number} is out of view, "
                "and what crosses it there is not counted."
            )
    return notes


def _share_seen(tracks: Tracks, line: Line) -> float:
    start, end = line.ends
    places = project(tracks.poses[:, None], np.linspace(start, end, POINTS))
    return float(((places >= 0) & (places <= tracks.size)).all(-1).mean())
