"""What a network is shown, and how its weights move."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from backends.registry import architecture_of, build_network
from studio.datasets.dataset import Sample
from studio.datasets.labels import Label, Labels, Role
from studio.training.crops import Crops
from studio.training.image_cache import ImageCache
from studio.training.letterbox import Letterbox
from studio.training.module import Batches, DetectionModule
from studio.training.muon import hidden_weights, orthogonalise
from studio.training.optimisers import build_optimiser, set_rates
from studio.training.recipe import Recipe
from tests.helpers import BlobDetector, painted

RED, BLUE = [[100, 80, 160, 120], [400, 300, 440, 360]], [[620, 60, 680, 120]]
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
        (Letterbox, {}),
        (Letterbox, {"mosaic": 1, "translate": 0.1}),
        (Letterbox, {"source_tile": 300, "source_overlap": 60}),
    ],
)
def test_boxes_follow_their_objects_and_ignored_regions_are_painted_out(images, source, settings):
    inputs, random, checked = (
        source(images, replace(UNTINTED, **settings)),
        np.random.default_rng(0),
        0,
    )
    for _ in range(40):
        example = inputs.draw(random, 0)
        [seen] = BlobDetector().detect([example.pixels], 0)
        assert example.pixels.shape == (256, 256, 3) and 1 not in seen.class_id
        for box in example.xyxy:
            assert np.abs(seen.xyxy - box).max(1).min() <= 1.5
            checked += 1
    assert checked > 25


def test_empty_tiles_are_dropped_and_mosaics_end_when_the_recipe_says(images):
    assert len(Letterbox(images, replace(UNTINTED, source_tile=250, source_overlap=0))) == 2
    inputs, random = (
        Letterbox(
            images, replace(UNTINTED, mosaic=1, mosaic_share=0.8, min_zoom=0.5, max_zoom=0.5)
        ),
        np.random.default_rng(0),
    )
    assert len(inputs.draw(random, 0.5).xyxy) > 2 == len(inputs.draw(random, 0.9).xyxy)


@pytest.mark.parametrize("gain", [0, 2])
def test_a_detrs_dense_head_teaches_its_backbone_and_is_not_saved(images, gain):
    recipe, network = (
        Recipe(size=128, dense_gain=gain),
        build_network(architecture_of("rtdetr-n"), 1),
    )
    saved = set(network.state_dict())
    module = DetectionModule(network, Batches(Crops(images, recipe), recipe, 0), recipe.rate)
    pixels, targets = module.batches.batch(0)
    terms = network.losses(pixels.permute(0, 3, 1, 2) / 255, targets)
    assert set(module.average.state_dict()) == saved and ("dense" in terms) == bool(gain)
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
