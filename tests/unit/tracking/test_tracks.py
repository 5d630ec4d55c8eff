"""Linking tracks, and measuring them, on boxes whose motion is given."""

from dataclasses import replace

import numpy as np
import pytest

from backends.common.box_ops import corners_to_xyxy
from backends.common.detections import CORNERS, detections_of
from backends.common.errors import NadirError
from backends.common.xywhr import xywhr_to_corners
from studio.tracking.ground import check_metres_per_pixel, ground_notes, ground_paths
from studio.tracking.lines import Line, find_crossings, line_of
from studio.tracking.linking import link_tracks
from studio.tracking.store import joined_frames
from studio.tracking.tables import Measurements, write_boxes
from studio.tracking.tracker import Tracker
from studio.tracking.tracks import FRAME, Tracks

CLASSES = ["car", "van", "person"]
FRAMES = 100
RATE = 10


def piece(frames, x, y=100, class_id=0, score=0.9, side=20):
    """Rows of frame, box, score and class. `x` is a number, or a function of the frame."""
    centres = ((i, x(i) if callable(x) else x) for i in frames)
    half = side / 2
    return [
        [i, max(c - half, 0), y - half, c + half, y + half, score, class_id] for i, c in centres
    ]


def linked(*pieces):
    rows = [[*row, track] for track, own in enumerate(pieces, start=1) for row in own]
    table = np.array(sorted(rows)).reshape(-1, 8)
    boxes = replace(
        detections_of(table[:, 1:7]),
        tracker_id=table[:, 7].astype(int),
        data={FRAME: table[:, 0].astype(int)},
    )
    frames = np.arange(FRAMES) / RATE, np.tile(np.eye(3), (FRAMES, 1, 1)), np.zeros(FRAMES, bool)
    return link_tracks(Tracks(CLASSES, (640, 360), *frames, boxes), 0.5)


def test_boats_abreast_on_a_diagonal_keep_their_own_tracks_and_corners(tmp_path):
    """Their hulls overlap almost wholly, and the second boat is faint."""
    tracker = Tracker(0.5, ["boat"])
    frames = []
    for i in range(6):
        boats = [[60 + 2 * i + side, 60 + 2 * i - side, 80, 8, np.pi / 4] for side in (0, 7)]
        corners = xywhr_to_corners(np.array(boats))
        found = detections_of(np.column_stack([corners_to_xyxy(corners), [0.9, 0.3], [0, 0]]))
        found.data[CORNERS] = corners
        frames.append(tracker.update(np.zeros((160, 160, 3), np.uint8), found))
    still = np.arange(6) / RATE, np.tile(np.eye(3), (6, 1, 1)), np.zeros(6, bool)
    tracks = link_tracks(Tracks(["boat"], (160, 160), *still, joined_frames(frames)), 0.2)
    assert tracks.track_id.tolist() == [1, 2] * 6
    write_boxes(Measurements(tracks), tmp_path / "boxes.csv")
    titles, *_, last = (tmp_path / "boxes.csv").read_text().splitlines()
    assert titles.endswith("x1,y1,x2,y2,x3,y3,x4,y4")
    assert np.allclose(np.array(last.split(",")[-8:], float), corners[1].ravel(), atol=0.01)


def driving(i):
    return 50 + 4 * i


def reversing(i):
    return 290 - 4 * i


CASES = {
    "hidden": (1, piece(range(30), driving), piece(range(45, 80), driving)),
    "parked and out of view": (1, piece(range(10), 99), piece(range(90, 99), 102)),
    "boxed twice": (1, piece(range(30), driving), piece(range(9, 50), driving, 103, 1, side=16)),
    "a flicker": (1, piece(range(30), driving), piece(range(2), 300)),
    "the next car": (2, piece(range(30), driving), piece(range(35, 70), lambda i: driving(i - 15))),
    "oncoming": (2, piece(range(30), driving), piece(range(35, 60), reversing)),
    "its space is taken": (2, piece(range(30), driving), piece(range(80, 99), 50)),
    "passing under": (2, piece(range(60), driving), piece(range(60), reversing)),
    "one box around two": (
        2,
        piece(range(30), 90),
        piece(range(30), 110),
        piece(range(9), 100, side=33),
    ),
    "a rider": (2, piece(range(30), driving), piece(range(30), driving, class_id=2)),
    "nothing": (0,),
}


@pytest.mark.parametrize("case", list(CASES))
def test_one_object_has_one_track_and_one_box_a_frame(case):
    count, *pieces = CASES[case]
    tracks = linked(*pieces)
    assert list(tracks.rows) == list(range(1, count + 1))
    assert all((np.diff(tracks.frame[rows]) > 0).all() for rows in tracks.rows.values())


def test_a_confidence_keeps_or_drops_whole_tracks_and_each_has_one_class(tmp_path):
    fading = piece(range(3), 300, class_id=1) + piece(range(3, 40), 300, score=0.2)
    lucky = piece(range(2), 99) + piece(range(2, 40), 99, score=0.3)
    linked(lucky, fading).save(tmp_path / "tracks.npz")
    tracks = Tracks.load(tmp_path / "tracks.npz", CLASSES)
    assert tracks.chosen(0.3).objects == {"car": 2} and not tracks.chosen(0.3, ["car"]).objects
    confident = tracks.chosen(0.5)
    assert confident.track_id.tolist() == [1] * 40 and set(confident.class_id) == {0}


def test_a_car_that_the_edge_cuts_enters_at_its_full_speed():
    [path] = ground_paths(linked(piece(range(20), lambda i: 2 * i - 7))).values()
    assert path.speeds == pytest.approx([2 * RATE] * 20)


@pytest.mark.parametrize(
    ("x", "directions"),
    [
        (lambda i: 200 + 5 * np.sin(i / 3), []),
        (lambda i: min(driving(i), 200) + 5 * np.sin(i / 3) + 4 * max(i - 90, 0), ["right"]),
        (lambda i: 250 - 3 * abs(i - 50), ["right", "left"]),
    ],
    ids=["waits on it", "lingers on it", "turns back"],
)
def test_only_a_clear_crossing_counts_whichever_way_the_line_was_drawn(x, directions):
    paths = ground_paths(linked(piece(range(FRAMES), x)))
    lines = [Line(200, 0, 200, 150), Line(200, 150, 200, 0), Line(200, 110, 200, 300)]
    crossings = find_crossings(paths, lines)
    found = [[each.direction for each in crossings if each.line == n] for n in (1, 2, 3)]
    assert found == [directions, directions, []]


def test_lost_ground_is_reported():
    tracks = linked()
    assert not ground_notes(tracks)
    [note] = ground_notes(replace(tracks, lost=tracks.times >= 9))
    assert "in 10 of 100 frames, first at 9.0 s" in note


@pytest.mark.parametrize("text", ["1,2,3", "1,2,3,4,5", "a,b,c,d", "0,0,nan,5", "", "5,5,5,5"])
def test_a_bad_line_is_refused(text):
    with pytest.raises(NadirError, match=r"is no line|has no length"):
        line_of(text)


@pytest.mark.parametrize("metres", [0, -1, float("nan"), float("inf")])
def test_a_bad_scale_is_refused(metres):
    with pytest.raises(NadirError, match="above 0"):
        check_metres_per_pixel(metres)
