"""Folders of runs with several seeds each, made from a VisDrone dataset's own labels."""

import json

import numpy as np

from tests.helpers import write

SHARES = {"base": 0.6, "attention": 0.6, "augment": 0.62, "p2": 0.92, "pruned": 0.3, "wider": 0.8}
"""How many of the objects each method finds."""


def write_runs(dataset, folder, shares=SHARES, seeds=3):
    """Write `METHOD_sSEED/predictions.json` as Ultralytics does, with its training log beside."""
    random = np.random.default_rng(0)
    labels = sorted((dataset / "annotations").glob("*.txt"))
    for name, share in shares.items():
        for seed in range(seeds):
            found = [box for file in labels for box in _boxes(file, share, random)]
            write(folder / f"{name}_s{seed}/predictions.json", json.dumps(found))
            write(folder / f"{name}_s{seed}/results.csv", "epoch,train/box_loss\n1,2.5\n")
    return folder


def _boxes(labels, share, random):
    for line in labels.read_text().split():
        *box, _, category = map(int, line.split(",")[:6])
        if 0 < category < 11 and random.random() < share:
            error = random.normal(0, 0.08, 4) * np.tile(box[2:], 2)
            yield {
                "image_id": labels.stem,
                "category_id": category,
                "bbox": (box + error).round(1).tolist(),
                "score": round(random.uniform(0.2, 1), 3),
            }
