"""An ONNX file gives the boxes, feature maps and gradients of the network it was exported from."""

import json

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from backends.common.checkpoint import load_checkpoint
from backends.common.detections import CORNERS
from backends.common.errors import NadirError
from backends.common.tiles import padded
from backends.common.xywhr import xywhr_to_corners
from backends.detector import GREY, Explainable
from backends.runtimes.autograd import operators
from backends.runtimes.autograd.convert import open_graph
from backends.runtimes.eager import as_input
from backends.runtimes.export import export_onnx
from backends.runtimes.loading import load_detector
from backends.runtimes.onnx_header import LUMA
from studio.media.images import read_image
from studio.workspace.home import WEIGHTS
from studio.workspace.models import find_model
from tests.helpers import STREET
from tests.integration.models import onnx_graphs as graphs
from tests.integration.models.onnx_graphs import SIZE, TinyYolo, export

TILE = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)


def filled(tile):
    """The input that a square tile becomes in the tiny network's oblong frame."""
    frame = np.full((1, *SIZE, 3), GREY, np.uint8)
    frame[0, :64, :64] = tile
    return torch.tensor(frame).permute(0, 3, 1, 2) / 255


def opened(path, runtime):
    return load_detector("onnx", str(path), runtime, path.parent / "cache")


def hooked(network, depth, images):
    """Run a network, and return its raw outputs with the maps of one depth."""
    maps = []
    for layer in network.heatmap_layers(depth):
        layer.register_forward_hook(lambda _layer, _inputs, output: maps.append(output))
    return network(images), maps


@pytest.mark.parametrize("layout", list(graphs.ENDINGS))
def test_each_layout_has_the_boxes_and_gradients_of_its_source(layout, tmp_path):
    source = TinyYolo()
    path = export(source, layout, tmp_path / "best.onnx")
    images = filled(TILE).requires_grad_()
    shares, logits = source(graphs.as_its_exporter_feeds(images, layout))
    row, column = divmod(int(logits.argmax()), 3)
    for runtime in ("onnx", "torch"):
        [found] = opened(path, runtime).detect([TILE], 0.3)
        assert found.xyxy[0] == pytest.approx(graphs.corners(shares)[0, row].tolist(), abs=1e-3)
        assert found.confidence[0] == pytest.approx(logits.max().sigmoid().item(), abs=1e-5)
        assert found.class_id[0] == column

    detector = opened(path, "torch")
    assert isinstance(detector, Explainable)
    ours = detector.network.logits(detector.network(images))
    # No selecting layout keeps the faintest candidate, so only a cut graph still has it.
    assert ours.shape == logits.shape
    gradients = [torch.autograd.grad(each.min(), images)[0] for each in (ours, logits)]
    assert torch.allclose(*gradients, atol=1e-5) and gradients[1].abs().max() > 1e-3


