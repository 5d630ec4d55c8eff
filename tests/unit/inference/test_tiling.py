"""Tiles and their seams, with a detector that finds coloured patches exactly."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torchvision.ops import batched_nms

from backends.card import Card
from backends.common.nms import nms
from studio.inference.grid import OVERLAP, tile_grid
from studio.inference.tiling import detect_picture
from studio.media.picture import Photo
from tests.helpers import BlobDetector, painted


def boxes_in(size, red, blue=(), detector=None, **settings):
    found = detect_picture(
        detector or BlobDetector(tile=256, **settings), Photo(painted(size, red, blue))
    )
    return np.array(sorted(found.xyxy.tolist()))


SIZES = st.tuples(st.integers(1, 1500), st.integers(1, 1500))


@settings(max_examples=60)
@given(SIZES, st.floats(0.3, 2.7), st.sampled_from([256, 640]), st.booleans())
def test_tiles_cover_every_pixel_overlap_and_fit_the_model(size, scale, tile, shrinks):
    card = Card("", [], tile=tile, scale=scale, shrinks_tiles=shrinks)
    seen = np.zeros(size[::-1], dtype=bool)
    windows = [tile.window for tile in tile_grid(size, card)]
    for window in windows:
        assert (
            0 <= window.left < window.right <= size[0]
            and 0 <= window.top < window.bottom <= size[1]
        )
        assert (window.width, window.height) == windows[0][4:] and max(window[4:]) <= card.tile
        seen[window.top : window.bottom, window.left : window.right] = True
    assert seen.all()
    lefts = sorted({window.left for window in windows})
    assert all((windows[0].right - step) * scale >= OVERLAP - 3 for step in np.diff(lefts))


@settings(max_examples=30)
@given(st.data(), st.integers(260, 700), st.integers(60, 500))
def test_any_object_in_any_image_comes_out_once(data, width, height):
    left = data.draw(st.integers(0, width - 8))
    top = data.draw(st.integers(0, height - 8))
    right = data.draw(st.integers(left + 8, width))
    bottom = data.draw(st.integers(top + 8, height))
    box = [left, top, right, bottom]
    assert boxes_in((width, height), [box]) == pytest.approx(np.array([box]), abs=3)


@pytest.mark.parametrize("side", [4, 10, 44, 47, 70, 150])
def test_an_object_comes_out_once_and_whole_wherever_it_lies(side):
    for start in range(150, 290, 3):
        box = [start, start - 7, start + side, start - 7 + side]
        assert boxes_in((460, 460), [box]) == pytest.approx(np.array([box]), abs=2 * (side > 40)), (
            start
        )


@pytest.mark.parametrize("size", [(100, 60), (256, 256), (257, 256), (256, 257), (9, 900)])
def test_objects_in_the_corners_of_an_image_near_the_tile_size(size):
    corners = [[0, 0, 6, 6], [size[0] - 6, size[1] - 6, *size]]
    assert boxes_in(size, corners).tolist() == corners


class OneClass(BlobDetector):
    def find(self, pixels):
        found = super().find(pixels)
        found.class_id[:] = 0
        return found


@pytest.mark.parametrize("kind", [BlobDetector, OneClass])
def test_an_object_longer_than_a_tile_with_a_small_one_on_top(kind):
    large, small = [40, 100, 860, 330], [400, 200, 410, 210]
    found = boxes_in((900, 500), [large], [small], kind(tile=256))
    assert found == pytest.approx(np.array([large, small]), abs=4)


class OnlyOneWay(BlobDetector):
    """Sees only in tiles, or only in the whole-image pass, which comes as a batch of one."""

    def __init__(self, in_tiles):
        super().__init__(tile=256)
        self.in_tiles = in_tiles

    def detect(self, tiles, confidence):
        return super().detect(
            [tile * ((len(tiles) > 1) == self.in_tiles) for tile in tiles], confidence
        )


@pytest.mark.parametrize("in_tiles", [True, False], ids=["stitching", "whole-image pass"])
def test_either_way_alone_finds_objects_larger_than_a_tile(in_tiles):
    large = [[40, 100, 860, 290], [45, 310, 700, 330]]
    assert boxes_in((900, 500), large, detector=OnlyOneWay(in_tiles)) == pytest.approx(
        np.array(large), abs=4
    )


class SeesParts(BlobDetector):
    """Takes blue patches for red objects, and is less sure of them."""

    def find(self, pixels):
        found = super().find(pixels)
        found.confidence[found.class_id == 1] = 0.5
        found.class_id[:] = 0
        return found


def test_a_long_objects_parts_give_way_to_it_but_a_short_ones_neighbours_do_not():
    long = [30, 30, 330, 150]
    bonnet = [40, 60, 100, 120]
    short = [400, 300, 470, 370]
    behind = [410, 310, 430, 330]
    found = boxes_in((520, 400), [long, short], [bonnet, behind], SeesParts(tile=256))
    assert found == pytest.approx(np.array([long, short, behind]), abs=3)


@pytest.mark.parametrize("scale", [0.5, 2, None])
def test_boxes_are_in_the_images_pixels_at_any_scale(scale):
    boxes = [[20, 20, 40, 44], [300, 250, 330, 270], [480, 380, 500, 400]]
    assert boxes_in((512, 400), boxes, scale=scale) == pytest.approx(np.array(boxes), abs=0.6)


@pytest.mark.parametrize("iou", [0.3, 0.5, 0.7])
def test_suppression_equals_torchvisions(iou):
    random = np.random.default_rng(0)
    corners, scores, classes = (
        random.uniform(0, 200, (3000, 2)),
        random.random(3000),
        random.integers(3, size=3000),
    )
    xyxy = np.hstack([corners, corners + random.uniform(2, 80, (3000, 2))])
    assert (
        nms(xyxy, scores, classes, iou).tolist()
        == batched_nms(*map(torch.tensor, (xyxy, scores, classes)), iou).tolist()
    )
