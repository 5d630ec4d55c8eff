"""Video in, tracked video out."""

from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from backends.common.detections import detections_of
from backends.common.errors import NadirError
from studio.annotation.frames import frame_at, sample_frames
from studio.media.images import read_image
from studio.media.video import read_frames, video_info
from studio.tracking.tracker import Tracker
from studio.workspace.datasets import open_dataset
from tests.helpers import film, nadir, painted, read_csv

FRAMES = 12
UNEVEN = [Fraction(ms, 1000) for ms in (0, 40, 80, 300, 340, 350, 600, 640, 680, 720, 760, 800)]


def moving(size=(160, 96)):
    return [painted(size, [(20 + 2 * i, 16, 52 + 2 * i, 48)]) for i in range(FRAMES)]


VIDEOS = {
    "plain.mp4": {},
    "ntsc.mp4": {"rate": Fraction(30000, 1001)},
    "variable.mp4": {"times": UNEVEN},
    "hevc.MOV": {"codec": "libx265"},
    "old.avi": {"codec": "mpeg4"},
    "h264.avi": {},
    "turned 90.mov": {"rotation": 90},
    "turned 270.mp4": {"rotation": -90},
    "odd.mkv": {"pixel_format": "yuv444p", "size": (161, 97)},
}


@pytest.mark.parametrize("name", list(VIDEOS))
def test_a_video_keeps_its_frames_duration_and_orientation(tmp_path, blobs, name):
    options = dict(VIDEOS[name])
    size = options.pop("size", (160, 96))
    source = film(tmp_path / name, moving(size), **options)
    assert (
        "tracked 1 red" in nadir("detect", source, "--model", blobs, "--out", tmp_path / "out").out
    )

    expected = options.get("times") or [
        i / Fraction(options.get("rate", 25)) for i in range(FRAMES)
    ]
    with av.open(tmp_path / "out" / f"{source.stem}.mp4") as result:
        stream = result.streams.video[0]
        assert (stream.codec_context.name, stream.codec_context.pix_fmt) == ("h264", "yuv420p")
        assert (stream.codec_context.width, stream.codec_context.height) == tuple(
            side + side % 2 for side in size
        )
        assert [frame.time for frame in result.decode(stream)] == pytest.approx(
            list(map(float, expected)), abs=0.001
        )
        assert result.duration / av.time_base == pytest.approx(float(expected[-1]) + 0.04, abs=0.01)
    rows = read_csv(tmp_path / "out" / f"{source.stem}.csv")
    assert [float(row["left"]) for row in rows] == pytest.approx(
        [20 + 2 * i for i in range(FRAMES)], abs=1.01
    )
    assert {(row["track"], round(float(row["top"]) / 4)) for row in rows} == {("1", 4)}


def test_tracks_come_as_mot_with_counts_over_time(tmp_path, blobs):
    nadir("detect", film(tmp_path / "a.mp4", moving()), "--model", blobs, "--out", tmp_path / "out")
    assert (tmp_path / "out/a.mot.txt").read_text().splitlines()[
        0
    ] == "1,1,21,17,32,32,0.9,-1,-1,-1"
    assert read_csv(tmp_path / "out/a.counts.csv")[5] == {
        "frame": "6",
        "seconds": "0.2",
        "red": "1",
        "blue": "0",
    }


def test_the_source_is_never_replaced_and_a_cut_off_video_is_named(tmp_path, blobs):
    source = film(tmp_path / "a.mp4", moving() * 9)
    whole = source.read_bytes()
    assert (
        "would replace a.mp4"
        in nadir("detect", source, "--model", blobs, "--out", tmp_path, status=1).err
    )
    assert source.read_bytes() == whole
    with av.open(source) as file:
        between_frames = [packet.pos for packet in file.demux() if packet.size][-5]
    for end in (between_frames, between_frames + 9):
        source.write_bytes(whole[:end])
        result = nadir("detect", source, "--model", blobs, "--out", tmp_path / "out", status=1)
        assert "a.mp4 is" in result.err and not list((tmp_path / "out").iterdir())


def test_sampled_frames_stay_one_clip(tmp_path):
    sample_frames(film(tmp_path / "a/DJI_0001.mp4", moving()), 0.2, "Flight")
    name = sample_frames(other := film(tmp_path / "b/DJI_0001.mp4", moving()[::-1]), 0.2, "Flight")
    clips = [sample.clip for sample in open_dataset(name).samples]
    assert sorted(clips.count(clip) for clip in set(clips)) == [3, 3]
    assert frame_at(other, 0.21, tmp_path).name.endswith("_frame000006.jpg")


def test_a_real_video_is_read_to_its_last_frame(shared):
    assert sum(1 for _ in read_frames(shared / "data/video/junction.mp4")) == 436


