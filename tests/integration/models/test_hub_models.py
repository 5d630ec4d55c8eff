"""Hugging Face folders run at their own size and levels, and have maps at each depth."""

import json
import os
import shutil

import numpy as np
import pytest
import torch
import transformers as hf

from backends.common.folding import folded
from backends.detr.published import import_rtdetr
from backends.runtimes.eager import as_input
from backends.runtimes.loading import load_detector
from studio.explain.sources import with_gradients
from studio.inference.predict import detector_of
from studio.workspace.models import find_model
from tests.helpers import SAMPLE, STREET, nadir

LABELS = {"id2label": dict(enumerate(["car", "van", "sheep"]))}
RESNET = {"layer_type": "basic", "out_indices": [2, 3, 4]}


def stirred(model, size):
    """Disturb the weights. Many start at zero, which would hide a wrong name or formula."""
    with torch.no_grad():
        for weight in model.parameters():
            weight += 0.02 * torch.randn_like(weight)
        for norm in model.modules():
            if isinstance(norm, torch.nn.BatchNorm2d):
                norm.momentum = 1.0
        model.train()(torch.rand(2, 3, *size))
    return model.eval()


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    torch.manual_seed(0)
    config = hf.RTDetrConfig(
        backbone_config=hf.RTDetrResNetConfig(
            depths=[2] * 4, hidden_sizes=[64, 128, 256, 512], **RESNET
        ),
        encoder_in_channels=[128, 256, 512],
        hidden_expansion=0.5,
        decoder_layers=3,
        freeze_backbone_batch_norms=False,
        **LABELS,
    )
    theirs = stirred(hf.RTDetrForObjectDetection(config), (128, 160))
    theirs.save_pretrained(folder := tmp_path_factory.mktemp("models") / "rtdetr_r18vd")
    return theirs, folder


