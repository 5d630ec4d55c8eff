"""What a network is shown, and how its weights move."""

import os
import pickle
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from backends.common.box_ops import corners_to_xyxy
from backends.common.xywhr import xywhr_to_corners
from backends.registry import architecture_of, build_network
from studio.datasets.dataset import Sample
from studio.datasets.labels import Label, Labels, Role
from studio.training.augment import Example, warp
from studio.training.batches import Batches
from studio.training.crops import Crops
from studio.training.ema import build_ema
from studio.training.hardware import Hardware
from studio.training.image_cache import ImageCache
from studio.training.letterbox import Letterbox
from studio.training.module import DetectionModule
from studio.training.muon import hidden_weights, orthogonalise
from studio.training.optimisers import build_optimiser, set_rates
from studio.training.recipe import Recipe
from tests.helpers import BlobDetector, painted

RED = [[100, 80, 160, 120], [400, 300, 440, 360]]
BLUE = [[620, 60, 680, 120]]
UNTINTED = Recipe(saturation=0, brightness=0)


@pytest.fixture
def images(tmp_path):
    """The blue patch is unlabelled, inside an ignored region."""
    Image.fromarray(painted((700, 500), RED, BLUE)).save(tmp_path / "a.png")
    labels = Labels.of(
        [*(Label(box, 0) for box in RED), Label([380, 0, 700, 400], role=Role.REGION)]
    )
    return ImageCache([Sample("a.png", tmp_path / "a.png", labels)])


@pytest.mark.parametrize(
    ("source", "settings"),
    [
        (Crops, {}),
        (Crops, {"quarter_turns": 1}),
        (Letterbox, {}),
        (Letterbox, {"mosaic": 1, "translate": 0.1}),
        (Letterbox, {"source_tile": 300, "source_overlap": 60}),
    ],
)
def test_boxes_follow_their_objects_and_ignored_regions_are_painted_out(images, source, settings):
    inputs = source(images, replace(UNTINTED, **settings))
    random = np.random.default_rng(0)
    checked = 0
    for _ in range(40):
        example = inputs.draw(random, 0)
        [seen] = BlobDetector().detect([example.pixels], 0)
        assert example.pixels.shape == (256, 256, 3) and 1 not in seen.class_id
        for box in example.xyxy:
            assert np.abs(seen.xyxy - box).max(1).min() <= 1.5
            checked += 1
    assert checked > 25


@pytest.mark.parametrize(
    ("source", "settings"),
    [
        (Crops, {"free_turns": 1}),
        (Letterbox, {"mosaic": 1, "degrees": 30}),
        (Letterbox, {"mosaic": 1, "degrees": 30, "source_tile": 165, "source_overlap": 30}),
    ],
)
def test_oriented_targets_lie_on_their_turned_objects(tmp_path, source, settings):
    corners = xywhr_to_corners(np.array([150, 130, 90, 30, 0.5])).round()
    pixels = cv2.fillPoly(
        np.zeros((300, 300, 3), np.uint8), [corners.astype(np.int32)], (255, 0, 0)
    )
    Image.fromarray(pixels).save(tmp_path / "a.png")
    labels = Labels.of([Label(corners_to_xyxy(corners), 0, corners=corners.ravel())])
    recipe = replace(UNTINTED, batch=24, **settings)
    inputs = source(ImageCache([Sample("a.png", tmp_path / "a.png", labels)]), recipe)
    turns = []
    for crop, target in zip(*Batches(inputs, recipe, 0).batch(0), strict=True):
        for outline in xywhr_to_corners(target.xywhr.numpy()):
            inside = cv2.fillPoly(np.zeros((256, 256)), [outline.round().astype(np.int32)], 1) > 0
            assert (crop.numpy()[inside, 0] > 200).mean() > 0.8
        turns += target.xywhr[:, 4].tolist()
    assert len({round(4 * (turn % (np.pi / 2))) for turn in turns}) >= 4


def test_an_object_longer_than_a_crop_is_shrunk_into_it(tmp_path):
    pier = [50, 300, 750, 340]
    Image.fromarray(painted((800, 600), [pier], [])).save(tmp_path / "a.png")
    sample = Sample("a.png", tmp_path / "a.png", Labels.of([Label(pier, 0)]))
    crops = Crops(ImageCache([sample]), UNTINTED)
    random = np.random.default_rng(0)
    drawn = np.concatenate([crops.draw(random, 0).xyxy for _ in range(20)])
    assert np.count_nonzero((drawn[:, 0] > 0) & (drawn[:, 2] < 256)) >= 10


def test_an_upright_label_of_a_round_object_does_not_grow_when_turned():
    example = Example(np.zeros((64, 64, 3), np.uint8), np.array([[20.0, 20, 44, 44]]), np.zeros(1))
    turned = warp(example, cv2.getRotationMatrix2D((32, 32), 45, 1), 64, tight=True)
    assert np.allclose(turned.xyxy, example.xyxy)


def test_empty_tiles_are_dropped_and_mosaics_end_when_the_recipe_says(images):
    assert len(Letterbox(images, replace(UNTINTED, source_tile=250, source_overlap=0))) == 2
    inputs = Letterbox(
        images, replace(UNTINTED, mosaic=1, mosaic_share=0.8, min_zoom=0.5, max_zoom=0.5)
    )
    random = np.random.default_rng(0)
    assert len(inputs.draw(random, 0.5).xyxy) > 2 == len(inputs.draw(random, 0.9).xyxy)


