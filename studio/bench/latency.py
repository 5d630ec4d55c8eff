"""Each improved model against its baseline, on one 640-pixel tile in the default runtime."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from backends.catalog import architecture_of, blank_card, build_network
from backends.checkpoint import save_checkpoint
from studio.bench.race import Row, Setup, race
from studio.inference.predict import detector_of
from studio.workspace.models import find_model

PAIRS = (("yolov5n-p2", "bpim-n"), ("rtdetr-r18", "cbw-detr-r18"))


def latency(setup: Setup) -> list[Row]:
    often = replace(setup, repeats=4 * setup.repeats)
    return [
        row
        for pair in PAIRS
        for row in race(often, {name: _one_tile(setup, name) for name in pair})
    ]


def _one_tile(setup: Setup, name: str) -> Callable[[], object]:
    """Weights do not change the time, so these are random."""
    architecture, path = architecture_of(name), setup.scratch / f"{name}.safetensors"
    card = blank_card(name, architecture, list("0123456789"), 640)
    save_checkpoint(build_network(architecture, len(card.classes)), card, path)
    detector = detector_of(find_model(str(path)))
    tiles = [np.random.default_rng(0).integers(256, size=(640, 640, 3), dtype=np.uint8)]
    detector.detect(tiles, 0.25)
    return lambda: detector.detect(tiles, 0.25)
