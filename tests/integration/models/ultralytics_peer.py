"""Train and export models with Ultralytics, and save the boxes that its validation finds.

A script, run where Ultralytics is installed: `python ultralytics_peer.py VISDRONE FOLDER`.
Whatever FOLDER already holds is kept.
"""

import json
import shutil
import sys
from pathlib import Path

import cv2
import numpy as np
import torch
from matplotlib.font_manager import findfont
from ultralytics import RTDETR, YOLO, settings
from ultralytics.nn.tasks import DetectionModel, OBBModel, RTDETRDetectionModel
from ultralytics.utils import USER_CONFIG_DIR

SIZE = 160
CROP = 128
CLASSES = {1: 0, 2: 0, 4: 1, 5: 1}
NAMES = {0: "pedestrian", 1: "car"}
TRAINED = {
    "trained": {},
    "trained-nms": {"nms": True, "conf": 0.01},
    "trained-dynamic": {"dynamic": True, "simplify": False},
    "trained-batch2": {"batch": 2},
    "trained-oblong": {"imgsz": [128, 192]},
}
UNTRAINED = {
    "yolov5": ("yolov5n.yaml", 3, {}),
    "yolo11": ("yolo11n.yaml", 3, {}),
    "yolo11-grey": ("yolo11n.yaml", 1, {}),
    "yolo12": ("yolo12n.yaml", 3, {}),
    "yolo26": ("yolo26n.yaml", 3, {}),
    "yolo26-end-to-end": ("yolo26n.yaml", 3, {"nms": False}),
    "rtdetr": ("rtdetr-l.yaml", 3, {}),
    "yolo11-obb": ("yolo11n-obb.yaml", 3, {}),
    "yolo11-obb-nms": ("yolo11n-obb.yaml", 3, {"nms": True, "conf": 0.0001}),
    "yolo26-obb-end-to-end": ("yolo26n-obb.yaml", 3, {"nms": False}),
}
# An export with free axes is held against its PyTorch original, which is validated on rectangles.
VALIDATED = [
    "trained.onnx",
    "trained-nms.onnx",
    "trained-oblong.onnx",
    "trained-dynamic.pt",
    "rtdetr.onnx",
]


def write_crops(images, folder, split, size):
    """Cut three crops from each image at half its size, each around a random object."""
    random = np.random.default_rng(0)
    for kind in ("images", "labels"):
        (folder / kind / split).mkdir(parents=True, exist_ok=True)
    for image in images:
        text = (image.parents[1] / "annotations" / f"{image.stem}.txt").read_text()
        rows = np.array([line.split(",")[:6] for line in text.split()], dtype=float)
        rows = rows[np.isin(rows[:, 5], list(CLASSES))]
        pixels = cv2.resize(cv2.imread(str(image)), None, fx=0.5, fy=0.5)
        centres = (rows[:, :2] + rows[:, 2:4] / 2) / 2
        for i, centre in enumerate(random.permutation(centres)[:3]):
            room = np.subtract(pixels.shape[1::-1], size)
            left, top = (centre - random.random(2) * size).clip(0, room).astype(int)
            boxes = np.hstack([(centres - [left, top]) / size, rows[:, 2:4] / 2 / size])
            lines = [
                " ".join(map(str, [CLASSES[kind], *box]))
                for kind, box in zip(rows[:, 5], boxes, strict=True)
                if box.min() > 0 and box.max() < 1
            ]
            crop = pixels[top : top + size[1], left : left + size[0]]
            cv2.imwrite(str(folder / f"images/{split}/{image.stem}_{i}.png"), crop)
            (folder / f"labels/{split}/{image.stem}_{i}.txt").write_text("\n".join(lines))


def train(visdrone, folder):
    images = sorted((visdrone / "images").iterdir())
    write_crops(images[4:], folder, "train", (CROP, CROP))
    write_crops(images[:2], folder, "val", (233, 150))
    write_crops(images[2:4], folder, "val", (101, 141))
    data = {"path": str(folder), "train": "images/train", "val": "images/val"}
    (folder / "data.yaml").write_text(json.dumps(data | {"names": list(NAMES.values())}))
    YOLO("yolov8n.yaml").train(
        data=folder / "data.yaml",
        project=folder,
        name="run",
        exist_ok=True,
        imgsz=CROP,
        epochs=4,
        batch=8,
        nbs=8,
        optimizer="AdamW",
        lr0=0.002,
        warmup_epochs=0,
        mosaic=0,
        scale=0.1,
        workers=0,
        amp=False,
        plots=False,
        val=False,
    )
    shutil.copy(folder / "run/weights/last.pt", folder / "trained.pt")


def untrained(config, channels, path):
    """Save random weights whose outputs depend on the image, which fresh ones hardly do."""
    torch.manual_seed(0)
    task = "obb" if "obb" in config else "detect"
    kind = RTDETRDetectionModel if "rtdetr" in config else DetectionModel
    kind = OBBModel if task == "obb" else kind
    network = kind(config, ch=channels, nc=len(NAMES), verbose=False)
    network.names = NAMES
    for norm in network.modules():
        if isinstance(norm, torch.nn.BatchNorm2d):
            norm.momentum = 1.0
            torch.nn.init.constant_(norm.weight, 0.4)
            torch.nn.init.constant_(norm.bias, 0.7)
    with torch.no_grad():
        network.train().predict(torch.rand(2, channels, SIZE, SIZE))
    torch.save({"model": network.eval(), "train_args": {"task": task}}, path)


def opened(model):
    return (RTDETR if "rtdetr" in model.name else YOLO)(str(model))


def export(weights, options):
    opened(weights).export(format="onnx", **{"imgsz": SIZE} | options)


def save_corners(model, image):
    """Save the corners of the best oriented box that Ultralytics predicts with an export."""
    [result] = YOLO(str(model), task="obb").predict(image, imgsz=SIZE, conf=0.0001)
    model.with_suffix(".corners.json").write_text(json.dumps(result.obb.xyxyxyxy[:1].tolist()))


def validate(model, folder):
    """Save Ultralytics' own boxes for a model beside it, as COCO results."""
    run = opened(model).val(
        data=folder / "data.yaml",
        project=folder,
        name="val",
        exist_ok=True,
        imgsz=SIZE,
        batch=1,
        workers=0,
        save_json=True,
        plots=False,
    )
    shutil.move(run.save_dir / "predictions.json", model.with_suffix(".boxes.json"))


def main(visdrone, folder):
    settings.update(sync=False)
    # Without this font it would go online for one, whatever its settings say.
    shutil.copy(findfont("DejaVu Sans"), USER_CONFIG_DIR / "Arial.ttf")
    for name, (config, channels, options) in UNTRAINED.items():
        if not (folder / f"{name}.onnx").exists():
            untrained(config, channels, folder / f"{name}.pt")
            export(folder / f"{name}.pt", options)
    if not (folder / "trained.pt").exists():
        train(visdrone, folder)
    for name, options in TRAINED.items():
        if not (folder / f"{name}.onnx").exists():
            (folder / f"{name}.pt").write_bytes((folder / "trained.pt").read_bytes())
            export(folder / f"{name}.pt", options)
    square = folder / "square.png"
    cv2.imwrite(str(square), cv2.imread(str(min((visdrone / "images").iterdir())))[:SIZE, :SIZE])
    for name in UNTRAINED:
        if "obb" in name and not (folder / f"{name}.corners.json").exists():
            save_corners(folder / f"{name}.onnx", square)
    for name in VALIDATED:
        if not (folder / name).with_suffix(".boxes.json").exists():
            validate(folder / name, folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
