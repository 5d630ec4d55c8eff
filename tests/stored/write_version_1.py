"""Write `version_1/`, a small workspace with its datasets, as commit 0531b69 stores them.

Run this with that commit on the path, and give it an empty folder to work in. Weights and the
training state are too large to keep. Absolute paths are stored as `{root}` and `{weights}`.
"""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from PIL import Image, ImageDraw

from backends.card import read_card, write_card
from studio.annotation import editing
from studio.workspace import datasets, models, uploads
from studio.workspace.home import WEIGHTS

ROOT = Path(sys.argv[1]).resolve()
HOME = ROOT / "home"
TARGET = Path(__file__).with_name("version_1")
SOURCES = ["fields", "harbour", "harbour/data.yaml", "roofs/annotations.json", "pens/data.yaml"]


def paint(path, left):
    image = Image.new("RGB", (64, 64), (90, 90, 90 + len(str(path))))
    ImageDraw.Draw(image).rectangle([left, 8, left + 15, 23], fill="red")
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, optimize=True)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def write_datasets():
    for i, name in enumerate("abc"):
        paint(ROOT / f"fields/{name}.png", 8 * i)
    for folder in ("harbour", "pens"):
        for i, split in enumerate(("train", "val")):
            paint(ROOT / f"{folder}/images/{split}/0.png", 8 + 16 * i)
            write(ROOT / f"{folder}/labels/{split}/0.txt", f"0 {0.25 + i / 4} 0.25 0.25 0.25\n")
        settings = "train: images/train\nval: images/val\nnames: [car, van]\n"
        write(ROOT / folder / "data.yaml", settings)
    paint(ROOT / "roofs/images/r.png", 40)
    document = {
        "images": [{"id": 7, "file_name": "r.png", "width": 64, "height": 64}],
        "categories": [{"id": 3, "name": "panel"}],
        "annotations": [{"id": 1, "image_id": 7, "category_id": 3, "bbox": [40, 8, 16, 16]}],
    }
    write(ROOT / "roofs/annotations.json", json.dumps(document))


def edit(source, image, left, name):
    key = editing.name_class(datasets.open_dataset(ROOT / source), name)
    dataset = datasets.open_dataset(ROOT / source)
    before, base = editing.load(dataset, image)
    label = {"box": [left, 30, left + 10, 40], "class": key, "role": "object"}
    after = replace(before, labels=[*before.labels, label], done=True, dismissed=[[1, 1, 5, 5]])
    editing.save(dataset, image, after, base)


def nadir(*arguments):
    command = [sys.executable, "-P", "-m", "studio", *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False).stdout


def fill_workspace():
    for source in ("fields", "harbour/data.yaml", "roofs/annotations.json"):
        datasets.add_dataset(ROOT / source)
    datasets.rename_dataset("fields", "My fields")
    datasets.remember_mapping("My fields", "car = sheep")
    for left, image in enumerate(("a.png", "b.png", "c.png", "a.png")):
        edit("fields", image, 10 * left, "sheep")
    edit("harbour", "val/0.png", 1, "van")
    edit("harbour/data.yaml", "train/0.png", 2, "bus")
    edit("roofs/annotations.json", "r.png", 3, "panel")
    edit("pens/data.yaml", "val/0.png", 4, "van")

    write(HOME / "runs/stopped/stop", "")
    settings = ["--steps", 2, "--set", "size=64", "--set", "batch=2", "--validation", 0]
    out = ["--out", HOME / "runs/stopped", "--no-score"]
    nadir("train", ROOT / "fields", "--model", "yolov5n-p2", *settings, *out)
    editing.name_class(datasets.open_dataset(ROOT / "fields"), "ewe", "sheep")
    edit("fields", "b.png", 50, "goat")

    card = HOME / "models" / f"{models.add_model('yolov5n-p2', 'mine')}.json"
    write_card(replace(read_card(card), trained_on=[], stages=[]), card)
    write(
        ROOT / "theirs.json",
        '[{"image_id": 7, "category_id": 3, "bbox": [40, 8, 16, 16], "score": 0.9}]',
    )
    uploads.keep_predictions([ROOT / "theirs.json"])


def describe(source, revision):
    dataset = datasets.open_dataset(ROOT / source, revision)
    images = {
        sample.path.relative_to(ROOT).as_posix(): [
            sample.done,
            [[*label.xyxy, dataset.classes[label.class_id]] for label in sample.labels],
        ]
        for sample in dataset.samples
    }
    return {"classes": dataset.classes, "images": images}


def keep():
    expected = {}
    for source in SOURCES:
        dataset = datasets.open_dataset(ROOT / source)
        revisions = [describe(source, number) for number in range(dataset.revision + 1)]
        expected[source] = {"file": datasets.revisions_of(dataset).file.name, "at": revisions}
    large = ("*.safetensors", "*.ckpt", "*.lock", "cache", "theirs.json")
    shutil.rmtree(TARGET, ignore_errors=True)
    shutil.copytree(ROOT, TARGET, ignore=shutil.ignore_patterns(*large))
    shutil.copytree(HOME / "predictions", TARGET / "home/predictions", dirs_exist_ok=True)
    for file in TARGET.glob("home/**/*.json"):
        text = file.read_text().replace(str(ROOT), "{root}").replace(str(WEIGHTS), "{weights}")
        file.write_text(text)
    write(TARGET / "expected.json", json.dumps(expected))


if __name__ == "__main__":
    os.environ["NADIR_HOME"] = str(HOME)
    write_datasets()
    fill_workspace()
    keep()
