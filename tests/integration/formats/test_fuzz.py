"""Damaged label and prediction files are read or refused with a NadirError, and nothing else.

NADIR_FUZZ_ROUNDS sets how often each file is damaged.
"""

import json
import os
import random
import re

import numpy as np
import pytest

from studio import NadirError
from studio.formats.read_dataset import read_dataset
from studio.formats.read_predictions import read_predictions
from tests.helpers import write
from tests.unit.formats.labelled import ONE_CAR, YOLO, coco, folder
from tests.unit.formats.test_fields import TURNED, file_of
from tests.unit.formats.test_geojson import collection, raster

ROUNDS = int(os.environ.get("NADIR_FUZZ_ROUNDS", "40"))
SHAPES = collection(500_010, label="car", score=0.5, image="a.tif")
LABELS = {
    **ONE_CAR,
    **{tool: file_of(content) for tool, content in TURNED.items()},
    "widerperson": {"Annotations/a.jpg.txt": "1\n1 2 3 40 50\n", "val.txt": "a\n"},
    "lists": {
        "data.yaml": "path: .\nval: [val.txt]\nkpt_shape: [1, 2]\nnames: {0: car}\n",
        "val.txt": "./images/a.jpg\n",
        "labels/a.txt": YOLO,
    },
    "attributes": {
        "x.json": coco(
            area=9, iscrowd=0, attributes={"corners": [1] * 8, "proposed_by": "m", "track_id": 1}
        )
    },
    "geojson": {"x.geojson": SHAPES},
}
RESULT = {"image_id": "a", "category_id": 1, "bbox": [20, 10, 40, 30], "score": 0.9}
PREDICTIONS = {
    "visdrone": {"a.txt": "20,10,40,30,0.9,4,-1,-1\n"},
    "yolo": {"a.txt": "0 0.2 0.25 0.2 0.3 0.9\n"},
    "task 1": {"Task1_car.txt": "a 0.9 1 1 9 1 9 9 1 9\n"},
    "task 2": {"Task2_car.txt": "a 0.9 1 1 9 9\n"},
    "results": {"r.json": [RESULT, RESULT | {"file_name": "b.tif", "category_name": "car"}]},
    "whole": {"r.json": coco(score=0.9)},
    "csv": {"r.csv": "image,left,top,right,bottom,class,score\na.tif,20,10,60,40,0,0.9\n"},
    "geojson": {"r.geojson": SHAPES},
}
TOKENS = [
    *(b"", b"-1", b"0", b"1e999", b"1e300", b"NaN", b"9" * 5000, b"null", b"true", b"[]", b"{}"),
    *(b"[[]]", b'""', b'"x"', b'"\\ud800"', b'"\\u0000"', b"..", b"/", b"\x00", b"\xff", b"\n"),
    *(b"\r", b'"', b",", b";", b"<a/>", b"&a", b"*a", b"%", b"x" * 300, "²".encode(), b"1.5"),
]
ODD = [
    None,
    True,
    0,
    -1,
    1.5,
    1e300,
    10**400,
    "",
    "x",
    "²",
    "\ud800",
    "\0",
    "x" * 300,
    [],
    {},
    [[]],
]
PYTHON_WORDING = re.compile(r"NoneType|\w+\(\)|invalid literal|object (has|is)|Traceback|codec")


def with_odd_value(value, chance):
    """Replace or remove one value at some depth of a JSON document."""
    if not value or not isinstance(value, dict | list) or chance.random() < 0.1:
        return chance.choice(ODD)
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if chance.random() < 0.1:
        del value[key]
    else:
        value[key] = with_odd_value(value[key], chance)
    return value


def damaged(content, name, chance):
    if name.endswith("json") and chance.random() < 0.7:
        return json.dumps(with_odd_value(json.loads(content), chance)).encode()
    pieces = re.findall(rb"[\w.]+|.", content, re.DOTALL)
    for _ in range(chance.choice([1, 1, 2, 4])):
        at = chance.randrange(len(pieces))
        pieces[at] = chance.choice([chance.choice(TOKENS), chance.choice(pieces), pieces[at] * 2])
    return b"".join(pieces[: chance.randrange(len(pieces))] if chance.random() < 0.1 else pieces)


def fuzz(root, files, seed, read):
    chance = random.Random(seed)
    clean = {name: write(root / name, content).read_bytes() for name, content in files.items()}
    read()
    for _ in range(ROUNDS):
        name = chance.choice(list(clean))
        content = write(root / name, damaged(clean[name], name, chance)).read_bytes()
        try:
            sentences = read()
        except NadirError as error:
            sentences = [str(error)]
        except Exception as error:
            error.add_note(f"{name}: {content[:1000]!r}")
            raise
        assert not PYTHON_WORDING.search(" ".join(sentences).encode().decode()), content
        write(root / name, clean[name])


@pytest.mark.parametrize("kind", LABELS)
def test_damaged_labels(tmp_path, kind):
    folder(tmp_path, {}, [] if kind == "geojson" else ["images/a.jpg"])
    if kind == "geojson":
        raster(tmp_path / "a.tif")

    def read():
        dataset = read_dataset(tmp_path)
        for labels in (sample.labels for sample in dataset.samples):
            assert (
                np.isfinite(labels.xyxy).all() and (labels.xyxy[:, :2] <= labels.xyxy[:, 2:]).all()
            )
            assert {*labels.occlusion, *labels.truncation} <= {-1, 0, 1, 2}
            assert (labels.class_id < len(dataset.classes)).all()
        return [*dataset.skipped, *dataset.notes, *dataset.classes]

    fuzz(tmp_path, LABELS[kind], kind, read)


@pytest.mark.parametrize("kind", PREDICTIONS)
def test_damaged_predictions(tmp_path, kind):
    raster(tmp_path / "data/images/a.tif")
    dataset = read_dataset(folder(tmp_path / "data", ONE_CAR["yolo"], []))

    def read():
        predictions = read_predictions(tmp_path / "found", dataset, dataset.samples)
        for found in predictions.by_image.values():
            assert np.isfinite(found.xyxy).all()
            assert ((found.confidence >= 0) & (found.confidence <= 1)).all()
        return [*predictions.notes, *predictions.classes]

    fuzz(tmp_path / "found", PREDICTIONS[kind], kind, read)
