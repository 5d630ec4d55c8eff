"""Editing labels as the editor does, and a small YOLO dataset to do it on."""

from dataclasses import replace

from studio import open_dataset
from studio.annotation import editing
from studio.workspace.opening import opened
from tests.helpers import blank, write


def label(left, name="car"):
    return {"box": [left, 5, left + 10, 15], "class": name, "role": "object"}


def change(source, image, **changes):
    dataset = open_dataset(source)
    edit, base = editing.load(dataset, image)
    return editing.save(dataset, image, replace(edit, **changes), base)


def lefts(source, revision=None):
    """Give by image the left side of each label."""
    samples = open_dataset(source, revision).samples
    return {sample.name: sample.labels.xyxy[:, 0].round().tolist() for sample in samples}


def yolo_folder(folder, names="abc"):
    """Write images of different sizes, each with one car whose left side is at 90."""
    for height, name in enumerate(names, start=1):
        blank(folder / f"images/{name}.png", (200, 100 * height))
        write(folder / f"labels/{name}.txt", "0 0.5 0.5 0.1 0.1\n")
    write(folder / "data.yaml", "train: images\nval: images\nnames: [car, van]\n")
    return folder


def restart():
    """Forget what this process knows of any dataset."""
    opened.cache_clear()
