"""Properties of box geometry and of suppression."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backends.common import box_ops as ops
from backends.common.nms import nms, oriented_nms

QUICK = settings(max_examples=40)
PLACE = st.integers(-20, 20)
SIDE = st.integers(1, 20)
BOX = st.builds(lambda x, y, w, h: np.array([x, y, x + w, y + h], float), PLACE, PLACE, SIDE, SIDE)
PAIR = st.tuples(st.floats(0.1, 8), st.floats(0.1, 8))


def pixels_of(box):
    left, top, right, bottom = box.astype(int)
    return {(x, y) for x in range(left, right) for y in range(top, bottom)}


def turned(corners, angle):
    return corners @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])


@QUICK
@given(BOX, BOX)
def test_overlaps_equal_counted_pixels(a, b):
    shared = len(pixels_of(a) & pixels_of(b))
    assert ops.xyxy_area(ops.xyxy_intersection(a, b)) == shared
    assert ops.xyxy_iou(a, b) == pytest.approx(shared / len(pixels_of(a) | pixels_of(b)))
    assert ops.xyxy_coverage(a, b) == pytest.approx(shared / len(pixels_of(a)))


@QUICK
@given(BOX, PAIR, PAIR)
def test_formats_convert_back_and_move_together(box, zoom, offset):
    corners = ops.xyxy_to_corners(box)
    assert ops.cxcywh_to_xyxy(ops.xyxy_to_cxcywh(box)) == pytest.approx(box)
    assert ops.xyxy_to_xywh(box)[2:].prod() == ops.corners_area(corners) == len(pixels_of(box))
    moved = ops.move_points(box, zoom, offset)
    assert ops.corners_to_xyxy(ops.move_points(corners, zoom, offset)) == pytest.approx(moved)
    assert ops.xyxy_centres(moved) == pytest.approx(ops.xyxy_centres(box) * zoom + offset)


@settings(max_examples=80)
@given(BOX, BOX, st.floats(0, 7), st.sampled_from([0, 200_000]))
def test_turning_and_shifting_two_boxes_keeps_their_overlap(a, b, angle, shift):
    one, other = (turned(ops.xyxy_to_corners(box), angle) + shift for box in (a, b))
    assert ops.corners_iou(one, other[::-1]) == pytest.approx(ops.xyxy_iou(a, b), abs=1e-6)
    assert ops.corners_iou(one, other) == pytest.approx(ops.xyxy_iou(a, b), abs=1e-3)
    assert ops.corners_iou(ops.corners_around(one), one) == pytest.approx(1, abs=1e-3)


@QUICK
@given(st.lists(st.tuples(BOX, st.integers(0, 1)), max_size=25), st.sampled_from([0.111, 0.503]))
def test_a_box_survives_unless_a_better_survivor_of_its_class_overlaps_it(rows, iou):
    xyxy = np.reshape([box for box, _ in rows], (-1, 4))
    classes = np.array([class_id for _, class_id in rows], dtype=int)
    scores = np.linspace(0.9, 0.1, len(rows))
    kept = nms(xyxy, scores, classes, iou).tolist()
    rivals = (ops.xyxy_iou(xyxy[:, None], xyxy) > iou) & (classes[:, None] == classes)
    assert kept == [i for i in range(len(rows)) if not any(rivals[i, k] for k in kept if k < i)]
    assert (
        oriented_nms(turned(ops.xyxy_to_corners(xyxy), 0.7), scores, classes, iou).tolist() == kept
    )
