"""One 640-pixel tile in the default runtime: improved against baseline, and INT8 against full."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from backends.common.checkpoint import save_checkpoint
from backends.registry import architecture_of, blank_card, build_network
from backends.runtimes.quantise import quantise
from studio.bench.race import Row, Setup, race
from studio.inference.predict import detector_of
from studio.workflows.model_export import export_model
from studio.workspace.models import find_model

PAIRS = (
    ("yolov5n-p2", "bpim-n"),
    ("yolo-resnet18", "bpim-resnet18"),
    ("rtdetr-r18", "cbw-detr-r18"),
)
TILE = np.random.default_rng(0).integers(256, size=(640, 640, 3), dtype=np.uint8)


def latency(setup: Setup) -> list[Row]:
    often = replace(setup, repeats=4 * setup.repeats)
    return [
        row
        for pair in PAIRS
        for row in race(often, {name: _one_tile(_untrained(setup, name)) for name in pair})
    ]


def int8(setup: Setup) -> list[Row]:
    """Its cost in AP depends on the data, and `nadir export --int8` measures that."""
    export_model(setup.model, full := setup.scratch / "full.onnx")
    quantise(full, small := setup.scratch / "int8.onnx", [TILE[None]])
    often = replace(setup, repeats=4 * setup.repeats)
    return race(often, {"full precision": _one_tile(full), "INT8": _one_tile(small)})


def _untrained(setup: Setup, name: str) -> Path:
    """Weights do not change the time, so these are random."""
    architecture, path = architecture_of(name), setup.scratch / f"{name}.safetensors"
    card = blank_card(name, architecture, list("0123456789"), 640)
    save_checkpoint(build_network(architecture, len(card.classes)), card, path)
    return path


def _one_tile(model: Path) -> Callable[[], object]:
    detector = detector_of(find_model(str(model)))
    detector.detect([TILE], 0.25)
    return lambda: detector.detect([TILE], 0.25)
