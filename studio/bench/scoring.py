"""Scoring against the COCO evaluators, at the size of VisDrone's val split and ten times that."""

import io
import tracemalloc
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from backends.common.detections import detections_of
from studio.bench.race import Row, Setup, race
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.labels import Label, Labels, xywh
from studio.datasets.predictions import Predictions
from studio.evaluation.assess import assess
from studio.evaluation.leaderboard import rank_rows
from studio.evaluation.protocols import COCO
from studio.evaluation.study import Study
from studio.evaluation.verdict import judge
from studio.formats import visdrone

IMAGES = 548
CLIPS = 76
OBJECTS = 70
DETECTIONS = 500
TABLE_SIZES = (6, 12, 24)
CLASS_SHARES = np.array([23, 13, 3, 36, 5, 2, 3, 1, 1, 13]) / 100
PEERS = {
    "hotcoco": ("hotcoco", "COCO", "hotcoco", "COCOeval"),
    "faster-coco-eval": ("faster_coco_eval", "COCO", "faster_coco_eval", "COCOeval_faster"),
    "pycocotools": ("pycocotools.coco", "COCO", "pycocotools.cocoeval", "COCOeval"),
}


def scoring(setup: Setup) -> list[Row]:
    """Everyone starts with its input in memory, in its own form."""
    return [*_at_size(setup, 1), *_at_size(setup, 10)]


def table(setup: Setup) -> list[Row]:
    """Time tables of more and more runs, with three seeds in each row."""
    dataset = _dataset(1)
    runs = [_predictions(dataset, seed) for seed in range(max(TABLE_SIZES))]
    tables = {f"{count} runs": partial(_table, dataset, runs[:count]) for count in TABLE_SIZES}
    memory = {name: _peak_megabytes(make) for name, make in tables.items()}
    return [row | {"peak MB": memory[row["what"]]} for row in race(setup, tables)]


def _table(dataset: Dataset, runs: list[Predictions]) -> dict[str, Any]:
    study = Study(dataset, assess(dataset, dataset.samples, runs, COCO, []), 0, [], [])
    return rank_rows(study, [f"row {i // 3}" for i in range(len(runs))]).summary


def _at_size(setup: Setup, times: int) -> list[Row]:
    dataset = _dataset(times)
    a, b = (_predictions(dataset, seed) for seed in (1, 2))
    pair = assess(dataset, dataset.samples, [a, b], COCO, [])
    ours: dict[str, Callable[[], Any]] = {
        "Nadir": lambda: assess(dataset, dataset.samples, [a], COCO, [])[0].metrics["AP"],
        "Nadir, the verdict's statistics": lambda: judge(*pair) and None,
    }
    installed = [
        name for name, (module, *_) in PEERS.items() if find_spec(module.partition(".")[0])
    ]
    # pycocotools would take minutes at the larger size.
    peers = {
        name: _peer(name, dataset, a) for name in installed if times == 1 or name != "pycocotools"
    }
    memory = {name: _peak_megabytes(run) for name, run in ours.items()}
    scores: dict[str, Any] = {}
    contenders = {
        name: lambda n=name, run=run: scores.update({n: run()})
        for name, run in (ours | peers).items()
    }
    return [
        {
            "images": len(dataset.samples),
            **row,
            "AP": scores[row["what"]],
            "peak MB": memory.get(row["what"]),
        }
        for row in race(setup, contenders)
    ]


def _peak_megabytes(run: Callable[[], object]) -> float:
    run()
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def _boxes(random: np.random.Generator, count: int) -> Any:
    corners = random.uniform(0, (1300, 700), (count, 2))
    return np.hstack([corners, corners + random.lognormal(3.1, 0.6, (count, 2))])


def _dataset(times: int) -> Dataset:
    random, samples = np.random.default_rng(0), []
    for i in range(IMAGES * times):
        classes = random.choice(10, OBJECTS, p=CLASS_SHARES)
        labels = Labels.of(map(Label, _boxes(random, OBJECTS), classes))
        samples.append(Sample(f"{i:06}.jpg", Path(), labels, group=str(i % (CLIPS * times))))
    return Dataset("simulated", Path(), "coco", visdrone.CLASSES, samples)


def _predictions(dataset: Dataset, seed: int) -> Predictions:
    """Three noisy boxes on each object, and clutter."""
    random, found = np.random.default_rng(seed), {}
    for sample in dataset.samples:
        xyxy, clutter = np.tile(sample.labels.xyxy, (3, 1)), DETECTIONS - 3 * OBJECTS
        near = xyxy + np.tile(xyxy[:, 2:] - xyxy[:, :2], 2) * random.normal(
            0, 0.2, xyxy.shape
        ).clip(-0.45, 0.45)
        scores = np.r_[random.beta(2, 4, len(near)), random.beta(1, 8, clutter)]
        classes = np.r_[
            np.tile(sample.labels.class_id, 3), random.choice(10, clutter, p=CLASS_SHARES)
        ]
        found[sample.name] = detections_of(
            np.column_stack([np.vstack([near, _boxes(random, clutter)]), scores, classes])
        )
    return Predictions(f"model {seed}", dataset.classes, found)


def _peer(name: str, dataset: Dataset, predictions: Predictions) -> Callable[[], float]:
    modules = PEERS[name]
    index, evaluator = (getattr(import_module(modules[i]), modules[i + 1]) for i in (0, 2))
    document, results = _as_coco(dataset, predictions)
    with redirect_stdout(io.StringIO()):
        labels = index() if name == "pycocotools" else index(document)
        if name == "pycocotools":
            labels.dataset = document
            labels.createIndex()
        found = labels.loadRes(results)

    def run() -> float:
        with redirect_stdout(io.StringIO()):
            scorer = evaluator(labels, found, "bbox")
            scorer.params.maxDets = [1, 10, 100, 500]
            scorer.evaluate()
            scorer.accumulate()
        return float(100 * np.asarray(scorer.eval["precision"])[..., 0, -1].mean())

    return run


def _as_coco(dataset: Dataset, predictions: Predictions) -> tuple[dict[str, Any], Any]:
    annotations: list[dict[str, Any]] = []
    results = []
    for image, sample in enumerate(dataset.samples):
        for label in sample.labels:
            box = xywh(label.xyxy)
            facts = {
                "category_id": label.class_id,
                "bbox": box,
                "area": box[2] * box[3],
                "iscrowd": 0,
            }
            annotations.append({"id": len(annotations) + 1, "image_id": image, **facts})
        own = predictions.by_image[sample.name]
        sides = own.xyxy[:, 2:] - own.xyxy[:, :2]
        columns: list[Any] = [
            np.full(len(own), image),
            own.xyxy[:, :2],
            sides,
            own.confidence,
            own.class_id,
        ]
        results.append(np.column_stack(columns))
    images = [{"id": i, "width": 1400, "height": 800} for i in range(len(dataset.samples))]
    categories = [{"id": i, "name": name} for i, name in enumerate(dataset.classes)]
    return {
        "info": {},
        "images": images,
        "categories": categories,
        "annotations": annotations,
    }, np.vstack(results)
