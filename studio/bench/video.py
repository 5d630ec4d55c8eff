"""A video from decoding to encoding, against the model's time alone."""

from collections import deque

import supervision as sv

from backends.common.errors import NadirError
from studio.bench.race import Row, Setup, race
from studio.inference.predict import detector_of
from studio.inference.prefetch import prefetch_map
from studio.inference.tiling import detect_picture
from studio.inference.video_scale import scale_of_video
from studio.media.picture import Photo
from studio.media.video import Frame, read_frames, video_info, writing_video
from studio.tracking.store import FAINT_SHARE, track_video
from studio.tracking.tables import Measurements
from studio.tracking.tracker import Tracker
from studio.tracking.video import VideoFiles, write_files
from studio.workspace.models import find_model


def video(setup: Setup) -> list[Row]:
    """Time each stage. The baseline's frames are decoded beforehand, so they must fit in memory."""
    if not (source := setup.video):
        raise NadirError("The video benchmark needs a short video; give one with --video.")
    model = find_model(setup.model)
    model = model.scaled(scale_of_video(model, source).value)
    files = VideoFiles.named(setup.scratch / "video")
    detector = detector_of(model)
    threshold = model.card.threshold
    frames = list(read_frames(source))

    def detect(frame: Frame) -> sv.Detections:
        return detect_picture(detector, Photo(frame.pixels), model.card, threshold * FAINT_SHARE)

    found = list(prefetch_map(detect, frames))

    def track() -> None:
        tracker = Tracker(threshold, model.card.classes)
        for frame, boxes in zip(frames, found, strict=True):
            tracker.update(frame.pixels, boxes)

    def encode() -> None:
        with writing_video(files.video, video_info(source).rate) as append:
            for frame in frames:
                append(frame)

    def everything() -> None:
        tracks, _ = track_video(model, source, threshold * FAINT_SHARE)
        write_files(source, Measurements(tracks.chosen(threshold)), files)

    contenders = {
        "the model alone, on every core": lambda: deque(prefetch_map(detect, frames), maxlen=0),
        "decode, detect, track, draw, encode": everything,
        "decoding alone": lambda: deque(read_frames(source), maxlen=0),
        "tracking alone": track,
        "encoding alone": encode,
    }
    return race(setup, contenders, items=len(frames))
