"""The code of oriented boxes, their loss, and the head that gives them."""

import math

import numpy as np
import pytest
import torch

from backends.common.box_code import code_to_xywhr, decoded, xywhr_to_code
from backends.common.box_ops import corners_iou, cxcywh_to_xyxy
from backends.common.network import Target
from backends.common.tiles import select
from backends.common.xywhr import corners_to_xywhr, trimmed, xywhr_to_corners
from backends.losses.oriented import OrientedLoss, probiou
from backends.registry import architecture_of, blank_card, build_network, changed
from backends.yolo.assignment import pair_by_shape

TURNS = torch.linspace(-4, 4, 161)


def boxes(width, height, turns):
    return torch.tensor([[50.0, 40, width, height, turn] for turn in turns])


def encode(xywhr):
    return xywhr_to_code(xywhr, torch)


def overlap(a, b):
    return corners_iou(xywhr_to_corners(np.array(a)), xywhr_to_corners(np.array(b)))


def yolo(oriented, classes=2):
    architecture = changed(architecture_of("yolov5n-p2"), {"oriented": oriented})
    return build_network(architecture, classes).eval()


@pytest.mark.parametrize("sides", [(30, 10), (10, 30), (20, 20), (600, 16)])
def test_a_box_comes_back_from_its_code_and_from_its_corners_at_any_turn(sides):
    xywhr = boxes(*sides, TURNS)
    assert overlap(code_to_xywhr(encode(xywhr).numpy()), xywhr.tolist()).min() > 0.999
    assert overlap(corners_to_xywhr(xywhr_to_corners(xywhr.numpy())), xywhr.tolist()).min() > 0.999


@pytest.mark.parametrize("sides", [(30, 10), (20, 20)])
def test_the_loss_of_a_small_error_is_the_same_at_every_turn(sides):
    loss = OrientedLoss()(encode(boxes(*sides, TURNS + 0.1)), encode(boxes(*sides, TURNS)))
    assert loss.min() > 0.01 and loss.max() - loss.min() < 1e-3
    swapped = encode(boxes(*sides[::-1], TURNS + math.pi / 2))
    assert OrientedLoss()(swapped, encode(boxes(*sides, TURNS))).max() < 0.005


def test_the_angle_term_turns_a_square_that_probiou_takes_for_right():
    target = encode(boxes(20, 20, [math.pi / 4]))
    code = encode(boxes(20, 20, [0])).requires_grad_()
    assert probiou(code, target) > 0.99
    OrientedLoss()(code, target).backward()
    assert code.grad.isfinite().all() and code.grad[0, 5] > 0.1


def test_probiou_is_that_of_the_boxes_covariances():
    pair = np.array([[50, 40, 30, 10, 0.3], [53, 38, 24, 14, 0.9]])
    a, b = (np.cov(corners.T, bias=True) / 3 for corners in xywhr_to_corners(pair))
    offset = pair[0, :2] - pair[1, :2]
    mean = (a + b) / 2
    spread = np.linalg.det(mean) / np.sqrt(np.linalg.det(a) * np.linalg.det(b))
    distance = offset @ np.linalg.solve(mean, offset) / 8 + np.log(spread) / 2
    codes = encode(torch.tensor(pair))
    expected = 1 - np.sqrt(1 - np.exp(-distance))
    assert probiou(codes[:1], codes[1:]).item() == pytest.approx(expected, abs=1e-4)


def test_a_box_is_trimmed_along_its_own_sides():
    cut = [[100, 50, 40, 10, 0], [50, 101, 40, 10, 0], [100, 50, 40, 10, math.pi / 4]]
    shift = 10 / math.sqrt(2)
    expected = [[90, 50, 20, 10], [50, 98, 40, 4], [100 - shift, 50 - shift, 20, 10]]
    assert np.allclose(trimmed(np.array(cut), np.array([0, 0, 100, 100]))[:, :4], expected)


def test_an_oriented_head_starts_with_its_upright_parents_boxes_and_gives_them_back():
    upright, oriented, back = yolo(False), yolo(True), yolo(False)
    oriented.inherit(upright, {0: 0, 1: 1})
    back.inherit(oriented, {0: 0, 1: 1})
    images = torch.rand(1, 3, 64, 64)
    with torch.no_grad():
        before, turned, after = (each.decode(each(images)) for each in (upright, oriented, back))
    xywhr = decoded(turned.boxes.numpy())
    assert np.allclose(cxcywh_to_xyxy(xywhr), before.boxes, atol=1e-2)
    assert not xywhr[..., 4].any() and torch.equal(turned.scores, before.scores)
    assert torch.equal(after.boxes, before.boxes)


def test_a_pier_and_a_speck_are_assigned_whatever_their_turn():
    network = yolo(True)
    xywhr = torch.cat([boxes(600, 8, [0, 0.8, 1.6]), boxes(1, 1, [0.3]), boxes(900, 900, [0.3])])
    with torch.no_grad():
        levels, turns = network(torch.rand(1, 3, 64, 64))
    target = Target(torch.zeros(5, 4), torch.zeros(5, dtype=torch.long), xywhr)
    counts = pair_by_shape(levels, [target], network.head.anchors, turns=turns).owner.bincount()
    assert len(counts) == 5 and counts.min() > 0 and counts[0] == counts[1] == counts[2]


def test_a_box_that_straddles_two_moored_boats_is_suppressed():
    card = blank_card("a", changed(architecture_of("bpim-n"), {"oriented": True}), ["ship"], 256)
    across = np.array([-math.sin(0.8), math.cos(0.8)])
    moored = np.array([[*(50 + offset * across), 40, 10, 0.8] for offset in (0, 10, 5)])
    found = select(moored, np.array([[0.9], [0.8], [0.5]]), 0.25, card)
    assert found.confidence.tolist() == pytest.approx([0.9, 0.8])
