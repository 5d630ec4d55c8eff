"""Training takes its scale from the labels, and records what sizes it saw."""

from dataclasses import replace

import pytest

from backends.card import Card, ObjectSize
from studio.datasets.dataset import Sample
from studio.datasets.labels import Label, Labels
from studio.training.object_sizes import training_scale, with_sizes
from tests.helpers import write


def sizes(**lengths):
    return {name: ObjectSize(n / 2, n, n * 2) for name, n in lengths.items()}


PARENT = Card("p", ["Car", "bus"], scale=1.4, object_sizes=sizes(Car=40, bus=80))


@pytest.mark.parametrize(
    ("lengths", "parent", "expected"),
    [
        ({"car": 50}, PARENT, 1.4),
        ({"car": 320}, PARENT, 0.35),
        ({"car": 20}, PARENT, 2.8),
        ({"car": 320}, replace(PARENT, object_sizes={}), 1.4),
        ({"sheep": 40}, None, 1),
        ({"sheep": 4}, None, 2),
        ({"dock": 256}, None, 0.25),
        ({"dock": 256, "field": 500, "buoy": 12}, None, 1),
    ],
)
def test_the_scale_follows_the_labels(lengths, parent, expected):
    assert training_scale(sizes(**lengths), parent, 256) == expected


def test_a_card_gets_the_stated_resolution_or_one_from_its_parents_classes(tmp_path):
    labels = Labels.of([Label([0, 0, 80, 30], 0)])
    samples = [Sample(name, tmp_path / f"images/{name}.png", labels) for name in "ab"]
    parent = replace(PARENT, metres_per_pixel=0.1)
    card = with_sizes(Card("new", ["car", "bus", "sheep"]), samples, parent)
    assert {name: s.median for name, s in card.object_sizes.items()} == {"car": 80, "bus": 160}
    assert card.metres_per_pixel == 0.05
    write(tmp_path / "labelTxt/a.txt", "gsd:0.3\n")
    for other, expected in ((0.3, 0.3), (3, None)):
        write(tmp_path / "labelTxt/b.txt", f"gsd:{other}\n")
        assert with_sizes(card, samples, parent).metres_per_pixel == expected
