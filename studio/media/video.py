"""Video as a stream of upright RGB frames in, and as H.264 that browsers play out."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer, OutputContainer
from av.video.stream import VideoStream

from backends.common.errors import NadirError
from backends.common.files import atomic_write
from backends.detector import Pixels

VIDEO_SUFFIXES = {".mp4", ".mov", ".avi", ".mkv", ".m4v", ".webm"}
UNREADABLE_VIDEO_SUFFIXES = {".mts", ".m2ts", ".mpg", ".mpeg", ".wmv", ".flv", ".mxf"}
MAX_FRAME_PIXELS = 40_000_000
"""8K fits."""
MAX_FRAME_SIDE = 16_384
"""The most that the H.264 encoder takes."""
TICK = Fraction(1, 90_000)
KEYFRAME_EVERY = 50
"""A player decodes up to so many frames to show the one that is sought."""
SAMPLE_RATE = 48_000
# A playlist under a video's name would make FFmpeg open whatever it lists.
CONTAINERS = {"format_whitelist": "mov,avi,matroska"}


class Frame(NamedTuple):
    pixels: Pixels
    time: Fraction
    """Seconds since the first frame."""
    duration: Fraction


@dataclass(frozen=True)
class VideoInfo:
    frames: int
    """As the container states it, so 0 if it does not. It includes frames trimmed by edit lists."""
    rate: Fraction


def unreadable_container(name: str) -> str:
    """Say that a file with one of `UNREADABLE_VIDEO_SUFFIXES` cannot be read."""
    return f"{name} is in a format that Nadir does not read; save it as MP4 or MOV."


def video_info(path: Path) -> VideoInfo:
    with _opened(path) as (_, stream):
        return VideoInfo(stream.frames, _rate(stream))


def read_frames(path: Path) -> Iterator[Frame]:
    """Yield the frames, each with its own time, so that a variable frame rate survives."""
    with _opened(path) as (container, stream):
        unit = stream.time_base or TICK
        usual = 1 / _rate(stream)
        start = None
        time = -usual
        packets = 0
        for packet in container.demux(stream):
            packets += packet.size > 0
            for frame in packet.decode():
                _check_size(path, frame.width, frame.height)
                start = (frame.pts or 0) if start is None else start
                stated = ((frame.pts or 0) - start) * unit
                # AVI has no presentation times, so its reordered frames can seem to go back.
                in_order = stated > time and container.format.name != "avi"
                time = stated if in_order else time + usual
                yield Frame(_upright(frame), time, frame.duration * unit or usual)
        seems_short = packets < stream.frames and container.format.name != "avi"
        if start is None or (seems_short and _stored_frames(path) < stream.frames):
            raise NadirError(f"{path.name} is cut off after {packets} frames; copy it again.")


def spread_frames(path: Path, count: int) -> Iterator[Pixels]:
    """Yield the key frames before evenly spaced times, each once, without decoding the rest."""
    with _opened(path) as (container, stream):
        seen = set()
        for i in range(count):
            offset = int((container.duration or 0) * (i + 0.5) / count)
            container.seek((container.start_time or 0) + offset)
            frame = next(container.decode(stream), None)
            if frame is not None and frame.pts not in seen:
                seen.add(frame.pts)
                _check_size(path, frame.width, frame.height)
                yield _upright(frame)


@contextmanager
def writing_video(
    path: Path, rate: Fraction, sound_from: Path | None = None
) -> Iterator[Callable[[Frame], None]]:
    """Give a function that appends a frame. The file appears only once it is complete.

    It gets as much of the sound of the video `sound_from` as its frames last.
    """
    with (
        atomic_write(path) as draft,
        av.open(draft, "w", options={"movflags": "faststart"}) as file,
        closing(_read_sound(sound_from)) as sound,
    ):
        # Without B-frames, frames are stored in display order, which keeps durations exact.
        options = {"crf": "21", "preset": "superfast", "bf": "0", "g": str(KEYFRAME_EVERY)}
        stream = file.add_stream("libx264", rate, options)
        stream.time_base = TICK
        encoder = stream.codec_context
        encoder.pix_fmt = "yuv420p"
        encoder.time_base = TICK
        durations: dict[int | None, int] = {}
        sound_track = _SoundTrack(file, sound)

        def encode(picture: av.VideoFrame | None) -> None:
            for packet in stream.encode(picture):
                packet.duration = durations.pop(packet.pts)
                file.mux(packet)

        def append(frame: Frame) -> None:
            picture = av.VideoFrame.from_ndarray(_even(frame.pixels), format="rgb24")
            if not encoder.is_open:
                encoder.width = picture.width
                encoder.height = picture.height
            picture.pts = round(frame.time / TICK)
            picture.time_base = TICK
            durations[picture.pts] = round(frame.duration / TICK)
            encode(picture)
            sound_track.write_until(frame.time + frame.duration)

        yield append
        encode(None)
        sound_track.finish()


class _SoundTrack:
    """Sound that is encoded in step with the picture. If there is none, the file gets no track."""

    def __init__(self, file: OutputContainer, sound: Iterator[av.AudioFrame]):
        self.file = file
        self.sound = sound
        self.next = next(sound, None)
        self.stream = file.add_stream("aac", SAMPLE_RATE) if self.next else None

    def write_until(self, seconds: Fraction) -> None:
        while self.stream and self.next and (self.next.time or 0) < seconds:
            self.file.mux(self.stream.encode(self.next))
            self.next = next(self.sound, None)

    def finish(self) -> None:
        if self.stream:
            self.file.mux(self.stream.encode(None))


def _read_sound(path: Path | None) -> Generator[av.AudioFrame, None, None]:
    """Yield a video's first sound track in stereo, timed from its first picture."""
    if path is None:
        return
    # Sound that is damaged ends there, since it is no reason to lose the picture.
    with _opened(path) as (container, video), suppress(av.FFmpegError, ValueError):
        streams = [stream for stream in container.streams.audio if stream.codec_context]
        start = (video.start_time or 0) * (video.time_base or TICK)
        resampler = av.AudioResampler("fltp", "stereo", SAMPLE_RATE)
        position = 0
        for decoded in container.decode(streams[0]) if streams else ():
            for piece in resampler.resample(decoded):
                stated = round(((piece.time or 0) - start) * SAMPLE_RATE)
                if stated < 0 and not position:
                    continue
                # Containers round times, so only a real pause may break the run of samples.
                piece.pts = stated if stated > position + SAMPLE_RATE // 50 else position
                piece.time_base = Fraction(1, SAMPLE_RATE)
                position = piece.pts + piece.samples
                yield piece


