"""What the viewer is given."""

import json

import numpy as np

from backends.common.detections import CORNERS, detections_of
from studio.common.scales import ChosenScale
from studio.datasets.labels import Label, Labels
from studio.evaluation.columns import Boxes
from studio.ui.scenes import box_rows, label_rows, scale_notes
from studio.ui.videos import name_the_sides

DIAMOND = [5, 0, 10, 5, 5, 10, 0, 5]


def test_corners_and_track_ids_stay_with_their_boxes_when_scoring_sorts_and_drops_some():
    found = detections_of([[0, 0, 10, 10, 0.3, 0], [1, 1, 9, 9, 0.6, 1], [20, 20, 30, 30, 0.9, 0]])
    found.tracker_id = np.array([7, 8, 9])
    found.data[CORNERS] = np.reshape(np.add.outer([0, 1, 20], DIAMOND), (3, 4, 2))
    assert [row[8] for row in box_rows(found)] == [9, 8, 7]

    rows = box_rows(found, Boxes.of([found], [0, -1]), np.zeros((2, 2)))
    assert [row[8:] for row in rows] == [[9, *np.add(DIAMOND, 20)], [7, *DIAMOND]]


def test_upright_boxes_and_labels_carry_nothing_more():
    assert box_rows(detections_of([])) == []
    assert len(box_rows(detections_of([[0, 0, 10, 10, 0.3, 0]]))[0]) == 8
    labels = Labels.of([Label([0, 0, 10, 10], 0, corners=DIAMOND), Label([0, 0, 4, 4], 1)])
    rows = json.loads(json.dumps(label_rows(labels, np.array([True, False])), allow_nan=False))
    assert rows == [[0, 0, 10, 10, 0, 1, *DIAMOND], [0, 0, 4, 4, 1, 0]]


def test_a_comparison_also_names_the_scale_of_a_run_that_fell_back_on_its_card():
    scales = {"a": ChosenScale(0.5, "probe", ""), "b": ChosenScale(1.4, "card", "")}
    assert scale_notes(scales) == ["A is at scale 0.5.", "B is at scale 1.4."]


def test_the_player_says_which_run_has_which_scale():
    a = {"side": "a", "notes": ["Scale 1.", "Lost."]}
    b = {"side": "b", "notes": ["Scale 2.", "Lost."]}
    name_the_sides([a, b])
    assert [a["notes"], b["notes"]] == [["A: Scale 1.", "Lost."], ["B: Scale 2.", "Lost."]]
