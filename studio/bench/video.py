"""A video from decoding to encoding, against the model's time alone."""

from collections import deque

from backends.errors import NadirError
from studio.bench.race import Row, Setup, race
from studio.inference.film import FAINT_SHARE, Film, detect_video
from studio.inference.overlap import side_by_side
from studio.inference.predict import detector_of
from studio.inference.tiling import detect_picture
from studio.media.picture import Photo
from studio.media.video import read_frames
from studio.workspace.models import find_model


def video(setup: Setup) -> list[Row]:
    """The baseline's frames are decoded beforehand, so the video must fit in memory."""
    if not (source := setup.video):
        raise NadirError("The video benchmark needs a short video; give one with --video.")
    model, film = find_model(setup.model), Film.named(setup.scratch / "film")
    detector, threshold = detector_of(model), model.card.threshold
    frames = [Photo(frame.pixels) for frame in read_frames(source)]

    def detect(frame: Photo) -> object:
        return detect_picture(detector, frame, model.card, threshold * FAINT_SHARE)

    detect(frames[0])
    contenders = {
        "the model alone, on every core": lambda: deque(side_by_side(detect, frames), maxlen=0),
        "decode, detect, track, draw, encode": lambda: detect_video(
            model, source, film, threshold, "auto"
        ),
    }
    return race(setup, contenders, items=len(frames))
