"""Small files of the kinds that users of other tools report, each with its right result."""

import shutil

import pytest

from studio import open_dataset
from studio.datasets.labels import xywh
from tests.helpers import nadir

CAR = ("car", [10, 10, 20, 20])
UPRIGHT = [45, 10, 10, 60]
LABELS = {
    "coco-annotation-key": [CAR],
    "coco-filename-key": [CAR],
    "coco-rotated-5": [("car", UPRIGHT)],
    "coco-utf16": [CAR],
    "csv-labels": [CAR],
    "cvat-coco-rotation": [("ship", UPRIGHT)],
    "cvat-coco-text-attribute": [CAR],
    "cvat-xml": [CAR],
    "darknet-labels": [CAR],
    "dior-layout": [CAR, CAR],
    "label-folder-val-valid": [CAR, CAR],
    "label-name-case": [CAR, CAR],
    "label-name-url-encoded": [CAR, CAR],
    "labelme-json": [CAR],
    "voc-decimal-comma": [("car", [10.5, 10.25, 20, 20.5])],
    "voc-other-schema": [("ship", CAR[1])],
    "voc-robndbox": [("ship", UPRIGHT)],
    "voc-utf16": [CAR],
    "voc-with-stray-txt": [CAR],
    "yaml-wrong-one": [("deer", CAR[1])],
    "yolo-decimal-comma": [CAR],
    "yolo-in-annotations-folder": [CAR],
    "yolo-pose-rows": [("elephant", CAR[1])],
    "yolo-xywhr": [("car", UPRIGHT)],
}
SCORES = {
    "csv-predictions": ("data predictions.csv", 1, None),
    "dota-task1-results": ("data pred", 1, None),
    "predictions-as-coco-dataset": ("data predictions.json", 1, None),
    "predictions-float-ids": ("data fid.json", 1, None),
    "sahi-numeric-category-name": ("data num.json --classes 1=car", 1, None),
    "same-name-in-train-and-val": ("data pred", 1, "also covers 1 unscored image"),
    "ultralytics-json-class-shift": ("data predictions.json", 1, "look shifted"),
    "ultralytics-json-numeric-stems": ("data predictions.json", 2, "by their file names"),
    "ultralytics-obb-json": ("data predictions.json --classes 1=car", 1, None),
    "yaml-backslash-folders": ("data pred", 1, None),
    "yaml-colab-absolute-lists": ("data pred", 1, None),
    "yaml-elsewhere": ("cfg/data.yaml pred", 1, None),
    "yaml-path-key": ("data.yaml pred", 1, None),
    "yolo-pred-decimal-comma": ("data pred", 1, None),
    "zip-predictions": ("data pred.zip", 1, None),
}
CONVERT = "convert data --format coco --out out"
MESSAGES = {
    "classes-empty": (CONVERT, "classes.txt is empty"),
    "geojson-local-crs": (
        "detect a.tif --model yolov5n-p2 --out out --format geojson",
        "a.tif has only local coordinates",
    ),
    "voc-gbk": (CONVERT, "a.xml is not UTF-8"),
    "yaml-cp1252-comment": (CONVERT, "data.yaml is not UTF-8"),
    "zip-gbk-names": ("convert data.zip --format coco --out out", "names that are not UTF-8"),
}


@pytest.mark.parametrize("case", [*LABELS, *SCORES, *MESSAGES])
def test_each_case_gives_its_right_result(shared, tmp_path, monkeypatch, case):
    copy = shutil.copytree(shared / "inputs" / case, tmp_path / case, copy_function=shutil.copyfile)
    copy.chmod(0o755)
    monkeypatch.chdir(copy)
    if case in LABELS:
        nadir(*CONVERT.split())
        written = open_dataset(copy / "out")
        labels = [label for sample in written.samples for label in sample.labels]
        boxes = [(written.classes[x.class_id], xywh(x.xyxy)) for x in labels]
        assert boxes == [(name, pytest.approx(box, abs=0.05)) for name, box in LABELS[case]]
    elif case in SCORES:
        arguments, images, note = SCORES[case]
        result = nadir("evaluate", *arguments.split(), "--json").json
        assert (result["metrics"]["AP50"], result["images"]) == (100, images)
        assert note is None or note in " ".join(result["notes"])
    else:
        command, message = MESSAGES[case]
        assert message in nadir(*command.split(), status=1).err
