"""One scale for a whole video, since boxes that changed with the scale would break its tracks."""

from pathlib import Path

from studio.common.scales import ChosenScale
from studio.inference.predict import detector_of
from studio.inference.probe import probe
from studio.inference.scale import settled_scale
from studio.inference.tiling import Passes
from studio.media.picture import Photo
from studio.media.video import read_frames
from studio.workspace.models import Model


def scale_of_video(model: Model, path: Path, runtime: str = "auto") -> ChosenScale:
    if settled := settled_scale(model):
        return settled
    first = next(read_frames(path))
    return probe(Passes(detector_of(model, runtime), Photo(first.pixels), model.card))
