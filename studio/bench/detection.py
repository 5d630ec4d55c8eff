"""Tiled detection from file to boxes: runtimes, other tools' slicers, and no tiling at all."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from time import perf_counter

import supervision as sv

from backends.card import Card
from backends.detector import Detector
from studio.bench import peers
from studio.bench.race import Row, Setup, rows_of
from studio.datasets.dataset import Dataset, Sample
from studio.evaluation.protocols import choose_protocol
from studio.evaluation.study import assess
from studio.inference.predict import detector_of
from studio.inference.tiling import detect_picture
from studio.media.picture import open_picture
from studio.progress import tracked
from studio.results.predictions import Predictions
from studio.workspace.datasets import open_dataset
from studio.workspace.models import find_model

Detect = Callable[[Path], sv.Detections]


def runtimes(setup: Setup) -> list[Row]:
    model = find_model(setup.model)
    default, eager = detector_of(model), detector_of(model, "torch")
    contenders: dict[str, Detect] = {
        "Nadir, default runtime": partial(_ours, default, model.card),
        "Nadir, ONNX Runtime": partial(_ours, detector_of(model, "onnx"), model.card),
        "Nadir, eager PyTorch": partial(_ours, eager, model.card),
        "supervision's slicer, eager": partial(peers.with_supervision, eager),
        "untiled at 640 px, default runtime": partial(
            _ours, default, replace(model.card, scale=None, tile=640)
        ),
    }
    if find_spec("sahi"):
        contenders["SAHI, eager"] = partial(peers.with_sahi, eager)
    return _contest(setup, open_dataset(setup.dataset), model.card, contenders)


def _ours(detector: Detector, card: Card, path: Path) -> sv.Detections:
    return detect_picture(detector, open_picture(path), card)


def _contest(
    setup: Setup, dataset: Dataset, card: Card, contenders: dict[str, Detect]
) -> list[Row]:
    """Each image is detected once by each. The spread is over interleaved parts of the dataset."""
    samples = [s for s in dataset.samples if s.done and s.content_hash not in card.trained_on]
    for sample in {sample.size: sample for sample in samples}.values():
        for detect in contenders.values():
            detect(sample.path)
    found: dict[str, dict[str, sv.Detections]] = {name: {} for name in contenders}
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for sample in tracked(samples, "Detecting", setup.progress):
        for name, detect in contenders.items():
            start = perf_counter()
            found[name][sample.name] = detect(sample.path)
            times[name].append(1000 * (perf_counter() - start))
    parts = min(setup.repeats, len(samples))
    means = {
        name: [sum(own[i::parts]) / len(own[i::parts]) for i in range(parts)]
        for name, own in times.items()
    }
    return [row | _accuracy(dataset, samples, card, found[row["what"]]) for row in rows_of(means)]


def _accuracy(
    dataset: Dataset, samples: list[Sample], card: Card, found: dict[str, sv.Detections]
) -> Row:
    protocol = choose_protocol(None, dataset.format)
    [model] = assess(dataset, samples, [Predictions(card.name, card.classes, found)], protocol, [])
    return {f"AP50 ({protocol.title})": model.metrics["AP50"]}
