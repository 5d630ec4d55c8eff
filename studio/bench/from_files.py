"""`nadir evaluate` on COCO files against hotcoco, each as a whole process."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from studio.bench.race import Row, Setup, race

IMAGES = 1610
"""As in VisDrone's test-dev."""
OBJECTS = 47
DETECTIONS = 500
CLASSES = 10
SIZE = (1400, 788)
HOTCOCO = """
import sys
import numpy
from hotcoco import COCO, COCOeval
labels = COCO(sys.argv[1])
scorer = COCOeval(labels, labels.loadRes(sys.argv[2]), "bbox")
scorer.params.maxDets = [1, 10, 100, 500]
scorer.evaluate()
scorer.accumulate()
print(100 * numpy.asarray(scorer.eval["precision"])[..., 0, -1].mean())
"""


def files(setup: Setup) -> list[Row]:
    """Time both at the usual size and at ten times that. Nadir's workspace is new each time."""
    return [*at_size(setup, IMAGES), *at_size(setup, 10 * IMAGES)]


def at_size(setup: Setup, images: int) -> list[Row]:
    setup.progress("Writing COCO files", 0, 1)
    inputs = [str(path) for path in write_inputs(setup.scratch / f"coco-{images}", images)]
    evaluate = ["-m", "studio", "evaluate", *inputs]
    commands = {"Nadir": evaluate, "Nadir, --json with error costs": [*evaluate, "--json"]}
    if find_spec("hotcoco"):
        commands = {"hotcoco": ["-c", HOTCOCO, *inputs]} | commands
    printed: dict[str, str] = {}

    def run(name: str) -> None:
        home = {"NADIR_HOME": tempfile.mkdtemp(dir=setup.scratch)}
        command = [sys.executable, *commands[name]]
        process = subprocess.run(command, env=os.environ | home, capture_output=True, check=True)
        printed[name] = process.stdout.decode()

    rows = race(setup, {name: partial(run, name) for name in commands})
    return [{"images": images, **row, "AP": _ap_in(printed[row["what"]])} for row in rows]


def _ap_in(printed: str) -> float | None:
    if printed.startswith("{"):
        return float(msgspec.json.decode(printed)["metrics"]["AP"])
    return float(printed) if printed[0].isdigit() else None


def write_inputs(folder: Path, images: int, classes: int = CLASSES) -> tuple[Path, Path]:
    """Write labels, and results with three noisy boxes on each object among clutter."""
    random = np.random.default_rng(0)
    shares = 1 / np.arange(1, classes + 1)
    shares /= shares.sum()
    xywh = _boxes(random, images, OBJECTS)
    class_id = random.choice(classes, (images, OBJECTS), p=shares) + 1
    labels = folder / "labels" / "instances.json"
    labels.parent.mkdir(parents=True)
    labels.write_bytes(msgspec.json.encode(_document(xywh, class_id, classes)))
    results = folder / "results.json"
    _write_list(
        results,
        (_results(random, *each, shares) for each in enumerate(zip(xywh, class_id, strict=True))),
    )
    return labels, results


def _boxes(random: np.random.Generator, *shape: int) -> Any:
    corners = random.uniform(0, SIZE, (*shape, 2))
    return np.concatenate([corners, random.lognormal(3.1, 0.6, (*shape, 2))], axis=-1).round(2)


def _document(xywh: Any, class_id: Any, classes: int) -> dict[str, Any]:
    rows = zip(xywh.reshape(-1, 4).tolist(), class_id.ravel().tolist(), strict=True)
    return {
        "info": {},
        "images": [
            {"id": i + 1, "file_name": f"frame_{i:06}.jpg", "width": SIZE[0], "height": SIZE[1]}
            for i in range(len(xywh))
        ],
        "categories": [{"id": i + 1, "name": f"class {i + 1}"} for i in range(classes)],
        "annotations": [
            {
                "id": i + 1,
                "image_id": i // OBJECTS + 1,
                "category_id": category,
                "bbox": box,
                "area": round(box[2] * box[3], 2),
                "iscrowd": 0,
            }
            for i, (box, category) in enumerate(rows)
        ],
    }


def _results(
    random: np.random.Generator, image: int, objects: tuple[Any, Any], shares: Any
) -> list[dict[str, Any]]:
    xywh = np.tile(objects[0], (3, 1))
    near = xywh + np.tile(xywh[:, 2:], 2) * random.normal(0, 0.12, xywh.shape).clip(-0.5, 0.5)
    clutter = DETECTIONS - len(near)
    boxes = np.vstack([near.round(2), _boxes(random, clutter)])
    scores = np.r_[random.beta(2, 4, len(near)), random.beta(1, 8, clutter)].round(5)
    classes = np.r_[np.tile(objects[1], 3), random.choice(len(shares), clutter, p=shares) + 1]
    return [
        {"image_id": image + 1, "category_id": category, "bbox": box, "score": score}
        for box, score, category in zip(
            boxes.tolist(), scores.tolist(), classes.tolist(), strict=True
        )
    ]


def _write_list(path: Path, parts: Iterable[list[Any]]) -> None:
    """Write many lists as one, spaced as Python's `json` does it."""
    with path.open("wb") as file:
        for i, part in enumerate(parts):
            text = msgspec.json.format(msgspec.json.encode(part), indent=0)
            file.write((b", " if i else b"[") + text[1:-1])
        file.write(b"]")
