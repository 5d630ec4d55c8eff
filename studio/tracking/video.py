"""Detecting and tracking through a video, frame by frame, in constant memory."""

import csv
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import supervision as sv

from backends.common.box_ops import xyxy_to_xywh
from backends.common.detections import rows_of
from backends.common.errors import NadirError
from backends.common.files import atomic_write, draft_folder, replace_path
from backends.detector import Pixels
from studio.common.progress import Progress, quietly
from studio.common.spreadsheet import writing_csv
from studio.formats.table import BOX_COLUMNS, box_cells
from studio.formats.text import format_numbers
from studio.inference.objects import count_by_class, without_classes
from studio.inference.predict import detect_with, detector_of
from studio.inference.prefetch import prefetch_map
from studio.media.drawing import PALETTE, draw_boxes
from studio.media.picture import Photo
from studio.media.video import Frame, read_frames, video_info, writing_video
from studio.tracking.tracker import CONFIRMATION, Tracker
from studio.workspace.models import Model

FAINT_SHARE = 0.4
"""Boxes down to this share of the threshold may continue a track."""


class VideoFiles(NamedTuple):
    """The files that one video's detection gives."""

    video: Path
    boxes: Path
    tracks: Path
    counts: Path

    @classmethod
    def named(cls, stem: Path) -> "VideoFiles":
        ends = (".mp4", ".csv", ".mot.txt", ".counts.csv")
        return cls(*(stem.with_name(stem.name + end) for end in ends))

    @property
    def partial(self) -> "VideoFiles":
        """The files for the part that was done when a run was stopped."""
        return VideoFiles.named(self.video.with_suffix(".partial"))

    @property
    def exist(self) -> bool:
        return all(file.exists() for file in self)


@dataclass(frozen=True)
class VideoResult:
    files: VideoFiles
    complete: bool
    frames: int
    objects: dict[str, int]
    """How many distinct objects of each class were tracked."""


def detect_video(
    model: Model,
    source: Path,
    files: VideoFiles,
    threshold: float,
    runtime: str,
    progress: Progress = quietly,
    leave_out: Collection[str] = (),
) -> dict[str, int]:
    """Write a video's files, and return how many distinct objects of each class were tracked.

    If `progress` raises or the user interrupts, the frames so far are kept as `files.partial`.
    """
    if source.resolve() in (files.video.resolve(), files.partial.video.resolve()):
        raise NadirError(f"The result would replace {source.name}; choose another folder.")
    info = video_info(source)
    classes = model.card.classes
    tracker = Tracker(threshold, classes)
    stop: BaseException | None = None
    with draft_folder(files.video.parent) as folder:
        drafts = VideoFiles.named(folder / "video")
        with _writing(drafts, info.rate, classes) as write:
            number = 0
            try:
                for frame, found in _detected(model, source, threshold * FAINT_SHARE, runtime):
                    wanted = without_classes(found, classes, leave_out)
                    tracked = tracker.update(frame.pixels, wanted)
                    drawn = frame._replace(pixels=_drawn(frame.pixels, tracked, tracker))
                    write(number + 1, drawn, tracked)
                    number += 1
                    if stop := _report(progress, model, number, info.frames):
                        break
            except KeyboardInterrupt as interrupt:
                if not number:
                    raise
                stop = interrupt
        _move(drafts, files.partial if stop else files)
    if stop:
        raise stop
    for file in files.partial:
        file.unlink(missing_ok=True)
    return {classes[i]: count for i, count in tracker.objects.most_common() if count}


def video_result(files: VideoFiles) -> VideoResult | None:
    """Read what `detect_video` left: the whole result, else the part, else None."""
    found = next((each for each in (files, files.partial) if each.exist), None)
    if found is None:
        return None
    lengths: Counter[str] = Counter()
    classes = {}
    for row in _rows(found.boxes):
        lengths[row["track"]] += 1
        classes[row["track"]] = row["class"]
    objects = Counter(classes[track] for track in lengths if lengths[track] >= CONFIRMATION)
    frames = sum(1 for _ in _rows(found.counts))
    return VideoResult(found, found == files, frames, dict(objects.most_common()))


def _rows(path: Path) -> Iterator[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        yield from csv.DictReader(file)


def _report(progress: Progress, model: Model, done: int, total: int) -> Exception | None:
    """Report progress, and return what the listener raised to cancel the work."""
    try:
        progress(f"Detecting with {model.name}", done, total)
    except Exception as cancelled:
        return cancelled
    return None


def _move(drafts: VideoFiles, files: VideoFiles) -> None:
    for draft, file in zip(drafts, files, strict=True):
        replace_path(draft, file)


@contextmanager
def _writing(
    files: VideoFiles, rate: Fraction, classes: list[str]
) -> Iterator[Callable[[int, Frame, sv.Detections], None]]:
    """Give a function that adds a numbered frame and its tracked boxes to all four files."""
    with ExitStack() as stack:
        append = stack.enter_context(writing_video(files.video, rate))
        add_box = stack.enter_context(
            writing_csv(files.boxes, ["frame", "seconds", "track", *BOX_COLUMNS])
        )
        add_count = stack.enter_context(writing_csv(files.counts, ["frame", "seconds", *classes]))
        mot = stack.enter_context(stack.enter_context(atomic_write(files.tracks)).open("w"))

        def write(number: int, frame: Frame, tracked: sv.Detections) -> None:
            assert tracked.tracker_id is not None
            append(frame)
            when = [number, round(float(frame.time), 3)]
            # MOT counts frames and pixels from 1.
            places = xyxy_to_xywh(tracked.xyxy.astype(np.float64) + 1)
            rows = zip(tracked.tracker_id, places, rows_of(tracked), strict=True)
            for track, place, (box, score, class_id) in rows:
                add_box([*when, track, *box_cells(box, score, classes[class_id])])
                numbers = format_numbers(*place, score, separator=",")
                mot.write(f"{number},{track},{numbers},-1,-1,-1\n")
            add_count([*when, *count_by_class(tracked, classes)])

        yield write


def _detected(
    model: Model, source: Path, confidence: float, runtime: str
) -> Iterator[tuple[Frame, sv.Detections]]:
    detector = detector_of(model, runtime)

    def detect(frame: Frame) -> tuple[Frame, sv.Detections]:
        return frame, detect_with(model, detector, Photo(frame.pixels), confidence)

    return prefetch_map(detect, read_frames(source))


def _drawn(pixels: Pixels, tracked: sv.Detections, tracker: Tracker) -> Pixels:
    drawn = draw_boxes(pixels, tracked)
    for class_id, trail in tracker.trails():
        colour = PALETTE.by_idx(class_id).as_bgr()
        cv2.polylines(drawn, [trail.round().astype(np.int32)], False, colour, 1, cv2.LINE_AA)
    return drawn
