"""The tables that a video's tracks are written to. Frames count from 1 in all of them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from backends.common.box_ops import xyxy_to_xywh
from backends.common.detections import corners_of, rows_of
from backends.common.files import atomic_write
from studio.common.spreadsheet import writing_csv
from studio.formats.table import BOX_COLUMNS, CORNERS, box_cells
from studio.formats.text import format_numbers
from studio.inference.objects import count_by_class
from studio.tracking.ground import KM_H, GroundPath, ground_paths
from studio.tracking.lines import Crossing, Line, find_crossings
from studio.tracking.tracks import Tracks

TRACK_COLUMNS = [
    *("track", "class", "confidence", "first_frame", "last_frame", "start_seconds"),
    *("duration_seconds", "start_x", "start_y", "end_x", "end_y"),
    *("distance_px", "distance_m", "speed_km_h"),
]
PATH_COLUMNS = ["frame", "seconds", "track", "class", "x", "y", "x_m", "y_m", "speed_km_h"]
CROSSING_COLUMNS = ["frame", "seconds", "line", "direction", "track", "class", "speed_km_h"]
LINE_COLUMNS = ["line", "x1", "y1", "x2", "y2", "direction", "class", "count"]


@dataclass(frozen=True)
class Measurements:
    """Tracks as they lie on the ground, against the user's lines and scale."""

    tracks: Tracks
    lines: Sequence[Line] = ()
    metres_per_pixel: float | None = None

    @cached_property
    def paths(self) -> dict[int, GroundPath]:
        return ground_paths(self.tracks)

    @cached_property
    def crossings(self) -> list[Crossing]:
        return find_crossings(self.paths, self.lines)

    def crossed(self, line: int, direction: str) -> dict[str, int]:
        """Count one line's crossings in one direction by class, commonest first."""
        own = (each for each in self.crossings if (each.line, each.direction) == (line, direction))
        return dict(Counter(self.tracks.class_of(each.track) for each in own).most_common())

    def metres(self, pixels: float) -> float | None:
        return round(pixels * self.metres_per_pixel, 2) if self.metres_per_pixel else None

    def km_h(self, pixels_a_second: float) -> float | None:
        return self.metres(pixels_a_second * KM_H)


def write_boxes(measured: Measurements, path: Path) -> None:
    tracks = measured.tracks
    corners = corners_of(tracks.boxes)
    titles = () if corners is None else CORNERS
    points = np.empty((len(tracks.boxes), 0)) if corners is None else corners.reshape(-1, 8)
    with writing_csv(path, ["frame", "seconds", "track", *BOX_COLUMNS, *titles]) as add:
        rows = zip(tracks.frame, tracks.track_id, rows_of(tracks.boxes), points, strict=True)
        for frame, track, (box, score, class_id), outline in rows:
            cells = box_cells(box, score, tracks.classes[class_id])
            add([*_when(tracks, frame), track, *cells, *outline.round(2)])


def write_mot(measured: Measurements, path: Path) -> None:
    tracks = measured.tracks
    # MOT counts frames and pixels from 1.
    places = xyxy_to_xywh(tracks.boxes.xyxy.astype(np.float64) + 1)
    rows = zip(tracks.frame + 1, tracks.track_id, places, tracks.score, strict=True)
    with atomic_write(path) as draft, draft.open("w") as file:
        for frame, track, place, score in rows:
            file.write(f"{frame},{track},{format_numbers(*place, score, separator=',')},-1,-1,-1\n")


def write_counts(measured: Measurements, path: Path) -> None:
    tracks = measured.tracks
    with writing_csv(path, ["frame", "seconds", *tracks.classes]) as add:
        for frame, boxes in enumerate(tracks.by_frame()):
            add([*_when(tracks, frame), *count_by_class(boxes, tracks.classes)])


def write_tracks(measured: Measurements, path: Path) -> None:
    tracks = measured.tracks
    with writing_csv(path, TRACK_COLUMNS) as add:
        for track, route in measured.paths.items():
            what = [track, tracks.class_of(track), round(tracks.confidence_of(track), 4)]
            frames = route.frames[[0, -1]] + 1
            seconds = np.round([route.times[0], route.duration], 3)
            pixels = np.round([*route.points[0], *route.points[-1], route.distance], 1)
            metric = [measured.metres(route.distance), measured.km_h(route.mean_speed)]
            add([*what, *frames, *seconds, *pixels, *metric])


def write_paths(measured: Measurements, path: Path) -> None:
    tracks = measured.tracks
    with writing_csv(path, PATH_COLUMNS) as add:
        for track, route in measured.paths.items():
            what = [track, tracks.class_of(track)]
            rows = zip(route.frames, route.points.tolist(), route.speeds.tolist(), strict=True)
            for frame, (x, y), speed in rows:
                metric = [measured.metres(x), measured.metres(y), measured.km_h(speed)]
                add([*_when(tracks, frame), *what, round(x, 1), round(y, 1), *metric])


def write_crossings(measured: Measurements, path: Path) -> None:
    tracks = measured.tracks
    with writing_csv(path, CROSSING_COLUMNS) as add:
        for frame, line, direction, track, speed in measured.crossings:
            what = [track, tracks.class_of(track), measured.km_h(speed)]
            add([*_when(tracks, frame), line, direction, *what])


def write_lines(measured: Measurements, path: Path) -> None:
    """Write a row for each line, direction and class that was tracked, also where none crossed."""
    classes = measured.tracks.objects
    with writing_csv(path, LINE_COLUMNS) as add:
        for number, line in enumerate(measured.lines, start=1):
            for direction in line.directions:
                counts = measured.crossed(number, direction)
                for name in classes:
                    add([number, *line, direction, name, counts.get(name, 0)])


TABLE_WRITERS = {
    "boxes": write_boxes,
    "mot": write_mot,
    "counts": write_counts,
    "tracks": write_tracks,
    "paths": write_paths,
    "crossings": write_crossings,
    "lines": write_lines,
}
"""By their names in `VideoFiles`."""


def _when(tracks: Tracks, frame: int) -> list[float]:
    return [frame + 1, round(float(tracks.times[frame]), 3)]
