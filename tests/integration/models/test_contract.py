"""What holds for every architecture."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch

from backends.common.checkpoint import load_checkpoint, save_checkpoint
from backends.common.network import Target
from backends.registry import ARCHITECTURES, architecture_of, blank_card, build_network
from backends.runtimes.eager import EagerDetector
from backends.runtimes.export import export_onnx
from studio.explain.gradcam import tile_pass
from studio.explain.settings import DEPTHS

CLASSES = ["a", "b", "c"]
TARGETS = [
    Target(
        torch.tensor([[10.0, 12, 30, 40], [60, 60, 120, 110]]),
        torch.tensor([0, 2]),
        torch.tensor([[20.0, 26, 16, 24, 0.2], [90, 85, 60, 50, 0]]),
    ),
    Target(torch.zeros(0, 4), torch.zeros(0, dtype=torch.long), torch.zeros(0, 5)),
]
# The paper-size networks run the same code as the small ones, and take minutes.
PAPER_SIZE = {"yolov5l-p2", "bpim-l", "rtdetr-r18", "cbw-detr-r18"}
NAMES = [
    pytest.param(name, marks=[pytest.mark.slow] if name in PAPER_SIZE else [])
    for name in ARCHITECTURES
]


@pytest.fixture(scope="module", params=NAMES)
def model(request):
    torch.manual_seed(0)
    name = request.param
    architecture = architecture_of(name)
    network = build_network(architecture, len(CLASSES))
    # Fresh statistics would flatten every map, and hide any difference.
    for norm in (
        module for module in network.modules() if isinstance(module, torch.nn.BatchNorm2d)
    ):
        norm.momentum = 1.0
        # A deep random network multiplies every rounding error, unless it is nearly linear.
        torch.nn.init.constant_(norm.weight, 0.4)
        torch.nn.init.constant_(norm.bias, 0.7)
    with torch.no_grad():
        network(torch.rand(2, 3, 128, 128))
    return network.eval(), replace(blank_card(request.param, architecture, CLASSES, 160), tile=160)


@pytest.mark.parametrize("size", [(131, 77), (33, 160), (1, 1)])
def test_it_detects_at_odd_sizes(model, size):
    [found] = EagerDetector(*model).detect([np.zeros((*size, 3), dtype=np.uint8)], 0.0)
    assert len(found) and np.isfinite(found.xyxy).all() and set(found.class_id) <= {0, 1, 2}


def test_it_comes_back_from_its_checkpoint(model, tmp_path):
    network, card = model
    save_checkpoint(network, card, tmp_path / "m.safetensors")
    loaded, loaded_card = load_checkpoint(tmp_path / "m.safetensors")
    assert loaded_card == card
    for (name, before), after in zip(
        network.state_dict().items(), loaded.state_dict().values(), strict=True
    ):
        assert torch.allclose(before, after, rtol=1e-3, atol=1e-7), name


def test_a_training_step_reaches_every_weight_and_an_empty_batch_is_no_error(model):
    network = copy.deepcopy(model[0]).train().requires_grad_()
    with torch.no_grad():
        assert sum(network.losses(torch.rand(2, 3, 64, 64), TARGETS[1:] * 2).values()).isfinite()
    loss = sum(network.losses(torch.rand(2, 3, 128, 128), TARGETS).values())
    loss.backward()
    assert loss > 0
    assert not [
        name
        for name, w in network.named_parameters()
        if w.grad is None or not w.grad.isfinite().all()
    ]


def test_it_can_be_explained(model):
    detector = EagerDetector(*model)
    tile = np.random.default_rng(0).integers(256, size=(96, 128, 3), dtype=np.uint8)
    for depth in DEPTHS:
        with tile_pass(detector, tile, depth) as seen:
            match = seen.candidates.best_for(np.array([40.0, 40, 60, 60]), [1])
            heat = seen.heat([match], "per-pixel")
        assert heat.shape == (96, 128) and heat.min() >= 0 and heat.max() > heat.mean() > 0


def test_it_takes_other_classes_and_keeps_those_it_shares(model):
    parent, card = model
    child = build_network(card.architecture, 2).eval()
    child.inherit(parent, {1: 2})
    for (name, rows), parent_rows in zip(
        child.class_rows().items(), parent.class_rows().values(), strict=True
    ):
        assert torch.equal(
            child.state_dict()[name][rows[1]], parent.state_dict()[name][parent_rows[2]]
        )
    assert all(map(torch.equal, child.backbone.parameters(), parent.backbone.parameters()))


def test_its_onnx_export_equals_pytorch(model, tmp_path):
    assert export_onnx(*model, tmp_path / "m.onnx") < 1e-3


@pytest.mark.parametrize("name", sorted(PAPER_SIZE))
def test_a_paper_size_network_runs(name):
    network = build_network(architecture_of(name), len(CLASSES)).eval()
    with torch.no_grad():
        xyxy, scores = network.decode(network(torch.rand(1, 3, 64, 64)))
    assert scores.shape == (*xyxy.shape[:2], len(CLASSES)) and xyxy.isfinite().all()