@pytest.mark.parametrize("layout", list(graphs.ORIENTED_ENDINGS))
def test_an_obb_export_gives_corners_with_and_without_gradients(layout, tmp_path):
    source = TinyYolo()
    path = export(source, layout, tmp_path / "best.onnx")
    shares, logits = source(filled(TILE))
    xywhr = torch.cat([graphs.in_pixels(shares), graphs.angle_of(shares)], 2).detach().numpy()
    expected = xywhr_to_corners(xywhr[0, int(logits.argmax()) // 3])
    for runtime in ("onnx", "torch"):
        [found] = opened(path, runtime).detect([TILE], 0.3)
        assert found.data[CORNERS][0] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("depth", ["backbone", "neck", "head"])
def test_the_maps_of_each_depth_are_found_from_the_wiring(depth, tmp_path):
    source = TinyYolo()
    network, _ = open_graph(export(source, "end-to-end", tmp_path / "best.onnx"))
    _, maps = hooked(network, depth, filled(TILE))
    for ours, theirs in zip(maps, source.maps(filled(TILE))[depth], strict=True):
        assert torch.allclose(ours, theirs, atol=1e-4)


class Blended(TinyYolo):
    """Each level is mixed with the other just before the head, as by BPIM's AWF."""

    def __init__(self):
        super().__init__()
        self.mix = nn.ModuleList(nn.Conv2d(8, 8, 1) for _ in range(2))

    def maps(self, images):
        maps = super().maps(images)
        fine, coarse = maps["head"]
        blends = (fine + F.interpolate(coarse, scale_factor=2), coarse + F.max_pool2d(fine, 2))
        return maps | {"head": [mix(x) for mix, x in zip(self.mix, blends, strict=True)]}


def test_a_blend_of_levels_beside_the_head_is_not_taken_for_the_neck(tmp_path):
    source = Blended()
    network, _ = open_graph(export(source, "yolov8", tmp_path / "best.onnx"))
    _, maps = hooked(network, "neck", filled(TILE))
    for ours, theirs in zip(maps, source.maps(filled(TILE))["neck"], strict=True):
        assert ours.shape == theirs.shape and torch.allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize("bias", [-120, 40])
def test_the_gradient_does_not_fade_where_the_score_rounds_to_nought_or_one(bias, tmp_path):
    source = TinyYolo()
    nn.init.constant_(source.classify[0][1].bias, bias)
    network, _ = open_graph(export(source, "yolov8", tmp_path / "best.onnx"))
    images = filled(TILE).requires_grad_()
    both = (network.logits(network(images)), source(images)[1])
    gradients = [torch.autograd.grad(logits[0, 30, 1], images)[0] for logits in both]
    assert torch.allclose(*gradients, rtol=0.02, atol=1e-5) and gradients[1].abs().max() > 1e-3


def test_four_classes_are_not_taken_for_a_box(tmp_path):
    source = TinyYolo(classes=4)
    path = export(source, "rtdetr-best", tmp_path / "best.onnx", classes=list("abcd"))
    network, _ = open_graph(path)
    scores = network.decode(network(filled(TILE))).scores
    assert torch.allclose(scores, source(filled(TILE))[1].sigmoid(), atol=1e-5)


@pytest.mark.parametrize(("channels", "batch"), [(1, 1), (3, 2)])
def test_one_channel_and_fixed_batch_exports(channels, batch, tmp_path):
    source = TinyYolo(channels)
    path = export(source, "yolov8", tmp_path / "best.onnx", channels=channels, batch=batch)
    grey = torch.einsum("bchw,c->bhw", filled(TILE), torch.tensor(LUMA))[:, None]
    expected = source(grey if channels == 1 else filled(TILE))[1].max().sigmoid().item()
    for runtime in ("auto", "torch"):
        [found] = opened(path, runtime).detect([TILE], 0.3)
        assert found.confidence[0] == pytest.approx(expected, abs=1e-5)
    _, maps = hooked(open_graph(path)[0], "head", filled(TILE))
    assert [tuple(each.shape) for each in maps] == [(1, 8, 8, 12), (1, 8, 4, 6)]
    with pytest.raises(NadirError, match=r"--runtime onnx|pip install openvino"):
        opened(path, "openvino")


def test_a_graph_that_cannot_run_so_names_the_operator_and_still_detects(tmp_path):
    source = TinyYolo()
    source.residual.append(nn.SELU())
    path = export(source, "yolov8", tmp_path / "best.onnx")
    with pytest.raises(NadirError, match=r"best\.onnx cannot run with gradients: .* Selu"):
        opened(path, "torch")
    assert len(opened(path, "auto").detect([TILE], 0.3)[0])


@pytest.mark.parametrize("layout", ["yolov8", "nms"])
def test_an_operator_that_computes_something_else_is_caught(layout, tmp_path, monkeypatch):
    path = export(TinyYolo(), layout, tmp_path / "best.onnx")
    resize = operators.OPERATORS["Resize"]
    monkeypatch.setitem(operators.OPERATORS, "Resize", lambda *a, **_: resize(*a, mode="linear"))
    with pytest.raises(NadirError, match="differ from those in ONNX Runtime"):
        open_graph(path)


def test_rf_detrs_metadata_gives_its_classes_and_levels(tmp_path):
    source = TinyYolo()
    path = export(source, "rf-detr", tmp_path / "best.onnx")
    path.with_suffix(".json").unlink()
    names = {1: "person", 2: "bicycle", 3: "car"}
    stored = {"task": "detect", "means": [0.5] * 3, "stds": [0.5] * 3, "class_id_to_name": names}
    graphs.with_metadata(path, rfdetr_inference=json.dumps(stored))
    assert find_model(str(path)).card.classes == ["person", "bicycle"]
    expected = source(2 * filled(TILE) - 1)[1][0, :, 1:].sigmoid()
    [found] = opened(path, "auto").detect([TILE], 0.3)
    assert found.confidence[0] == pytest.approx(expected.max().item(), abs=1e-5)
    assert found.class_id[0] == expected.argmax() % 2


@pytest.mark.parametrize("layout", ["rf-detr", "d-fine"])
def test_too_few_class_names_are_refused(layout, tmp_path):
    path = export(TinyYolo(), layout, tmp_path / "best.onnx", classes=["car"])
    with pytest.raises(NadirError, match=r"name (all|every)"):
        opened(path, "auto").detect([TILE], 0.3)


@pytest.mark.parametrize("name", ["yolov5n-p2", "cbw-detr-n"])
def test_nadirs_own_exports_have_the_gradients_of_their_checkpoints(name, tmp_path):
    source, card = load_checkpoint(WEIGHTS / f"{name}.safetensors")
    export_onnx(source, card, tmp_path / "own.onnx")
    network, _ = open_graph(tmp_path / "own.onnx")
    images = as_input(padded([read_image(STREET)[200:392, 300:556]], card), source)
    images.requires_grad_()
    gradients = []
    for each in (source.eval(), network):
        # On one image alone, PyTorch's batch norm can give a wrong gradient.
        raw = each(torch.cat([images, images]))
        best = each.decode(raw).scores[0].argmax()
        gradients.append(torch.autograd.grad(each.logits(raw).flatten()[best], images)[0])
    assert torch.cosine_similarity(*(each.flatten() for each in gradients), dim=0) > 0.99
    for depth in ("backbone", "neck", "head"):
        strides = [images.shape[3] // m.shape[3] for m in hooked(network, depth, images)[1]]
        assert sorted(strides)[-3:] == [8, 16, 32]


def test_a_level_counts_though_it_also_feeds_the_next_and_has_no_convolution_of_its_own(tmp_path):
    """D-FINE's decoder reads the neck's maps as they are."""
    source = TinyYolo(classes=8)
    source.classify = nn.ModuleList([nn.Identity(), nn.Identity()])
    source.locate = nn.ModuleList([FirstFour(), FirstFour()])
    network, _ = open_graph(export(source, "d-fine", tmp_path / "m.onnx", classes=list("abcdefgh")))
    assert [each.shape[3] for each in hooked(network, "head", filled(TILE))[1]] == [12, 6]


class FirstFour(nn.Module):
    def forward(self, features):
        return features[:, :4]
