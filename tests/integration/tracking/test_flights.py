"""Counts, speeds and ground positions, where the camera's and the objects' motions are known."""

import math

import cv2
import numpy as np
import pytest

from studio.media.video import read_frames
from studio.tracking import store
from studio.tracking.camera import CameraMotion, project
from studio.tracking.lines import Line
from studio.tracking.video import VideoFiles, analyse_video
from studio.workspace.models import find_model
from tests.flights import BLUE, RATE, RED, SIZE, camera, frame_of, grey_ground
from tests.helpers import film, nadir, read_csv

START = (300, 160)
METRES_PER_PIXEL = 0.2
NO_OBJECTS = np.empty((0, 4))


def km_h(pixels_a_second):
    return pixels_a_second * METRES_PER_PIXEL * 3.6


def numbers(row, *columns):
    return [float(row[column]) for column in columns]


def crossed(path):
    rows = (row for row in read_csv(path) if row["count"] != "0")
    return {(row["line"], row["direction"], row["class"]): int(row["count"]) for row in rows}


@pytest.fixture(scope="module")
def ground(shared):
    return grey_ground(shared)


def traffic(t, shake):
    objects = [
        (RED, (60 + 70 * t, 60)),
        (BLUE, (330 - 50 * t, 90)),
        (RED, (255, 150)),
        # It drives up to the line, trembles on it for a second, and drives on.
        (RED, (200 + 40 * min(t - 1, 0) + 40 * max(t - 2, 0) + shake * (1 < t < 2), 120)),
        (BLUE, (140, 110 + 25 * t)),
    ]
    # The first is under a tree for longer than the tracker waits.
    return objects[1:] if 1.2 < t < 2.4 else objects


@pytest.mark.parametrize(
    "motion",
    [
        lambda t: {"pan": (14 * t, 6 * math.sin(4 * t)), "degrees": 30 * t, "zoom": 1 - 0.07 * t},
        lambda t: {"pan": (10 * math.sin(5 * t), 0), "degrees": -5 * t, "zoom": 1 + 0.1 * t},
    ],
    ids=["turning and climbing", "swaying and descending"],
)
def test_counts_and_speeds_are_right_under_pan_turn_and_zoom(
    ground, blobs, tmp_path, motion, monkeypatch
):
    frames = [
        frame_of(ground, camera(START, **motion(i / RATE)), START, traffic(i / RATE, 3 * (-1) ** i))
        for i in range(3 * RATE + 1)
    ]
    source = film(tmp_path / "flight.mp4", frames, rate=RATE)
    files = VideoFiles.named(tmp_path / "out/flight")
    command = ["detect", source, "--model", blobs, "--out", tmp_path / "out"]
    lines = ["--line", "200,30,200,200", "--line", "170,160,110,160"]
    printed = nadir(*command, *lines, "--metres-per-pixel", METRES_PER_PIXEL).out

    assert "tracked 3 red, 2 blue" in printed and "(200,30,200,200), going right: 2 red" in printed
    expected = {("1", "right", "red"): 2, ("1", "left", "blue"): 1, ("2", "down", "blue"): 1}
    assert crossed(files.lines) == expected and len(read_csv(files.crossings)) == 4
    tracks = sorted(read_csv(files.tracks), key=lambda row: float(row["start_y"]))
    speeds = [float(row["speed_km_h"]) for row in tracks]
    assert speeds == pytest.approx([km_h(speed) for speed in (70, 50, 25, 80 / 3, 0)], rel=0.05)
    paths = read_csv(files.paths)
    waiting = [numbers(row, "x", "y") for row in paths if row["track"] == tracks[4]["track"]]
    assert len(waiting) == len(frames) and np.abs(np.subtract(waiting, (255, 150))).max() < 1
    steady = [float(row["speed_km_h"]) for row in paths if row["track"] == tracks[1]["track"]]
    assert steady == pytest.approx([km_h(50)] * len(frames), rel=0.05)
    ids = {row["track"] for row in tracks}
    assert ids == {row["track"] for row in read_csv(files.boxes)} == set("12345")
    assert ids == {line.split(",")[1] for line in files.mot.read_text().splitlines()}

    *_, last = read_frames(files.video)
    x, y = (camera(START, **motion(3)) @ [START[0] + 200, START[1] + 180, 1]).round().astype(int)
    assert last.pixels[y, x].min() > 225 > frames[-1][y, x].min()

    monkeypatch.delattr(store, "track_video")
    lines = ["--line", "100,30,100,200", "--line", "0,900,400,900", "--line", "150,120,950,120"]
    notes = nadir(*command, *lines, "--confidence", 0.5, "--leave-out", "blue").err
    assert "Line 2 is never in view" in notes and "of line 3 is out of view" in notes
    assert "line 1" not in notes.lower()
    assert crossed(files.lines) == {("1", "right", "red"): 1}
    assert {row["speed_km_h"] for row in read_csv(files.tracks)} == {""}


