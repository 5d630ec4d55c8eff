"""Letterboxing a whole image, and taking its boxes back."""

import numpy as np
import pytest
from onnx import load, save

from backends.card import Card
from backends.common.box_ops import xyxy_iou
from backends.detector import GREY, Framing
from backends.runtimes.loading import load_detector
from studio.explain.heatmaps import explain_image
from studio.inference.whole_image import detect_whole_image, letterboxed
from studio.media.picture import Photo
from studio.workspace.models import find_model
from tests.helpers import STREET, BlobDetector, painted
from tests.integration.models.onnx_graphs import TinyYolo, export, with_metadata


@pytest.mark.parametrize("shrinks", [False, True])
@pytest.mark.parametrize(("size", "tile"), [((400, 150), 200), ((75, 100), 400)])
def test_boxes_come_back_in_the_pictures_own_pixels(size, tile, shrinks):
    card = Card("blobs", ["red", "blue"], tile=tile, shrinks_tiles=shrinks)
    picture = Photo(painted(size, [(20, 40, 60, 80)]))
    found = detect_whole_image(BlobDetector(), picture, card)
    assert found.xyxy == pytest.approx(np.array([[20, 40, 60, 80]]), abs=1)


def test_the_image_is_centred_with_the_odd_row_below():
    frame = letterboxed(Photo(np.zeros((50, 80, 3), np.uint8)), Framing((8, 5), (8, 8)))
    assert frame[:, 0, 0].tolist() == [GREY, 0, 0, 0, 0, 0, GREY, GREY]


def imported(path):
    return load_detector("onnx", str(path), "auto", path.parent)


@pytest.mark.parametrize(
    ("layout", "size", "framing"),
    [
        ("yolov8", (1360, 765), ((96, 54), (96, 64))),
        ("yolov8", (50, 21), ((96, 41), (96, 64))),
        ("yolov8", (300, 400), ((48, 64), (96, 64), (72, 96))),
        ("rtdetr", (300, 400), ((96, 64), (96, 64))),
    ],
)
def test_a_yolo_is_letterboxed_and_a_detr_stretched(layout, size, framing, tmp_path):
    assert imported(export(TinyYolo(), layout, tmp_path / "m.onnx")).framing(*size) == Framing(
        *framing
    )


def test_free_axes_get_the_rectangle_of_a_pt_files_validation(tmp_path):
    path = export(TinyYolo(), "yolov8", tmp_path / "m.onnx", size=(640, 640))
    model = load(with_metadata(path, names="['a', 'b', 'c']", imgsz="[640, 640]", stride="32"))
    for axis in model.graph.input[0].type.tensor_type.shape.dim[2:]:
        axis.dim_param = "free"
    save(model, path)
    assert imported(path).framing(1360, 765) == Framing((640, 360), (672, 384))


def test_an_imported_yolo_suppresses_as_its_validation_does(tmp_path):
    detector = imported(export(TinyYolo(), "yolov8", tmp_path / "m.onnx"))
    pixels = np.random.default_rng(0).integers(256, size=(64, 96, 3), dtype=np.uint8)
    found = detect_whole_image(detector, Photo(pixels), detector.card)
    boxes = found.xyxy[found.class_id == 0]
    overlaps = np.triu(xyxy_iou(boxes[:, None], boxes), 1)
    assert detector.card.nms_iou + 0.1 < overlaps.max() < 0.71


def test_an_oblong_export_is_explained_on_the_whole_image(tmp_path):
    model = find_model(str(export(TinyYolo(), "end-to-end", tmp_path / "m.onnx"))).untiled()
    heatmap = explain_image(model, STREET)
    assert "Grad-CAM++" in heatmap.caption and heatmap.heat.std() > 0