@pytest.mark.parametrize(("compensated", "least", "most"), [(True, 0, 0), (False, 20, 10_000)])
def test_identities_hold_while_the_camera_pans_and_turns(holdout, compensated, least, most):
    sample = max(open_dataset(holdout).samples, key=lambda each: len(each.labels))
    pixels, tracker, random = (
        read_image(sample.path),
        Tracker(0.5, ["car"]),
        np.random.default_rng(0),
    )
    boxes = sample.labels.objects.xyxy
    centres, halves = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]) / 2
    apart = np.sort(np.linalg.norm(centres[:, None] - centres, axis=2))[:, 1] > 8
    centres, halves, owners = centres[apart], halves[apart], {}
    if not compensated:
        tracker.camera.update = lambda *_: np.eye(3)
    for step in range(15):
        # The pan jerks to and fro, so no velocity can stand in for knowing the camera's motion.
        matrix = cv2.getRotationMatrix2D((sample.size[0] / 2, sample.size[1] / 2), 1.5 * step, 1)
        matrix[:, 2] += [18 * (step % 3), 4 * step]
        seen = centres @ matrix[:, :2].T + matrix[:, 2] + random.normal(0, 0.4, centres.shape)
        rows = np.column_stack([seen - halves, seen + halves, np.full((len(seen), 2), [0.9, 0])])
        tracked = tracker.update(
            cv2.warpAffine(pixels, matrix, sample.size),
            detections_of(rows[random.random(len(rows)) < (0.9 if step > 1 else 1)]),
        )
        for box, track in zip(tracked.xyxy, tracked.tracker_id, strict=True):
            owners.setdefault(int(np.abs(rows[:, :4] - box).sum(1).argmin()), set()).add(track)
    assert len(owners) > 20 and least <= sum(len(tracks) - 1 for tracks in owners.values()) <= most


def test_a_video_past_the_limit_is_refused_before_a_frame_is_read(tmp_path, monkeypatch):
    source = film(tmp_path / "a.mp4", moving()[:1])
    monkeypatch.setattr("studio.media.video.MAX_FRAME_PIXELS", 160 * 96 - 1)
    with pytest.raises(NadirError, match="is 160×96, over the limit"):
        video_info(source)


def test_trimmed_frames_stay_hidden_and_tags_may_be_in_any_encoding(tmp_path):
    source = film(tmp_path / "whole.mp4", moving() * 3, codec="mpeg4")
    with av.open(source) as whole, av.open(trimmed := tmp_path / "trimmed.mp4", "w") as file:
        file.metadata["title"] = "Z-rich"
        stream = file.add_stream_from_template(whole.streams.video[0])
        for packet in (packet for packet in whole.demux() if packet.size):
            # The muxer hides frames from before time 0 with an edit list.
            packet.pts -= 26 * packet.duration
            packet.dts -= 26 * packet.duration
            packet.stream = stream
            file.mux(packet)
    trimmed.write_bytes(trimmed.read_bytes().replace(b"Z-rich", "Zürich".encode("latin-1")))
    assert len(list(read_frames(trimmed))) == 10


def with_beep(silent, path, codec, rate):
    """Copy a video, and add two seconds of sound that is silent until 0.2 s."""
    time = np.arange(2 * rate) / rate
    samples = (np.sin(2 * np.pi * 440 * time) * 20_000 * (time >= 0.2)).astype(np.int16)
    with av.open(silent) as source, av.open(path, "w") as file:
        picture = file.add_stream_from_template(source.streams.video[0])
        sound = file.add_stream(codec, rate, layout="mono")
        for packet in (packet for packet in source.demux() if packet.size):
            packet.stream = picture
            file.mux(packet)
        frame = av.AudioFrame.from_ndarray(samples[None], "s16", "mono")
        frame.sample_rate = rate
        frame.pts = 0
        file.mux([*sound.encode(frame), *sound.encode(None)])
    return path


@pytest.mark.parametrize(
    ("name", "codec", "rate"),
    [("a.mp4", "aac", 44_100), ("a.mov", "pcm_s16le", 8000), ("a.mkv", "libopus", 48_000)],
)
def test_the_result_keeps_its_sound_in_step(tmp_path, blobs, name, codec, rate):
    source = with_beep(film(tmp_path / "silent.mp4", moving()), tmp_path / name, codec, rate)
    nadir("detect", source, "--model", blobs, "--out", tmp_path / "out")
    with av.open(tmp_path / "out/a.mp4") as result:
        frames = list(result.decode(audio=0))
    samples = np.concatenate([frame.to_ndarray()[0] for frame in frames])
    start = frames[0].time + np.argmax(np.abs(samples) > 0.2) / frames[0].sample_rate
    assert start == pytest.approx(0.2, abs=0.02)
    assert frames[-1].time == pytest.approx(FRAMES / 25, abs=0.15)


def test_a_video_without_objects_gives_empty_tables(tmp_path, blobs):
    source = film(tmp_path / "a.mp4", [painted((160, 96))] * 2)
    for _ in ("tracked", "from the saved tracks"):
        result = nadir("detect", source, "--model", blobs, "--out", tmp_path / "out")
        assert "tracked nothing" in result.out and not read_csv(tmp_path / "out/a.tracks.csv")