def test_a_real_model_counts_and_times_real_cars(shared, tmp_path):
    junction = next(read_frames(shared / "data/video/junction.mp4")).pixels
    car = junction[148:182, 254:306]
    start = (130, 60)

    def frame(t):
        matrix = camera(start, (8 * t, 0), 6 * t, 1 + 0.05 * t)
        cars = [(car, (110 + 75 * t, 50)), (cv2.flip(car, 1), (250 - 55 * t, 195))]
        return frame_of(junction, matrix, start, cars)

    source = film(tmp_path / "cars.mp4", [frame(i / 15) for i in range(30)], rate=15)
    files = VideoFiles.named(tmp_path / "out/cars")
    measures = {"lines": [Line(190, 0, 190, 240)], "metres_per_pixel": METRES_PER_PIXEL}
    analyse_video(find_model("bpim-n").scaled(1), source, files, 0.4, "torch", **measures)
    assert crossed(files.lines) == {("1", "right", "car"): 1, ("1", "left", "car"): 1}
    *waiting, slow, fast = sorted(float(row["speed_km_h"]) for row in read_csv(files.tracks))
    assert [slow, fast] == pytest.approx([km_h(55), km_h(75)], rel=0.05)
    assert len(waiting) >= 4 and not any(waiting)


def worst_error(ground, views, change=lambda frame, i: frame):
    """Film the views, and return how far off a ground point is in the last, and the lost frames."""
    motion = CameraMotion()
    lost = []
    for i, matrix in enumerate(views):
        motion.update(change(cv2.warpAffine(ground, matrix, SIZE), i), NO_OBJECTS)
        lost += [i] if motion.is_lost else []
    corners = np.array([[0, 0], [SIZE[0], 0], SIZE, [0, SIZE[1]]])
    truth = np.vstack([views[0], [0, 0, 1]]) @ np.linalg.inv(np.vstack([views[-1], [0, 0, 1]]))
    errors = project(np.linalg.inv(motion.pose), corners) - project(truth, corners)
    return np.abs(errors).max(), lost


def test_the_ground_does_not_drift_in_a_flight_there_and_back(ground):
    random = np.random.default_rng(0)
    views = [camera((30, 160), (480 * math.sin(i * math.pi / 80), 0), 4.5 * i) for i in range(81)]

    def noisy(frame, i):
        noise = random.integers(0, 12, SIZE[::-1], np.uint8)[..., None]
        return cv2.convertScaleAbs(frame, alpha=0.75 + 0.2 * math.sin(i / 5)) + noise

    error, lost = worst_error(ground, views, noisy)
    assert error < 0.5 and not lost


def test_the_ground_drifts_little_in_a_flight_over_new_ground(shared):
    photo = cv2.imread(str(shared / "data/dji/DJI_0031.JPG"))
    pans = [(14 * i, 40 * math.sin(i / 20)) for i in range(201)]
    views = [camera((100, 1000), pan, 10 * math.sin(pan[0] / 400)) for pan in pans]
    error, lost = worst_error(photo, views)
    assert error < 0.003 * pans[-1][0] and not lost


def test_the_ground_is_found_again_after_a_jolt_and_a_blank_frame(ground):
    views = [camera(START, (70, -30), 25) if i > 1 else camera(START) for i in range(4)]
    views += [camera(START, (20, 20), 50)] * 3
    error, lost = worst_error(ground, views, lambda frame, i: frame * 0 if i == 4 else frame)
    assert error < 1 and lost == [4]


def test_a_tilting_camera_keeps_the_ground_and_says_that_speeds_are_rough(ground, blobs, tmp_path):
    tilts = [np.array([[1, 0, 0], [0, 1, 0], [0, 6e-5 * i, 1]]) for i in range(20)]
    wide = ground[100:600, 200:900].copy()
    wide[140:152, 190:210] = RED
    frames = [cv2.warpPerspective(wide, tilt, SIZE) for tilt in tilts]
    source = film(tmp_path / "tilt.mp4", frames)
    files = VideoFiles.named(tmp_path / "out/tilt")
    [note] = analyse_video(find_model(blobs), source, files, 0.5).notes
    assert "does not look straight down" in note
    [track] = read_csv(files.tracks)
    assert numbers(track, "end_x", "end_y", "distance_px") == pytest.approx([200, 146, 0], abs=1)
