"""From a video to its result files."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import NamedTuple

from backends.common.errors import NadirError
from backends.common.files import draft_folder, replace_path
from studio.common.progress import Progress, quietly
from studio.common.words import counted
from studio.formats.text import format_numbers
from studio.media.video import video_info, writing_video
from studio.tracking.drawing import drawn_frames
from studio.tracking.ground import check_metres_per_pixel, ground_notes
from studio.tracking.lines import Line
from studio.tracking.sight import sight_notes
from studio.tracking.store import TrackStore, cancellation
from studio.tracking.tables import TABLE_WRITERS, Measurements
from studio.workspace.models import Model


class VideoFiles(NamedTuple):
    """The files that one video's detection gives."""

    video: Path
    boxes: Path
    mot: Path
    counts: Path
    tracks: Path
    paths: Path
    crossings: Path
    lines: Path

    @classmethod
    def named(cls, stem: Path) -> "VideoFiles":
        ends = [".mp4", ".csv", ".mot.txt", *(f".{table}.csv" for table in cls._fields[3:])]
        return cls(*(stem.with_name(stem.name + end) for end in ends))

    @property
    def partial(self) -> "VideoFiles":
        """The files for the part that was done when a run was stopped."""
        return VideoFiles.named(self.video.with_suffix(".partial"))

    @property
    def exist(self) -> bool:
        return all(file.exists() for file in self)


@dataclass(frozen=True)
class VideoSummary:
    objects: dict[str, int]
    """How many distinct objects of each class were tracked."""
    report: list[str]
    """Lines of text: the scale, each counting line's crossings, and the speeds."""
    notes: list[str]
    """Where lines and speeds cannot be trusted."""


def analyse_video(
    model: Model,
    source: Path,
    files: VideoFiles,
    threshold: float,
    runtime: str = "auto",
    progress: Progress = quietly,
    leave_out: Collection[str] = (),
    lines: Sequence[Line] = (),
    metres_per_pixel: float | None = None,
) -> VideoSummary:
    """Track a video's objects, or take its saved tracks, and write its files.

    If `progress` raises or the user interrupts, the frames so far are kept as `files.partial`.
    """
    if source.resolve() in (files.video.resolve(), files.partial.video.resolve()):
        raise NadirError(f"The result would replace {source.name}; choose another folder.")
    check_metres_per_pixel(metres_per_pixel)
    tracks, stop = TrackStore(model, source, runtime, threshold).track(progress)
    measured = Measurements(tracks.chosen(threshold, leave_out), lines, metres_per_pixel)
    with draft_folder(files.video.parent) as folder:
        drafts = VideoFiles.named(folder / "video")
        stop = write_files(source, measured, drafts, quietly if stop else progress) or stop
        for draft, file in zip(drafts, files.partial if stop else files, strict=True):
            replace_path(draft, file)
    if stop:
        raise stop
    for file in files.partial:
        file.unlink(missing_ok=True)
    notes = [*ground_notes(tracks), *sight_notes(tracks, lines)]
    return VideoSummary(measured.tracks.objects, _report(measured), notes)


def write_files(
    source: Path, measured: Measurements, files: VideoFiles, progress: Progress = quietly
) -> BaseException | None:
    """Write the video and every table. Returns what stopped that early, if anything did."""
    frames, stop = write_video(source, measured, files.video, progress)
    if stop:
        measured = replace(measured, tracks=measured.tracks.first(frames))
    for name, write in TABLE_WRITERS.items():
        write(measured, getattr(files, name))
    return stop


def write_video(
    source: Path, measured: Measurements, path: Path, progress: Progress
) -> tuple[int, BaseException | None]:
    """Write the video with boxes and sound. Returns the frames done, and what stopped it."""
    total = len(measured.tracks.times)
    done = 0
    with writing_video(path, video_info(source).rate, sound_from=source) as append:
        try:
            for frame in drawn_frames(source, measured):
                append(frame)
                done += 1
                if stop := cancellation(progress, "Drawing the video", done, total):
                    return done, stop
        except KeyboardInterrupt as interrupt:
            if not done:
                raise
            return done, interrupt
    return done, None


def _report(measured: Measurements) -> list[str]:
    report = [measured.tracks.scale]
    for number, line in enumerate(measured.lines, start=1):
        for direction in line.directions:
            counts = measured.crossed(number, direction).items()
            listed = ", ".join(f"{count} {name}" for name, count in counts) or "nothing"
            ends = format_numbers(*line, separator=",")
            report.append(f"Line {number} ({ends}), going {direction}: {listed}")
    speeds = [path.mean_speed for path in measured.paths.values() if path.distance]
    if measured.metres_per_pixel and speeds:
        report.append(
            f"{counted(len(speeds), 'object')} moved, at a median of "
            f"{measured.km_h(median(speeds)):.1f} km/h ({measured.metres_per_pixel:g} m a pixel)"
        )
    return report
