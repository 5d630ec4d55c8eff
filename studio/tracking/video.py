"""Detecting and tracking through a video, frame by frame, in constant memory."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import supervision as sv

from backends.common.detections import rows_of
from backends.common.errors import NadirError
from backends.common.files import atomic_write
from backends.detector import Pixels
from studio.common.progress import Progress, quietly
from studio.common.spreadsheet import writing_csv
from studio.datasets.labels import xywh
from studio.formats.table import BOX_COLUMNS, box_cells
from studio.formats.text import format_numbers
from studio.inference.predict import detector_of
from studio.inference.prefetch import prefetch_map
from studio.inference.tiling import detect_picture
from studio.media.drawing import PALETTE, draw_boxes
from studio.media.picture import Photo
from studio.media.video import Frame, read_frames, video_info, writing_video
from studio.tracking.tracker import Tracker
from studio.workspace.models import Model

FAINT_SHARE = 0.4
"""Boxes down to this share of the threshold may continue a track."""


@dataclass(frozen=True)
class VideoFiles:
    """The files that one video's detection gives."""

    video: Path
    boxes: Path
    tracks: Path
    counts: Path

    @classmethod
    def named(cls, stem: Path) -> "VideoFiles":
        ends = (".mp4", ".csv", ".mot.txt", ".counts.csv")
        return cls(*(stem.with_name(stem.name + end) for end in ends))


def detect_video(
    model: Model,
    source: Path,
    files: VideoFiles,
    threshold: float,
    runtime: str,
    progress: Progress = quietly,
) -> dict[str, int]:
    """Gives how many distinct objects of each class were tracked."""
    if files.video.resolve() == source.resolve():
        raise NadirError(f"The result would replace {source.name}; choose another folder.")
    info, classes, tracker = video_info(source), model.card.classes, Tracker(threshold)
    with ExitStack() as stack:
        append = stack.enter_context(writing_video(files.video, info.rate))
        add_box = stack.enter_context(
            writing_csv(files.boxes, ["frame", "seconds", "track", *BOX_COLUMNS])
        )
        add_count = stack.enter_context(writing_csv(files.counts, ["frame", "seconds", *classes]))
        mot = stack.enter_context(stack.enter_context(atomic_write(files.tracks)).open("w"))
        frames = _detected(model, source, threshold * FAINT_SHARE, runtime)
        for number, (frame, found) in enumerate(frames, start=1):
            tracked, when = (
                tracker.update(frame.pixels, found),
                [number, round(float(frame.time), 3)],
            )
            assert tracked.tracker_id is not None and tracked.class_id is not None
            for track, (box, score, class_id) in zip(
                tracked.tracker_id, rows_of(tracked), strict=True
            ):
                add_box([*when, track, *box_cells(box, score, classes[class_id])])
                # MOT counts frames and pixels from 1.
                place = format_numbers(*np.add(xywh(box), [1, 1, 0, 0]), score, separator=",")
                mot.write(f"{number},{track},{place},-1,-1,-1\n")
            add_count([*when, *np.bincount(tracked.class_id, minlength=len(classes))])
            append(frame._replace(pixels=_drawn(frame.pixels, tracked, tracker)))
            progress(f"Detecting with {model.name}", number, info.frames)
    return {classes[i]: count for i, count in tracker.objects.most_common() if count}


def _detected(
    model: Model, source: Path, confidence: float, runtime: str
) -> Iterator[tuple[Frame, sv.Detections]]:
    detector = detector_of(model, runtime)

    def detect(frame: Frame) -> tuple[Frame, sv.Detections]:
        return frame, detect_picture(detector, Photo(frame.pixels), model.card, confidence)

    return prefetch_map(detect, read_frames(source))


def _drawn(pixels: Pixels, tracked: sv.Detections, tracker: Tracker) -> Pixels:
    drawn = draw_boxes(pixels, tracked)
    for class_id, trail in tracker.trails():
        colour = PALETTE.by_idx(class_id).as_bgr()
        cv2.polylines(drawn, [trail.round().astype(np.int32)], False, colour, 1, cv2.LINE_AA)
    return drawn
