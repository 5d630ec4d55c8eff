"""Frames of a video as images to label. Their names keep them in one clip."""

from fractions import Fraction
from pathlib import Path

from PIL import Image

from backends.common.errors import NadirError
from backends.common.files import atomic_write, content_hash
from studio.common.progress import Progress, quietly
from studio.media.video import Frame, read_frames, video_info
from studio.workspace.datasets import add_dataset, forget
from studio.workspace.home import free_name, home


def sample_frames(video: Path, seconds: float, dataset: str, progress: Progress = quietly) -> str:
    """Add a frame every so many seconds to the named set. Gives its name in the library."""
    if not seconds > 0:
        raise NadirError("The time between frames must be above zero.")
    folder = (home() / "frames" / free_name(dataset, set())).resolve()
    total = video_info(video).frames
    due = Fraction(0)
    for number, frame in enumerate(read_frames(video), start=1):
        if frame.time >= due:
            _save(frame, video, number, folder)
            due += Fraction(seconds).limit_denominator(1000)
        progress(f"Sampling {video.name}", number, total)
    forget(folder)
    return add_dataset(folder)


def frame_at(video: Path, seconds: float, folder: Path) -> Path:
    """Save the frame that is on screen at a time."""
    for number, frame in enumerate(read_frames(video), start=1):
        shown = frame, number
        if frame.time + frame.duration > seconds + 1e-4:
            break
    return _save(shown[0], video, shown[1], folder)


def _save(frame: Frame, video: Path, number: int, folder: Path) -> Path:
    # Drones start their file names again on every card, so the name alone is not the clip.
    path = folder / f"{video.stem}-{content_hash(video)[:4]}_frame{number:06}.jpg"
    if not path.exists():
        with atomic_write(path) as draft:
            Image.fromarray(frame.pixels).save(draft, quality=96, subsampling=0)
    return path