@pytest.mark.parametrize("size", [(192, 256), (128, 448)])
def test_with_the_same_weights_our_rtdetr_equals_transformers(published, size):
    theirs, folder = published
    ours, card = import_rtdetr(folder)
    images = torch.rand(1, 3, *size, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        expected = theirs(images)
        actual = ours(images).guess
    assert card.classes == ["car", "van", "sheep"] and expected.logits.std() > 0.1
    # Queries of nearly equal score may come in either order.
    both = [torch.cat(parts, 2)[0] for parts in (actual, (expected.logits, expected.pred_boxes))]
    assert torch.cdist(*both, p=torch.inf).amin(0).max() < 1e-4


def test_a_local_rtdetr_checkpoint_detects_and_can_be_fine_tuned(published, tmp_path):
    _, folder = published
    found = nadir("detect", STREET, "--model", folder, "--scale", 0.4, "--out", tmp_path / "found")
    assert "in 1 image," in found.out
    settings = "--steps 1 --set batch=2 --set size=128 --validation 0 --no-score"
    nadir("train", SAMPLE, "--model", folder, "--out", tmp_path / "run", *settings.split())
    assert (tmp_path / "run/rtdetr_r18vd.safetensors").exists()


def test_folding_changes_no_output(published):
    network, _ = import_rtdetr(published[1])
    images = torch.rand(1, 3, 128, 128)
    with torch.no_grad():
        tokens = [each.encode(images).tokens for each in (folded(network), network)]
    assert torch.allclose(*tokens, atol=1e-3)


def assert_equals_transformers(folder, side):
    """Compare the best boxes with those of the folder's own preprocessing and postprocessing."""
    tile = np.random.default_rng(0).integers(256, size=(side, side, 3), dtype=np.uint8)
    processor = hf.AutoImageProcessor.from_pretrained(folder)
    theirs = hf.AutoModelForObjectDetection.from_pretrained(folder)
    with torch.no_grad():
        outputs = theirs(processor(tile, return_tensors="pt").pixel_values)
    [expected] = processor.post_process_object_detection(outputs, 0, [(side, side)])
    best = expected["scores"].argsort(descending=True)[:5]
    detector = load_detector("huggingface", str(folder), "auto", folder)
    [found] = detector.detect([tile], 0)
    assert detector.card.tile == side
    assert len(found) == min(1000, outputs.logits.numel())
    assert found.confidence[:5] == pytest.approx(expected["scores"][best].numpy(), abs=1e-4)
    assert found.xyxy[:5] == pytest.approx(expected["boxes"][best].numpy(), abs=0.05)
    return detector, tile


@pytest.mark.parametrize(
    ("settings", "levels", "is_imported"),
    [
        ({"num_queries": 40}, {"do_normalize": True}, True),
        ({"num_queries": 40}, {"rescale_factor": 1 / 200}, False),
        ({"num_queries": 40, "activation_function": "relu"}, {}, False),
    ],
)
def test_a_local_rtdetr_keeps_its_own_size_levels_and_queries(
    published, tmp_path, settings, levels, is_imported
):
    folder = tmp_path / "own"
    shutil.copytree(published[1], folder, copy_function=os.link)
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").unlink()
    (folder / "config.json").write_text(json.dumps(config | settings))
    hf.RTDetrImageProcessor(size={"height": 128, "width": 128}, **levels).save_pretrained(folder)
    detector, _ = assert_equals_transformers(folder, 128)
    assert bool(detector.card.architecture) == is_imported


def anchored_rtdetr():
    config = hf.RTDetrV2Config(
        backbone_config=hf.RTDetrResNetConfig(
            depths=[1] * 4, embedding_size=16, hidden_sizes=[16] * 4, **RESNET
        ),
        encoder_in_channels=[16] * 3,
        encoder_hidden_dim=32,
        decoder_in_channels=[32] * 3,
        d_model=32,
        decoder_layers=2,
        num_queries=20,
        anchor_image_size=[96, 96],
        freeze_backbone_batch_norms=False,
        **LABELS,
    )
    return hf.RTDetrV2ForObjectDetection(config), hf.RTDetrImageProcessor, 96


def rf_detr():
    backbone = hf.RfDetrDinov2Config(
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        image_size=112,
        num_windows=2,
        out_indices=[1, 2],
    )
    config = hf.RfDetrConfig(
        backbone_config=backbone, d_model=32, decoder_layers=1, num_queries=20, **LABELS
    )
    return hf.RfDetrForObjectDetection(config), hf.RfDetrImageProcessor, 112


@pytest.mark.parametrize(("build", "strides"), [(anchored_rtdetr, [8, 16, 32]), (rf_detr, [14])])
def test_a_model_of_one_size_has_maps_with_gradients_at_each_depth(build, strides, tmp_path):
    torch.manual_seed(0)
    model, processor, side = build()
    stirred(model, (side, side)).save_pretrained(tmp_path)
    processor(size={"height": side, "width": side}).save_pretrained(tmp_path)
    detector, tile = assert_equals_transformers(tmp_path, side)
    network = detector.network
    layers = {depth: network.heatmap_layers(depth) for depth in ("backbone", "neck", "head")}
    assert layers["backbone"] != layers["neck"]
    maps = {}
    for layer in {layer for level in layers.values() for layer in level}:
        layer.register_forward_hook(lambda layer, _inputs, output: maps.update({layer: output}))
    evidence = network.logits(network(as_input(tile[None], network).requires_grad_())).sum()
    for level in layers.values():
        found = [maps[layer] for layer in level]
        assert [side // each.shape[3] for each in found] == strides
        assert all(g.any() for g in torch.autograd.grad(evidence, found, retain_graph=True))


def test_a_map_is_made_by_the_detecting_copy_and_follows_no_self_attention(tmp_path, capfd):
    model, processor, side = anchored_rtdetr()
    model.save_pretrained(tmp_path)
    processor(size={"height": side, "width": side}).save_pretrained(tmp_path)
    capfd.readouterr()
    found = find_model(str(tmp_path))
    detector = with_gradients(found)
    assert detector is detector_of(found) and "Loading weights" not in capfd.readouterr().err
    network = detector.network.requires_grad_()
    network.logits(network(torch.rand(1, 3, side, side))).sum().backward()
    reached = [name for name, weight in network.named_parameters() if weight.grad is not None]
    assert any(".encoder_attn." in name for name in reached)
    assert not any(".self_attn." in name for name in reached)


def test_changing_a_folders_settings_makes_another_model(tmp_path):
    model, processor, side = anchored_rtdetr()
    model.save_pretrained(tmp_path)
    keys = set()
    for normalises in (False, True):
        size = {"height": side, "width": side}
        processor(size=size, do_normalize=normalises).save_pretrained(tmp_path)
        keys.add(find_model(str(tmp_path)).key)
    assert len(keys) == 2