def _upright(frame: av.VideoFrame) -> Pixels:
    pixels = np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
    return np.ascontiguousarray(pixels)


def _even(pixels: Pixels) -> Pixels:
    """Pad to even sides, which the colour format that browsers play needs."""
    extra = [(0, side % 2) for side in pixels.shape[:2]]
    return np.pad(pixels, [*extra, (0, 0)], mode="edge") if np.any(extra) else pixels


def _rate(stream: VideoStream) -> Fraction:
    rate = stream.guessed_rate or stream.average_rate or Fraction(25)
    return Fraction(rate.numerator, rate.denominator)


def _stored_frames(path: Path) -> int:
    """Count the frames in the file, with those that an edit list hides."""
    with _opened(path, ignore_editlist="1") as (container, stream):
        return sum(packet.size > 0 for packet in container.demux(stream))


def _check_size(path: Path, width: int, height: int) -> None:
    if width * height > MAX_FRAME_PIXELS or max(width, height) > MAX_FRAME_SIDE:
        raise NadirError(
            f"{path.name} is {width}×{height}, over the limit of {MAX_FRAME_PIXELS // 10**6} "
            f"megapixels or {MAX_FRAME_SIDE:,} pixels a side for video; save it smaller."
        )


@contextmanager
def _opened(path: Path, **options: str) -> Iterator[tuple[InputContainer, VideoStream]]:
    try:
        with av.open(path.absolute(), container_options=CONTAINERS | options) as container:
            if not container.streams.video:
                raise NadirError(f"{path.name} has no picture track.")
            stream = container.streams.video[0]
            if stream.codec_context is None:
                raise NadirError(f"{path.name} has an unknown codec; save it again as H.264.")
            _check_size(path, stream.codec_context.width, stream.codec_context.height)
            yield container, stream
    except av.FFmpegError as error:
        raise NadirError(
            f"{path.name} is damaged or is not a video; save it again as MP4 or MOV."
        ) from error
