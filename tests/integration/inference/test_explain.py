"""Grad-CAM++ on the bundled models."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from backends.common.checkpoint import save_checkpoint
from backends.common.detections import above
from backends.registry import build_network
from studio.explain.heatmaps import explain_image, explain_object, fusion_weights
from studio.inference.predict import predict_file
from studio.media.images import read_image
from studio.workspace.models import find_model
from tests.helpers import STREET, nadir

SIZE = (512, 384)


@pytest.fixture(params=["yolov5n-p2", "bpim-n", "rtdetr-n", "cbw-detr-n"])
def model(request):
    return find_model(request.param)


@pytest.fixture
def tile(tmp_path):
    """A piece of the sample that fits in one tile, with many cars of one size."""
    Image.fromarray(read_image(STREET)[200:584, :512]).save(tmp_path / "tile.png")
    return tmp_path / "tile.png"


def cars(model, path):
    found = above(predict_file(model, path), model.card.threshold)
    return found.xyxy[found.class_id == model.card.classes.index("car")].round().astype(int)


def share_in(heat, box, margin=0):
    left, top, right, bottom = np.add(box, [-margin, -margin, margin, margin]).clip(0)
    return heat[top:bottom, left:right].sum() / heat.sum()


def test_an_objects_map_is_on_that_object_and_not_on_a_second_car(model, tile):
    first, *others = cars(model, tile)
    second = next(box for box in others if np.abs(box - first)[:2].max() > 120)
    for own, other in ((first, second), (second, first)):
        heat = explain_object(model, tile, own.tolist(), ["car"]).at_image_size(SIZE)
        assert share_in(heat, own, margin=16) > 0.6 and share_in(heat, other) < 0.02


def test_a_class_map_is_on_that_class(model, tile):
    heat, on_cars = (
        explain_image(model, tile, ["car"]).at_image_size(SIZE),
        np.zeros(SIZE[::-1], dtype=bool),
    )
    for left, top, right, bottom in cars(model, tile):
        on_cars[top:bottom, left:right] = True
    assert heat[on_cars].mean() > 2 * heat[~on_cars].mean()


def test_the_maps_change_when_the_weights_are_randomised(model, tile, tmp_path):
    network = build_network(model.card.architecture, len(model.card.classes))
    save_checkpoint(network, replace(model.card, threshold=0.001), tmp_path / "random.safetensors")
    box = cars(model, tile)[0].tolist()
    for explain in (lambda m: explain_image(m, tile), lambda m: explain_object(m, tile, box)):
        trained, random = (
            explain(m).heat for m in (model, find_model(str(tmp_path / "random.safetensors")))
        )
        assert np.abs(trained / trained.sum() - random / max(random.sum(), 1e-9)).sum() > 0.4


def test_a_place_where_nothing_was_reported_can_be_explained(model, tile):
    heatmap = explain_object(model, tile, [60, 330, 70, 345], ["pedestrian"])
    assert (
        "pedestrian" in heatmap.caption
        and "under its threshold" in heatmap.caption
        and heatmap.heat.max() > 0.99
    )


def test_awfs_weights_sum_to_one_over_the_image(tile):
    _, maps = fusion_weights(find_model("bpim-n"), tile)
    assert sum(each.heat for name, each in maps.items() if name.endswith("in P3")) == pytest.approx(
        np.ones(SIZE[::-1]), abs=1e-4
    )
    assert fusion_weights(find_model("yolov5n-p2"), tile) == ({}, {})


def test_the_command_writes_an_overlay_or_the_raw_map(tile, tmp_path):
    for name in ("map.npy", "map.png"):
        nadir("explain", tile, "--model", "yolov5n-p2", "--out", tmp_path / name, "--scale", 1.5)
    heat = np.load(tmp_path / "map.npy")
    assert heat.shape == SIZE[::-1] and heat.min() >= 0 and heat.max() == pytest.approx(1)
    assert not np.array_equal(read_image(tmp_path / "map.png"), read_image(tile))
