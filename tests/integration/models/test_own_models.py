"""Models that users bring, and files that must be refused."""

import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import studio
from backends.common.checkpoint import load_checkpoint
from studio import NadirError
from studio.explain.objects import explain_object
from studio.workspace.home import WEIGHTS
from studio.workspace.models import find_model
from tests.helpers import STREET, blank, nadir, subset, with_most_cars, write

CXCYWH, XYXY = np.array([40.0, 30, 20, 10]), [30, 25, 50, 35]
ULTRALYTICS = {"task": "detect", "imgsz": "[96, 128]"}


def exported(path, output, classes, **metadata):
    """A graph with an exporter's input, output and metadata, whose answer is fixed."""
    images = helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, 96, 128])
    result = helper.make_tensor_value_info("output0", TensorProto.FLOAT, [1, *output.shape])
    node = helper.make_node(
        "Constant", [], ["output0"], value=numpy_helper.from_array(output[None].astype(np.float32))
    )
    model = helper.make_model(
        helper.make_graph([node], "g", [images], [result]),
        opset_imports=[helper.make_opsetid("", 17)],
        ir_version=8,
    )
    names = {"names": str({i: f"class {i}" for i in range(classes)})} if classes else {}
    helper.set_model_props(model, names | metadata)
    onnx.save(model, path)
    return path


def layouts(classes):
    """The last class at confidence 0.72, in each layout."""
    last, shares = np.eye(classes)[-1], CXCYWH / [128, 96, 128, 96]

    def among(count, *parts):
        row = np.hstack(parts)
        return np.vstack([row, np.zeros((count, len(row)))])

    return {
        "yolov5": (among(755, CXCYWH, 0.9, 0.8 * last), {}),
        "yolov8": (among(251, CXCYWH, 0.72 * last).T, ULTRALYTICS),
        "end-to-end": (among(299, XYXY, 0.72, classes - 1), ULTRALYTICS),
        "rtdetr": (among(299, shares, 0.72 * last), ULTRALYTICS),
        "rtdetr, newer": (among(299, shares, 0.72, classes - 1), ULTRALYTICS),
    }


@pytest.mark.parametrize("classes", [1, 2, 80])
@pytest.mark.parametrize("layout", list(layouts(1)))
def test_each_onnx_layout(tmp_path, layout, classes):
    output, metadata = layouts(classes)[layout]
    model = exported(tmp_path / "best.onnx", output, classes, **metadata)
    result = studio.detect(blank(tmp_path / "a.jpg", (90, 60)), model, tmp_path / "out").predictions
    found = result.by_image["a.jpg"]
    assert found.xyxy == pytest.approx(np.array([XYXY]), abs=1e-3)
    assert (found.confidence[0], result.classes[found.class_id[0]]) == (
        pytest.approx(0.72),
        f"class {classes - 1}",
    )


@pytest.mark.parametrize(
    ("output", "classes", "metadata", "message"),
    [
        ((84, 252), 0, {}, "no class names"),
        ((116, 252), 80, {"task": "segment"}, "task segment"),
        ((9, 9), 80, {}, "no YOLOv5"),
    ],
)
def test_an_onnx_file_that_is_something_else_says_so(tmp_path, output, classes, metadata, message):
    model = exported(tmp_path / "best.onnx", np.zeros(output), classes, **metadata)
    assert (
        message
        in nadir("detect", STREET, "--model", model, "--out", tmp_path / "out", status=1).err
    )


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("best.pt", "yolo export model=best.pt format=onnx"),
        ("best.safetensors", "not a safetensors"),
    ],
)
def test_a_pickle_is_never_opened(tmp_path, name, message):
    file = write(tmp_path / name, pickle.dumps(Trap(tmp_path / "ran")))
    shutil.copy(WEIGHTS / "bpim-n.json", tmp_path / "best.json")
    with pytest.raises(NadirError, match=message):
        load_checkpoint(file)
    assert (
        message in nadir("detect", STREET, "--model", file, "--out", tmp_path / "out", status=1).err
    )
    assert not (tmp_path / "ran").exists()


def test_a_hugging_face_models_own_code_is_never_run(tmp_path):
    write(
        tmp_path / "model/config.json",
        {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}},
    )
    write(tmp_path / "model/own.py", f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(NadirError, match="needs its own code"):
        find_model(str(tmp_path / "model"))
    assert not (tmp_path / "ran").exists()


def test_detr_from_the_hub_detects_scores_and_explains(holdout, tmp_path):
    name, image = "facebook/detr-resnet-50", with_most_cars(holdout)
    subset(holdout, tmp_path / "data", [image])
    study = studio.evaluate(tmp_path / "data", name, mapping="person=pedestrian,people", scale=0.8)
    assert study.models[0].summary["per_class"]["car"]["AP50"] > 10
    box = (
        study.tables["a"]
        .query("kind == 'hit'")
        .iloc[0][["left", "top", "right", "bottom"]]
        .tolist()
    )
    heat = explain_object(find_model(name).scaled(0.8), image, box).at_image_size(
        study.truth.samples[0].size
    )
    left, top, right, bottom = map(round, box)
    assert heat[top:bottom, left:right].mean() > 3 * heat.mean()


def test_the_manuals_plugin_example_works(tmp_path, monkeypatch):
    page = (Path(__file__).parents[3] / "docs/models.md").read_text()
    [code], [target] = (
        re.findall(r"```python\n(.*?)```", page, re.S),
        re.findall(r'bright-spots = "(.*)"', page),
    )
    write(tmp_path / f"{target.partition(':')[0]}.py", code)
    write(tmp_path / "spots-1.dist-info/METADATA", "Name: spots\nVersion: 1\n")
    write(
        tmp_path / "spots-1.dist-info/entry_points.txt",
        f"[nadir.detectors]\nbright-spots = {target}\n",
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert (
        len(
            studio.detect(STREET, "bright-spots", tmp_path / "out").predictions.by_image[
                STREET.name
            ]
        )
        > 5
    )


def test_a_model_without_weights_is_listed_but_does_not_detect(tmp_path):
    listed = {row["name"]: row for row in nadir("models", "--json").json}
    assert (listed["bpim-n"]["trained"], listed["bpim-l"]["trained"]) == (True, False)
    assert listed["rtdetr-r18"]["parameters"] == 20_094_584
    assert (
        "no trained weights"
        in nadir("detect", STREET, "--model", "bpim-l", "--out", tmp_path, status=1).err
    )