@pytest.mark.parametrize("gain", [0, 2])
def test_a_detrs_dense_head_teaches_its_backbone_and_is_not_saved(images, gain):
    recipe = Recipe(size=128, dense_gain=gain)
    network = build_network(architecture_of("rtdetr-n"), 1)
    saved = set(network.state_dict())
    module = DetectionModule(network, Batches(Crops(images, recipe), recipe, 0), recipe.rate)
    pixels, targets = module.batches.batch(0)
    terms = network.losses(pixels.permute(0, 3, 1, 2) / 255, targets)
    assert set(module.averaged_network().state_dict()) == saved and ("dense" in terms) == bool(gain)
    if gain:
        terms["dense"].backward()
        assert next(network.backbone.parameters()).grad.any()


def test_muon_orthogonalises_hidden_weights_only():
    noise = torch.randn(2, 96, 24, generator=torch.Generator().manual_seed(0))
    # Matrices that are iterated together must not share a scale.
    values = torch.linalg.svdvals(orthogonalise(noise * torch.tensor([1, 1e3])[:, None, None]))
    assert 0.6 < values.min() <= values.max() < 1.25
    network = build_network(architecture_of("bpim-n"), 1)
    hidden = hidden_weights(network)
    names = {name for name, weight in network.named_parameters() if weight in hidden}
    assert {"backbone.stem.0.weight", "neck.pig.attention.mlp.0.weight"} <= names
    assert not any("head" in name or "depthwise" in name or "bias" in name for name in names)


@pytest.mark.parametrize(
    ("step", "rates"),
    [(0, {0.0001, 0.0991}), (99, {0.01}), (399, {0.01}), (700, {0.00505}), (1000, {0.0001})],
)
def test_the_rate_warms_up_holds_and_decays(step, rates):
    recipe = Recipe(1000, optimiser="sgd")
    optimiser = build_optimiser(build_network(architecture_of("yolov5n-p2"), 1), recipe, 0.01)
    set_rates(optimiser, recipe, step)
    assert {round(group["lr"], 6) for group in optimiser.param_groups} == rates


@pytest.mark.parametrize(("spare", "held"), [(0, 1), (-1, 0)])
def test_loader_workers_share_one_cache_budget_and_use_one_core_each(
    images, monkeypatch, request, spare, held
):
    request.addfinalizer(lambda: cv2.setNumThreads(-1))
    one_image = images[0].pixels.nbytes
    cache = ImageCache(images.samples, 2 * one_image + spare)
    batches = Batches(Crops(cache, UNTINTED), UNTINTED, 0)
    second_worker = SimpleNamespace(id=1, num_workers=2)
    monkeypatch.setattr("studio.training.batches.get_worker_info", lambda: second_worker)
    cv2.setNumThreads(2)
    pixels, _ = next(iter(batches))
    assert (cache.bytes_held, cv2.getNumThreads()) == (held * one_image, 1)
    assert torch.equal(pixels, batches.batch(1)[0])
    # A worker that is spawned gets its batches by pickle.
    assert torch.equal(pixels, pickle.loads(pickle.dumps(batches)).batch(1)[0])


def test_processes_on_one_machine_divide_its_cores_between_their_workers(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    assert [Hardware(n).loader_workers("cuda") for n in (1, 4, 32)] == [12, 3, 0]
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "6")
    assert Hardware(4).loader_workers("cuda") == 5


def test_the_average_follows_a_tenth_of_the_steps_up_to_its_horizon():
    network = torch.nn.BatchNorm1d(1)
    ema = build_ema(network, horizon=2)
    expected = 0.0
    for step in range(1, 15):
        network.running_mean.fill_(step)
        ema.update_parameters(network)
        expected += (step - expected) / min(2, 1 + step / 10)
        assert ema.module.running_mean.item() == pytest.approx(expected)


@pytest.mark.parametrize(("balance", "share"), [(0, 0.1), (0.5, 0.25), (1, 0.5)])
def test_balance_sets_how_often_a_crop_is_cut_around_a_rare_class(tmp_path, balance, share):
    Image.fromarray(painted((100, 100), [], [])).save(tmp_path / "a.png")
    samples = [
        Sample("a.png", tmp_path / "a.png", Labels.of([Label([40, 40, 60, 60], class_id)] * count))
        for class_id, count in enumerate([9, 1])
    ]
    crops = Crops(ImageCache(samples), Recipe(size=128, background=0, balance=balance))
    random = np.random.default_rng(0)
    rare = [1 in crops.draw(random, 0).class_id for _ in range(400)]
    assert np.mean(rare) == pytest.approx(share, abs=0.06)


def test_min_visible_keeps_the_slivers_that_a_crop_cuts_off(images):
    def least_shown(min_visible):
        recipe = replace(UNTINTED, size=64, min_zoom=1, max_zoom=1, background=1)
        crops = Crops(images, replace(recipe, min_visible=min_visible))
        random = np.random.default_rng(0)
        boxes = np.concatenate([crops.draw(random, 0).xyxy for _ in range(600)])
        return (boxes[:, 2:] - boxes[:, :2]).prod(1).min() / (60 * 40)

    assert 0.1 < least_shown(0.1) < 0.2 < 0.4 < least_shown(0.4)
