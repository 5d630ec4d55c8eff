"""Boxes, track numbers, trails and counting lines, burned into a video's frames."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import supervision as sv

from backends.detector import Pixels
from studio.media.drawing import PALETTE, draw_boxes
from studio.media.video import Frame, read_frames
from studio.tracking.camera import Array, project
from studio.tracking.tables import Measurements

TRAIL = 30
"""How many of a track's latest boxes its trail joins."""
WHITE = (255, 255, 255)
ARROW = 22
"""Its length, in line widths."""

Colour = tuple[int, int, int]


def drawn_frames(source: Path, measured: Measurements) -> Iterator[Frame]:
    """Yield each frame that was tracked, with everything drawn on it."""
    tracks = measured.tracks
    width = max(1, round(max(tracks.size) / 1400))
    for index, (boxes, frame) in enumerate(
        zip(tracks.by_frame(), read_frames(source), strict=False)
    ):
        pixels = draw_boxes(frame.pixels, boxes)
        _draw_tracks(pixels, boxes, index, measured, width)
        _draw_lines(pixels, index, measured, width)
        yield frame._replace(pixels=pixels)


def _draw_tracks(
    pixels: Pixels, boxes: sv.Detections, index: int, measured: Measurements, width: int
) -> None:
    assert boxes.tracker_id is not None and boxes.class_id is not None
    for box, track, class_id in zip(boxes.xyxy, boxes.tracker_id, boxes.class_id, strict=True):
        colour = PALETTE.by_idx(int(class_id)).as_bgr()
        path = measured.paths[track]
        end = int(np.searchsorted(path.frames, index, "right"))
        trail = project(measured.tracks.poses[index], path.points[max(0, end - TRAIL) : end])
        cv2.polylines(pixels, [trail.round().astype(np.int32)], False, colour, width, cv2.LINE_AA)
        _write(pixels, str(track), box[:2] - (0, 3 * width), colour, 0.3 * width)


def _draw_lines(pixels: Pixels, index: int, measured: Measurements, width: int) -> None:
    """Draw each line, with an arrow and the count so far for each direction."""
    pose = measured.tracks.poses[index]
    counts = Counter((c.line, c.direction) for c in measured.crossings if c.frame <= index)
    for number, line in enumerate(measured.lines, start=1):
        start, end = project(pose, line.ends)
        cv2.line(pixels, _point(start), _point(end), WHITE, 2 * width, cv2.LINE_AA)
        middle = (start + end) / 2
        across = project(pose, line.ends.mean(0) + line.normal) - project(pose, line.ends.mean(0))
        across *= ARROW * width / np.linalg.norm(across)
        for direction, arrow in zip(line.directions, (across, -across), strict=True):
            tip = _point(middle + arrow)
            cv2.arrowedLine(pixels, _point(middle), tip, WHITE, width, cv2.LINE_AA, tipLength=0.3)
            place = middle + 1.6 * arrow + (-5 * width, 5 * width)
            _write(pixels, str(counts[number, direction]), place, WHITE, 0.5 * width)


def _write(pixels: Pixels, text: str, place: Array, colour: Colour, size: float) -> None:
    font = cv2.FONT_HERSHEY_SIMPLEX
    cv2.putText(pixels, text, _point(place), font, size, colour, max(1, int(2 * size)), cv2.LINE_AA)


def _point(point: Array) -> list[int]:
    return [round(value) for value in point.clip(-1e8, 1e8)]
