"""Files that Ultralytics and RF-DETR really export. Each is installed apart, for these tests."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from backends.common.box_ops import corners_iou, xyxy_area
from backends.common.detections import CORNERS
from backends.runtimes.eager import as_input
from backends.runtimes.parity import row_differences
from studio.inference.predict import detector_of, predict_file
from studio.media.images import read_image
from studio.workspace.models import find_model
from tests.helpers import STREET, nadir
from tests.integration.models.onnx_graphs import export

pytestmark = pytest.mark.slow

ULTRALYTICS = ["ultralytics==8.4.190", "ultralytics-thop", "onnxslim", "colorama"]
POLARS = ["polars==2.2.0", "polars-runtime-32==2.2.0"]
TRAINED = ["trained", "trained-nms", "trained-dynamic", "trained-batch2", "trained-oblong"]
UNTRAINED = ["yolov5", "yolo11", "yolo11-grey", "yolo12", "yolo26", "yolo26-end-to-end", "rtdetr"]
ORIENTED = ["yolo11-obb", "yolo11-obb-nms", "yolo26-obb-end-to-end"]
RFDETR_SCRIPT = """
from rfdetr import RFDETRNano
RFDETRNano(pretrain_weights=None, num_classes=2, resolution=192, device="cpu").export(".")
"""


def run_with(packages, folder, *arguments):
    """Run Python offline in `folder/models`, with packages that use the installed PyTorch."""
    if not (folder / "site").exists():
        install = ["install", "--no-deps", "--target", folder / "site", *packages]
        subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    for part in ("models", "config"):
        (folder / part).mkdir(exist_ok=True)
    environment = os.environ | {
        "PYTHONPATH": str(folder / "site"),
        "HF_HUB_OFFLINE": "1",
        "YOLO_OFFLINE": "1",
        "YOLO_AUTOINSTALL": "false",
        "YOLO_CONFIG_DIR": str(folder / "config"),
    }
    command = [sys.executable, "-P", *arguments]
    subprocess.run(command, cwd=folder / "models", env=environment, check=True)
    return folder / "models"


@pytest.fixture(scope="module")
def exports(caches, shared):
    script = Path(__file__).with_name("ultralytics_peer.py")
    folder = caches.resolve() / "ultralytics"
    visdrone = shared.resolve() / "data/visdrone/train"
    return run_with([*ULTRALYTICS, *POLARS], folder, script, visdrone, folder / "models")


def table(found):
    """Scale scores and classes up, so that one tolerance in pixels suits every column."""
    return np.column_stack([found.xyxy, 100 * found.confidence, 100 * found.class_id])


def assert_runs_with_gradients(file, strides):
    model = find_model(str(file))
    tile = read_image(STREET)[200:, 300:][: model.card.tile, : model.card.tile].copy()
    exported, eager = (detector_of(model, runtime) for runtime in ("auto", "torch"))
    [expected], [actual] = (detector.detect([tile], 0) for detector in (exported, eager))
    best = table(expected)[:3, None]
    assert np.abs(best - table(actual)).max(2).min(1).max() < 0.05
    network = eager.network
    for depth in ("backbone", "neck", "head"):
        maps = []
        for layer in network.heatmap_layers(depth):
            layer.register_forward_hook(lambda *call, maps=maps: maps.append(call[2]))
        logits = network.logits(network(as_input(tile[None], network).requires_grad_()))
        assert [model.card.tile // each.shape[2] for each in maps] == strides
        assert all(gradient.any() for gradient in torch.autograd.grad(logits.sum(), maps))


@pytest.mark.parametrize("name", TRAINED + UNTRAINED + ORIENTED)
def test_an_ultralytics_export_runs_with_gradients(exports, name):
    assert_runs_with_gradients(exports / f"{name}.onnx", [8, 16, 32])


@pytest.mark.parametrize("name", ORIENTED)
def test_oriented_boxes_equal_those_that_ultralytics_predicts(exports, name):
    theirs = np.array(json.loads((exports / f"{name}.corners.json").read_text()))
    detector = detector_of(find_model(str(exports / f"{name}.onnx")))
    [ours] = detector.detect([read_image(exports / "square.png")], 0.0001)
    assert corners_iou(theirs, ours.data[CORNERS][:1]) > 0.999


def test_an_rf_detr_export_runs_with_gradients(caches):
    packages = ["rfdetr==1.13.0", "pyDeprecate<0.10"]
    models = run_with(packages, caches.resolve() / "rfdetr", "-c", RFDETR_SCRIPT)
    assert_runs_with_gradients(models / "rfdetr-nano.onnx", [16])


@pytest.mark.parametrize(
    "name", ["trained", "trained-nms", "trained-dynamic", "trained-oblong", "rtdetr"]
)
def test_whole_image_boxes_equal_those_of_ultralytics_validation(exports, name):
    results = json.loads((exports / f"{name}.boxes.json").read_text())
    model = find_model(str(exports / f"{name}.onnx")).untiled()
    compared = 0
    for image in (exports / "images/val").iterdir():
        rows = np.array(
            [
                [*row["bbox"], 100 * row["score"], 100 * (row["category_id"] - 1)]
                for row in results
                if row["file_name"] == image.name
            ]
        ).reshape(-1, 6)
        rows[:, 2:4] += rows[:, :2]
        # Ultralytics keeps boxes that lie wholly on the padding, and does not clip RT-DETR's.
        rows[:, :4] = rows[:, :4].clip(0, np.tile(read_image(image).shape[1::-1], 2))
        theirs = rows[(xyxy_area(rows) > 1e-3)]
        ours = table(predict_file(model, image))
        ours = ours[xyxy_area(ours) > 1e-3]
        assert row_differences(theirs, ours, 0.01).max(initial=0) < 0.01
        compared += len(ours)
    assert compared > 100


def test_the_file_that_the_message_for_best_pt_asks_for_is_explained(exports, tmp_path):
    image = sorted((exports / "images/val").iterdir())[0]
    explain = ["explain", image, "--out", tmp_path / "heat.png", "--model"]
    refusal = nadir(*explain, exports / "trained.pt", status=1)
    assert "yolo export model=trained.pt format=onnx" in refusal.err
    nadir(*explain, exports / "trained.onnx")
    assert (tmp_path / "heat.png").exists()


class Deployed(torch.nn.Module):
    """A `transformers` detector, with the outputs that `onnx_graphs` expects of a network."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, images):
        output = self.model(images)
        return output.pred_boxes, output.logits


def test_d_fines_network_in_its_exporters_layout_runs_with_gradients(tmp_path):
    from transformers import DFineConfig, DFineForObjectDetection

    torch.manual_seed(0)
    config = DFineConfig(
        decoder_layers=2, num_queries=30, num_labels=3, freeze_backbone_batch_norms=False
    )
    model = DFineForObjectDetection(config)
    for norm in model.modules():
        if isinstance(norm, torch.nn.BatchNorm2d):
            norm.momentum = 1.0
            torch.nn.init.constant_(norm.weight, 0.4)
            torch.nn.init.constant_(norm.bias, 0.7)
    with torch.no_grad():
        model.train()(torch.rand(2, 3, 128, 128))
    file = export(Deployed(model), "d-fine", tmp_path / "d-fine.onnx", size=(128, 128))
    assert_runs_with_gradients(file, [8, 16, 32])
