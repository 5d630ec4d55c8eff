"""Running a model through a video once, and keeping its tracks in the workspace."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import supervision as sv

from backends.common.detections import joined
from backends.common.files import content_hash
from studio.common.progress import Progress, quietly
from studio.inference.predict import cache_key, detect_with, detector_of
from studio.inference.prefetch import prefetch_map
from studio.inference.tiling import SCORING_THRESHOLD
from studio.inference.video_scale import scale_of_video
from studio.media.picture import Photo
from studio.media.video import Frame, read_frames, video_info
from studio.tracking.camera import Array
from studio.tracking.linking import link_tracks
from studio.tracking.tracker import Tracker
from studio.tracking.tracks import FRAME, Tracks
from studio.workspace import cache
from studio.workspace.home import home
from studio.workspace.models import Model

VERSION = "1"
"""Part of every key. Raise it when a change to tracking changes the tracks."""
FAINT_SHARE = 0.4
"""Boxes are tracked down to this share of the card's threshold."""


def video_folder(source: Path) -> Path:
    """Return where the workspace keeps what was computed from a video."""
    return home() / "cache" / "films" / content_hash(source)


class TrackStore:
    """One model's tracks in one video. They serve any confidence from `least` up."""

    def __init__(self, model: Model, source: Path, runtime: str = "auto", confidence: float = 1.0):
        self.model = model
        self.source = source
        self.runtime = runtime
        self.least = max(min(model.card.threshold * FAINT_SHARE, confidence), SCORING_THRESHOLD)
        versions = f"{VERSION}.{cache.VERSION}"
        key = f"{versions}-{cache_key(model, runtime)}-{model.card.threshold:g}-{self.least:g}"
        self.folder = video_folder(source) / key
        self.whole_file = self.folder / "tracks.npz"
        self.part_file = self.folder / "part.npz"

    def whole(self) -> Tracks | None:
        return self._load(self.whole_file)

    def part(self) -> Tracks | None:
        """Return the frames that were done when the work was last stopped."""
        return self._load(self.part_file)

    def track(self, progress: Progress = quietly) -> tuple[Tracks, BaseException | None]:
        """Return the saved tracks, or else run `track_video` and save what it returns."""
        if saved := self.whole():
            return saved, None
        tracks, stop = track_video(self.model, self.source, self.least, self.runtime, progress)
        tracks.save(self.part_file if stop else self.whole_file)
        if not stop:
            self.part_file.unlink(missing_ok=True)
        return tracks, stop

    def _load(self, path: Path) -> Tracks | None:
        with suppress(OSError, ValueError, EOFError, BadZipFile):
            return Tracks.load(path, self.model.card.classes)
        return None


def track_video(
    model: Model, source: Path, least: float, runtime: str = "auto", progress: Progress = quietly
) -> tuple[Tracks, BaseException | None]:
    """Detect and track every frame. Returns the tracks, and what stopped the work if anything did.

    That is an interrupt, or whatever `progress` raised.
    """
    total = video_info(source).frames
    scale = scale_of_video(model, source, runtime)
    tracker = Tracker(model.card.threshold, model.card.classes)
    done: list[tuple[float, Array, bool, sv.Detections]] = []
    stop: BaseException | None = None
    try:
        for frame, found in _detected(model.scaled(scale.value), source, least, runtime):
            height, width = frame.pixels.shape[:2]
            tracked = tracker.update(frame.pixels, found)
            done.append((float(frame.time), tracker.camera.pose, tracker.camera.is_lost, tracked))
            if stop := cancellation(progress, f"Detecting with {model.name}", len(done), total):
                break
    except KeyboardInterrupt as interrupt:
        if not done:
            raise
        stop = interrupt
    times, poses, lost, boxes = zip(*done, strict=True)
    arrays = np.array(times), np.array(poses), np.array(lost)
    tracks = Tracks(model.card.classes, (width, height), *arrays, joined_frames(boxes), str(scale))
    return link_tracks(tracks, model.card.threshold), stop


def joined_frames(frames: Sequence[sv.Detections]) -> sv.Detections:
    """Concatenate each frame's tracked boxes, and note the frame of each."""
    boxes = joined(frames)
    numbers = np.repeat(np.arange(len(frames)), [len(each) for each in frames])
    ids = boxes.tracker_id if len(boxes) else np.empty(0, dtype=int)
    return replace(boxes, tracker_id=ids, data={**boxes.data, FRAME: numbers})


def cancellation(progress: Progress, task: str, done: int, total: int) -> Exception | None:
    """Report progress, and return what the listener raised to cancel the work."""
    try:
        progress(task, done, total)
    except Exception as cancelled:
        return cancelled
    return None


def _detected(
    model: Model, source: Path, confidence: float, runtime: str
) -> Iterator[tuple[Frame, sv.Detections]]:
    detector = detector_of(model, runtime)

    def detect(frame: Frame) -> tuple[Frame, sv.Detections]:
        return frame, detect_with(model, detector, Photo(frame.pixels), confidence)

    return prefetch_map(detect, read_frames(source))
