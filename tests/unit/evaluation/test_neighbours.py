"""The steps that work on whole columns, against one box at a time."""

import numpy as np
import pytest

from backends.common.box_ops import xyxy_iou
from backends.common.nms import nms
from studio.evaluation import suppression
from studio.evaluation.columns import Boxes, falling
from studio.evaluation.neighbours import nearby_pairs
from studio.evaluation.shapes import Shapes, overlaps
from studio.evaluation.suppression import survivors


def scattered(count, seed, extent=500):
    random = np.random.default_rng(seed)
    corner = random.uniform(0, extent, (count, 2))
    xyxy = np.hstack([corner, corner + random.lognormal(2.5, 0.7, (count, 2))])
    return Shapes.upright(xyxy, random.integers(2, size=count), np.arange(count) * 2 // count)


@pytest.mark.parametrize("count", [1, 40, 900])
@pytest.mark.parametrize("same_class", [False, True])
def test_every_overlap_is_found_once(count, same_class):
    a, b = scattered(700, 1), scattered(count, 2)
    b.xyxy[0] = [-1e9, -1e9, 1e9, 1e9]
    expected = (xyxy_iou(a.xyxy[:, None], b.xyxy) > 0) & (a.image[:, None] == b.image)
    if same_class:
        expected &= a.class_id[:, None] == b.class_id
    found = [np.column_stack([each.row, each.other]) for each in overlaps(a, b, same_class)]
    assert sorted(np.vstack(found).tolist()) == np.argwhere(expected).tolist()


def test_ten_times_the_boxes_in_an_image_give_about_ten_times_the_pairs():
    def pairs(count):
        shapes = scattered(count, 0, extent=30 * count**0.5)
        both = (shapes.xyxy, np.zeros(count, int)) * 2
        return sum(len(rows) for rows, _ in nearby_pairs(*both))

    assert pairs(20_000) < 12 * pairs(2_000)


@pytest.mark.parametrize("few_pairs", [0, 10**9])
def test_suppression_keeps_what_nms_keeps(monkeypatch, few_pairs):
    monkeypatch.setattr(suppression, "FEW_PAIRS", few_pairs)
    shapes = scattered(1000, 0, extent=60)
    boxes = Boxes(shapes.xyxy, np.linspace(1, 0, 1000).round(2), shapes.class_id, shapes.image)
    expected = nms(boxes.xyxy, boxes.score, 2 * boxes.image + boxes.class_id, 0.5)
    assert np.flatnonzero(survivors(boxes, boxes.class_id, 0.5)).tolist() == sorted(expected)


def test_a_pile_of_boxes_is_suppressed_without_listing_its_pairs(monkeypatch):
    batches = []

    def counted(*arguments, **options):
        for found in overlaps(*arguments, **options):
            batches.append(len(found.row))
            yield found

    monkeypatch.setattr(suppression, "overlaps", counted)
    zeros = np.zeros(3000, int)
    boxes = Boxes(np.tile([0.0, 0, 9, 9], (3000, 1)), np.linspace(1, 0, 3000), zeros, zeros)
    assert np.flatnonzero(survivors(boxes, zeros, 0.5)).tolist() == [0]
    assert sum(batches) < 3000**2 / 10


def test_scores_fall_in_a_stable_order():
    random = np.random.default_rng(0)
    scores = random.choice([0, 0.5, 0.5 + 1e-15, 0.25, 1, -0.5, -1], 3000)
    for some in (scores, scores.clip(0).astype(np.float32), random.random(500), scores[:0]):
        assert falling(some).tolist() == np.argsort(-some, kind="stable").tolist()
