"""What the player is given to show and to save: each run's tracks, or the part that is done."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock

import numpy as np
from cachetools import LRUCache, cached
from filelock import FileLock, Timeout

from backends.common.detections import corners_of
from backends.common.errors import NadirError
from backends.common.files import atomic_write, stamp
from studio.common.palette import CLASS_COLOURS
from studio.common.progress import Progress
from studio.datasets.revisions import Json
from studio.media.video import read_frames, video_info, writing_video
from studio.tracking.ground import check_metres_per_pixel, ground_notes
from studio.tracking.lines import Line, find_crossings, line_of
from studio.tracking.sight import sight_notes
from studio.tracking.store import TrackStore, video_folder
from studio.tracking.tables import TABLE_WRITERS, Measurements
from studio.tracking.video import VideoFiles, write_video
from studio.ui.choice import Choice, run_title
from studio.ui.downloads import download_folder, file_name
from studio.ui.legend import hidden_classes
from studio.ui.pictures import file_url
from studio.ui.work import Cancelled


def video_scene(choice: Choice, sides: Iterable[str], progress: Progress) -> Json:
    """Track the chosen video with the runs on these sides, and describe the results.

    After Cancel it describes what is done. The player then notes the video in the option
    `stopped`, so that the same part is shown until the user asks for the rest.
    """
    video = choice.video
    assert video
    runs = {side: choice.runs[side] for side in sides}
    stores = {side: TrackStore(run.model(), video) for side, run in runs.items()}
    playable = video_folder(video) / "playable.mp4"
    if choice.options.get("stopped") != choice.image:
        with suppress(Cancelled):
            _make_playable(video, playable, progress)
            for store in stores.values():
                _track_once(store, progress)
    lines, metres_per_pixel, notes = _drawn_by_user(choice)
    models = [
        {
            "side": side,
            "run": runs[side].id,
            "title": run_title(runs[side]),
            **_described(store, lines),
        }
        for side, store in stores.items()
        if playable.exists() and _saved_file(store)
    ]
    name_the_sides(models)
    is_whole = len(models) == len(stores) and not any(model["part"] for model in models)
    return {
        "address": choice.address,
        "videos": models,
        "name": choice.image,
        "url": file_url(playable) if models else None,
        "lines": [
            {"ends": line, "normal": line.normal.tolist(), "directions": line.directions}
            for line in lines
        ],
        "metresPerPixel": metres_per_pixel,
        "notes": notes,
        "stopped": "" if is_whole else choice.image,
        "palette": CLASS_COLOURS,
    }


def name_the_sides(models: list[Json]) -> None:
    """Start each note that holds for only one run, such as its scale, with that run's side."""
    every = [model["notes"] for model in models]
    for model in models:
        model["notes"] = [
            note if all(note in notes for notes in every) else f"{model['side'].upper()}: {note}"
            for note in model["notes"]
        ]


def video_download(choice: Choice, side: str, kind: str, progress: Progress) -> Path:
    """Write one of `VideoFiles` with the confidence, classes, lines and scale on screen."""
    run = choice.runs[side]
    store = TrackStore(run.model(), choice.video) if choice.video else None
    if not store or not _saved_file(store) or kind not in VideoFiles._fields:
        raise NadirError("This video's tracks are no longer saved; reload the page.")
    tracks = _loaded(store).tracks
    confidence = choice.thresholds.get(side, store.model.card.threshold)
    hidden = hidden_classes(choice, tracks.classes)
    lines, metres_per_pixel, _ = _drawn_by_user(choice)
    measured = Measurements(tracks.chosen(confidence, hidden), lines, metres_per_pixel)
    name = file_name(
        store.source.stem,
        run_title(run),
        f"conf{confidence:.3g}",
        f"without {' '.join(hidden)}" if hidden else "",
        "" if store.whole_file.exists() else f"first {len(tracks.times)} frames",
    )
    path: Path = getattr(VideoFiles.named(download_folder() / name), kind)
    if kind in TABLE_WRITERS:
        TABLE_WRITERS[kind](measured, path)
    elif stop := write_video(store.source, measured, path, progress)[1]:
        raise stop
    return path


