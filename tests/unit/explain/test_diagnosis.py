"""The sentence on what lost an object."""

from dataclasses import replace

import numpy as np
import pytest

from backends.card import Card
from backends.common.xywhr import xywhr_to_corners
from studio.explain.canvas import row_of
from studio.explain.diagnosis import Sighting, diagnose

CARD = Card("model", ["car", "van", "bus"])
BOX = [100, 100, 120, 120]
ASIDE = [110, 100, 130, 120]


def said(candidate, found=(), cut=False, scores=(0, 0, 0), hidden=(), thorough=False):
    rows = np.array(found, dtype=float).reshape(-1, 6)
    best = None if candidate is None else np.array(candidate, dtype=float)
    shown = np.delete(rows, list(hidden), 0)
    shown = shown[shown[:, 4] >= 0.3]
    seen = Sighting(np.array(BOX), [0], rows, shown, best, np.array(scores), cut, thorough)
    return diagnose(seen, CARD, 0.3)


def test_a_box_that_lies_across_an_oriented_object_is_no_hit_though_their_hulls_agree():
    label, across = xywhr_to_corners(np.array([[50, 50, 40, 10, 0.785], [50, 50, 40, 10, -0.785]]))
    found = row_of(across, 0.8, 0)[None]
    seen = Sighting(row_of(label), [0], found, found, found[0], np.zeros(3), False)
    assert "(overlap 0.14): a hit needs an overlap of 0.50" in diagnose(seen, CARD, 0.3)
    by_hull = replace(seen, box=seen.box[:4])
    assert diagnose(by_hull, CARD, 0.3) == "It reported car at 0.80 (overlap 1.00)."


def test_a_reported_object_comes_with_its_class_scores():
    row = [*BOX, 0.8, 0]
    expected = "It reported car at 0.80 (overlap 1.00). Class scores: car 0.80, van 0.20."
    assert said(row, [row], scores=(0.79, 0.2, 0.001)) == expected


@pytest.mark.parametrize(
    ("candidate", "found", "cut", "cause"),
    [
        (
            [*BOX, 0.2, 0],
            [],
            False,
            "car at 0.20 (overlap 1.00): it is under the threshold of 0.30.",
        ),
        ([*BOX, 0.298, 0], [], False, "under the threshold of 0.30 by 0.002."),
        ([*BOX, 0.2, 0], [], True, "0.30, and a tile's edge cuts the object."),
        ([*ASIDE, 0.6, 0], [[*ASIDE, 0.6, 0]], False, "(overlap 0.33): a hit needs an overlap"),
        ([105, 100, 125, 120, 0.5, 0], [[*ASIDE, 0.7, 0]], False, "suppression removed it"),
        ([*BOX, 0.5, 0], [], True, "lost at a tile's edge"),
        (
            [*BOX, 0.1, 0],
            [[*BOX, 0.6, 1]],
            False,
            "It reported van at 0.60 (overlap 1.00) instead.",
        ),
        (None, [], False, "It proposed no box here."),
    ],
)
def test_the_cause_of_a_miss_is_named(candidate, found, cut, cause):
    assert cause in said(candidate, found, cut)


def test_a_box_that_is_not_on_screen_is_not_called_reported():
    car = [*BOX, 0.5, 0]
    sentence = said(car, [[*BOX, 0.8, 1], car], hidden=[1])
    assert sentence.startswith("Its second guess is car at 0.50")
    assert "It reported van at 0.80 (overlap 1.00) instead." in sentence


def test_a_box_that_the_second_view_weakened_is_not_put_down_to_the_tiles():
    assert "mirrored view" in said([*BOX, 0.4, 0], [[*BOX, 0.2, 0]], thorough=True)


def test_a_badly_placed_box_is_described_once():
    row = [*ASIDE, 0.6, 0]
    assert said(row, [row]).count("car at 0.60") == 1


def test_the_score_on_screen_decides_where_runtimes_differ():
    assert "car at 0.29 (overlap 1.00): it is under" in said([*BOX, 0.31, 0], [[*BOX, 0.29, 0]])
