"""Tiled detection from file to boxes: runtimes, other tools' slicers, and no tiling at all."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from time import perf_counter

import supervision as sv

from backends.card import Card
from backends.common.errors import NadirError
from backends.detector import Detector
from studio.bench import peers
from studio.bench.race import Row, Setup, rows_of
from studio.common.progress import tracked
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.predictions import Predictions
from studio.evaluation.protocols import choose_protocol
from studio.evaluation.study import assess
from studio.inference.predict import detector_of
from studio.inference.prefetch import prefetch_map
from studio.inference.tiling import detect_picture
from studio.media.picture import open_picture
from studio.workspace.datasets import open_dataset
from studio.workspace.models import find_model

Detect = Callable[[Path], sv.Detections]
DetectAll = Callable[[list[Path]], Iterable[sv.Detections]]
TURN = 12
"""The contenders take turns at this many images."""


def runtimes(setup: Setup) -> list[Row]:
    model = find_model(setup.model)
    card, default, eager = model.card, detector_of(model), detector_of(model, "torch")
    ours = {"default runtime": "auto", "ONNX Runtime": "onnx", "eager PyTorch": "torch"}
    ours |= {"OpenVINO in float32": "openvino"} if find_spec("openvino") else {}
    singly: dict[str, Detect] = {
        f"Nadir, {name}": partial(_ours, detector_of(model, runtime), card)
        for name, runtime in ours.items()
    }
    singly |= {
        "supervision's slicer, eager": partial(peers.with_supervision, eager),
        **({"SAHI, eager": partial(peers.with_sahi, eager)} if find_spec("sahi") else {}),
        "untiled at 640 px, default runtime": partial(
            _ours, default, replace(card, scale=None, tile=640)
        ),
    }
    contenders: dict[str, DetectAll] = {name: partial(map, each) for name, each in singly.items()}
    contenders["Nadir, default runtime, as a folder"] = partial(
        prefetch_map, singly["Nadir, default runtime"]
    )
    return _contest(setup, open_dataset(setup.dataset), card, contenders)


def sahi(setup: Setup) -> list[Row]:
    """Race SAHI on one ONNX file in ONNX Runtime, so that only the tiling and merging differ."""
    if not find_spec("sahi"):
        raise NadirError("SAHI is not installed; run `pip install sahi` to race it.")
    model = find_model(setup.model)
    detector = detector_of(model, "onnx")
    ours = partial(_ours, detector, model.card)
    contenders: dict[str, DetectAll] = {
        "Nadir, as a folder": partial(prefetch_map, ours),
        "Nadir, one image at a time": partial(map, ours),
        "SAHI": partial(map, partial(peers.with_sahi, detector)),
    }
    return _contest(setup, open_dataset(setup.dataset), model.card, contenders)


def _ours(detector: Detector, card: Card, path: Path) -> sv.Detections:
    return detect_picture(detector, open_picture(path), card)


def _contest(
    setup: Setup, dataset: Dataset, card: Card, contenders: dict[str, DetectAll]
) -> list[Row]:
    """Each image is detected once by each. A turn's images are drawn from the whole dataset."""
    samples = [s for s in dataset.samples if s.done and s.content_hash not in card.trained_on]
    if not samples:
        raise NadirError(f"{dataset.name} has no labelled image that {card.name} has not seen.")
    for detect in contenders.values():
        list(detect(list({sample.size: sample.path for sample in samples}.values())))
    found: dict[str, dict[str, sv.Detections]] = {name: {} for name in contenders}
    times: dict[str, list[float]] = {name: [] for name in contenders}
    turns = max(len(samples) // TURN, min(setup.repeats, len(samples)))
    for turn in tracked([samples[i::turns] for i in range(turns)], "Detecting", setup.progress):
        for name, detect in contenders.items():
            start = perf_counter()
            boxes = list(detect([sample.path for sample in turn]))
            times[name].append(1000 * (perf_counter() - start) / len(turn))
            found[name].update(zip((sample.name for sample in turn), boxes, strict=True))
    return [row | _accuracy(dataset, samples, card, found[row["what"]]) for row in rows_of(times)]


def _accuracy(
    dataset: Dataset, samples: list[Sample], card: Card, found: dict[str, sv.Detections]
) -> Row:
    protocol = choose_protocol(None, dataset.format)
    [model] = assess(dataset, samples, [Predictions(card.name, card.classes, found)], protocol, [])
    return {f"AP50 ({protocol.title})": model.metrics["AP50"]}
