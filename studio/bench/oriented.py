"""What oriented boxes cost a detection, from the file to the merged boxes."""

from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

from backends.common.checkpoint import load_checkpoint, save_checkpoint
from backends.common.errors import NadirError
from backends.registry import build_network, can_orient, changed
from studio.bench.race import Row, Setup, race
from studio.inference.predict import detector_of
from studio.inference.tiling import detect_picture
from studio.media.picture import open_picture
from studio.workspace.datasets import open_dataset
from studio.workspace.models import Model, find_model

IMAGES = 12
SIZES = 3
"""With more sizes of image, OpenVINO would compile again during the race."""
MOST_TIME = 1.15


def oriented(setup: Setup) -> list[Row]:
    """Race one model's weights under either head. Both then score the same candidates alike."""
    model = find_model(setup.model)
    if model.kind != "checkpoint" or not can_orient(model.card.architecture):
        raise NadirError(f"{model.name} can have no oriented head; choose one of the YOLO family.")
    samples = open_dataset(setup.dataset).samples
    sizes = {size for size, _ in Counter(sample.size for sample in samples).most_common(SIZES)}
    usual = [sample.path for sample in samples if sample.size in sizes]
    paths = usual[:: -(-len(usual) // IMAGES)]
    contenders = {
        name: partial(_detect, _twin(model, name, setup.scratch), paths)
        for name in ("upright", "oriented")
    }
    for warm_up in contenders.values():
        warm_up()
    upright, turned = race(setup, contenders, len(paths))
    is_met = turned["time against the first"] <= MOST_TIME
    return [
        upright | {"goal": ""},
        turned | {"goal": f"{MOST_TIME}: {'met' if is_met else 'missed'}"},
    ]


def _twin(model: Model, head: str, folder: Path) -> Model:
    parent, card = load_checkpoint(Path(model.source))
    architecture = changed(card.architecture, {"oriented": head == "oriented"})
    network = build_network(architecture, len(card.classes))
    network.inherit(parent, {i: i for i in range(len(card.classes))})
    path = folder / f"{head}.safetensors"
    save_checkpoint(network, replace(card, architecture=architecture), path)
    return find_model(str(path))


def _detect(model: Model, paths: list[Path]) -> None:
    for path in paths:
        detect_picture(detector_of(model), open_picture(path))
