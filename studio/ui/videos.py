"""What the player is given to show: each run's detected video, or the part that is done."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from backends.common.files import content_hash
from studio.common.palette import CLASS_COLOURS
from studio.common.progress import Progress
from studio.datasets.revisions import Json
from studio.media.video import video_info
from studio.tracking.video import VideoFiles, VideoResult, detect_video, video_result
from studio.ui.choice import Choice, run_title
from studio.ui.downloads import file_name
from studio.ui.pictures import file_url
from studio.ui.work import Cancelled
from studio.workspace.home import home
from studio.workspace.models import Model

PLOTTED_FRAMES = 1500
FILE_TITLES = ("Video", "Boxes (CSV)", "Tracks (MOT)", "Counts (CSV)")
"""In the order of `VideoFiles`."""


def video_scene(choice: Choice, sides: Iterable[str], progress: Progress) -> Json:
    """Detect the chosen video with the runs on these sides, and describe the results.

    After Cancel it describes what is done. The player then notes the video in the option
    `stopped`, so that the same part is shown until the user asks for the rest.
    """
    video = choice.video
    assert video
    runs = {side: choice.runs[side] for side in sides}
    models = {side: run.model() for side, run in runs.items()}
    if choice.options.get("stopped") != choice.image:
        with suppress(Cancelled):
            for model in models.values():
                _detect_once(model, video, progress)
    results = {side: video_result(_files(model, video)) for side, model in models.items()}
    is_whole = all(result and result.complete for result in results.values())
    return {
        "address": choice.address,
        "videos": [
            {"side": side, **_described(result, models[side], run_title(runs[side]), video)}
            for side, result in results.items()
            if result
        ],
        "stopped": "" if is_whole else choice.image,
        "palette": CLASS_COLOURS,
    }


def _files(model: Model, video: Path) -> VideoFiles:
    key = f"{model.key}-{model.card.threshold}-{content_hash(video)}"
    return VideoFiles.named(home() / "cache" / "films" / key / "tracked")


def _detect_once(model: Model, video: Path, progress: Progress) -> None:
    files = _files(model, video)
    with _alone_in(files.video.parent, progress):
        if not files.exist:
            detect_video(model, video, files, model.card.threshold, "auto", progress)


@contextmanager
def _alone_in(folder: Path, progress: Progress) -> Iterator[None]:
    """Wait for any other screen or tab that is making the same result."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.3)
        except Timeout:
            progress("Waiting for this video's detection", 0, 0)
    try:
        yield
    finally:
        lock.release()


def _described(result: VideoResult, model: Model, title: str, video: Path) -> Json:
    with result.files.counts.open(encoding="utf-8-sig", newline="") as file:
        counts = np.array(list(csv.reader(file))[1:], dtype=float)
    part = "" if result.complete else f"first {result.frames} frames"
    names = VideoFiles.named(Path(file_name(video.stem, title, part)))
    return {
        "title": title,
        "classes": model.card.classes,
        "threshold": model.card.threshold,
        "part": None if result.complete else [result.frames, video_info(video).frames],
        "url": file_url(result.files.video),
        "files": [
            {"title": what, "url": file_url(path), "name": name.name}
            for what, path, name in zip(FILE_TITLES, result.files, names, strict=True)
        ],
        "objects": result.objects,
        "counts": counts[:: len(counts) // PLOTTED_FRAMES + 1, 1:].tolist(),
    }