def _drawn_by_user(choice: Choice) -> tuple[list[Line], float | None, list[str]]:
    """Read this video's lines and scale from the address. What makes no sense becomes a note."""
    lines = []
    notes = []
    for text in filter(None, choice.options.get(f"lines.{choice.image}", "").split(";")):
        try:
            lines.append(line_of(text))
        except NadirError as error:
            notes.append(str(error))
    if not (text := choice.options.get(f"metres.{choice.image}", "")):
        return lines, None, notes
    try:
        check_metres_per_pixel(float(text))
    except (ValueError, NadirError):
        return lines, None, [*notes, f"{text} is no number of metres per pixel; set it again."]
    return lines, float(text), notes


def _make_playable(video: Path, playable: Path, progress: Progress) -> None:
    """Copy a video as browsers play it, with each frame at the time that its boxes have."""
    with _alone_in(playable.parent, progress):
        if playable.exists():
            return
        info = video_info(video)
        with writing_video(playable, info.rate) as append:
            for done, frame in enumerate(read_frames(video), start=1):
                append(frame)
                progress(f"Reading {video.name}", done, info.frames)


def _track_once(store: TrackStore, progress: Progress) -> None:
    with _alone_in(store.folder, progress):
        if stop := store.track(progress)[1]:
            raise stop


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


def _saved_file(store: TrackStore) -> Path | None:
    return next((file for file in (store.whole_file, store.part_file) if file.exists()), None)


def _version(store: TrackStore) -> str:
    file = _saved_file(store)
    assert file
    return stamp(file)


@cached(LRUCache(2), key=_version, lock=Lock())
def _loaded(store: TrackStore) -> Measurements:
    """Load saved tracks, and keep their paths so that a new line is counted at once."""
    if not (tracks := store.whole() or store.part()):
        raise NadirError("This video's saved tracks are damaged; detect it again.")
    return Measurements(tracks)


def _described(store: TrackStore, lines: list[Line]) -> Json:
    measured = _loaded(store)
    tracks = measured.tracks
    part = [len(tracks.times), video_info(store.source).frames]
    return {
        "classes": tracks.classes,
        "usual": store.model.card.threshold,
        "least": store.least,
        "size": tracks.size,
        "part": None if store.whole_file.exists() else part,
        "frames": len(tracks.times),
        "boxes": len(tracks.boxes),
        "table": file_url(_box_table(store, measured)),
        "tracks": [
            {
                "id": track,
                "label": tracks.class_of(track),
                "confidence": tracks.confidence_of(track),
                "frame": int(path.frames[0]),
                "duration": round(path.duration, 3),
                "distance": round(path.distance, 2),
            }
            for track, path in measured.paths.items()
        ],
        "crossings": [each._asdict() for each in find_crossings(measured.paths, lines)],
        "notes": [tracks.scale, *ground_notes(tracks), *sight_notes(tracks, lines)],
    }


def _box_table(store: TrackStore, measured: Measurements) -> Path:
    """Write what the player draws as 32-bit floats, in the layout that `tracks.js` reads."""
    path = store.folder / f"{_version(store)}.f32"
    if path.exists():
        return path
    tracks = measured.tracks
    ground = np.zeros((len(tracks.boxes), 3))
    for track, route in measured.paths.items():
        ground[tracks.rows[track]] = np.column_stack([route.points, route.speeds])
    counts = np.diff(tracks.frame_starts)
    frames = np.column_stack([tracks.times, counts, tracks.poses.reshape(-1, 9)])
    columns = [tracks.boxes.xyxy, tracks.score, tracks.track_id, ground]
    if (corners := corners_of(tracks.boxes)) is not None:
        columns.append(corners.reshape(-1, 8))
    with atomic_write(path) as draft, draft.open("wb") as file:
        for table in (frames, np.column_stack(columns)):
            table.astype("<f4").tofile(file)
    return path
