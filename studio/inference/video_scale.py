"""One scale for a whole video, since boxes that changed with the scale would break its tracks."""

from pathlib import Path

from studio.common.scales import ChosenScale
from studio.inference.predict import detector_of
from studio.inference.probe import probe, without_evidence
from studio.inference.scale import settled_scale
from studio.inference.tiling import Passes
from studio.media.picture import Photo
from studio.media.video import spread_frames
from studio.workspace.models import Model

FRAMES = 5


def scale_of_video(model: Model, path: Path, runtime: str = "auto") -> ChosenScale:
    """Return the median scale of a few frames from all through a video."""
    if settled := settled_scale(model):
        return settled
    detector = detector_of(model, runtime)
    frames = spread_frames(path, FRAMES)
    scales = [probe(Passes(detector, Photo(pixels), model.card)) for pixels in frames]
    judged = [chosen for chosen in scales if chosen.source == "probe"]
    if not judged:
        return without_evidence(model.card)
    return sorted(judged, key=lambda chosen: chosen.value or 0)[len(judged) // 2]
