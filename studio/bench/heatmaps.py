"""Whether class maps lie on their class, whether deleting their heat matters, and their cost."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np
import torch

from backends.common.errors import NadirError
from backends.common.tiles import padded
from backends.runtimes.eager import as_input
from studio.bench.race import Row, Setup, race
from studio.common.progress import tracked
from studio.explain.candidates import on_screen
from studio.explain.canvas import CLASS, Rows, to_window
from studio.explain.gradcam import tile_pass
from studio.explain.heatmaps import explain_image
from studio.explain.settings import DEFAULTS, Settings
from studio.explain.sources import (
    answers_for,
    at_map_scale,
    picture_for,
    whole_grid,
    with_gradients,
)
from studio.explain.trust import Trust, measure_trust
from studio.inference.predict import predict_file
from studio.workflows.model_export import export_model
from studio.workspace.datasets import open_dataset
from studio.workspace.home import WEIGHTS
from studio.workspace.models import Model, find_model

LEAST_ON_CLASS = 0.8
LEAST_AGAINST_POOLED = 2
MOST_PASSES = 4
CLASSES_IN_TURN = 3
"""Images take turns: the class with most detections, the second, the third."""


def heatmaps(setup: Setup, every_model: bool, images: int) -> list[Row]:
    """Measure on images evenly spaced by name. Labels play no part."""
    samples = sorted(open_dataset(setup.dataset).samples, key=lambda sample: sample.name)
    spaced = np.unique(np.linspace(0, len(samples) - 1, images).round().astype(int))
    paths = [samples[i].path for i in spaced]
    sources = [setup.model]
    if every_model:
        export_model(setup.model, graph := setup.scratch / "exported.onnx")
        classes = find_model(setup.model).card.classes
        bundled = map(str, sorted(WEIGHTS.glob("*.safetensors")))
        sources = [*(s for s in bundled if find_model(s).card.classes == classes), str(graph)]
    return [_row(setup, find_model(source), paths) for source in sources]


def _row(setup: Setup, model: Model, paths: list[Path]) -> Row:
    ours: list[Trust] = []
    pooled: list[Trust] = []
    for turn, path in enumerate(tracked(paths, f"Explaining {model.name}", setup.progress)):
        if not (name := _class_in_turn(model, path, turn)):
            continue
        pair = [_trust(model, path, name, each) for each in (DEFAULTS, Settings("pooled"))]
        if pair[0] and pair[1]:
            ours.append(pair[0])
            pooled.append(pair[1])
    if not ours:
        raise NadirError(f"{model.name} detects nothing in these images; choose another dataset.")
    on_class = fmean(each.hottest_on_objects for each in ours)
    fall = _mean_fall([each.fall_without_hottest for each in ours])
    pooled_fall = _mean_fall([each.fall_without_hottest for each in pooled])
    passes = _object_passes(setup, model, paths)
    goals = {
        "on class": on_class >= LEAST_ON_CLASS,
        "deletion": fall > 0 and fall >= LEAST_AGAINST_POOLED * pooled_fall,
        "time": passes <= MOST_PASSES,
    }
    return {
        "model": f"{model.name} (ONNX)" if model.kind == "onnx" else model.name,
        "maps": len(ours),
        "hottest on class %": 100 * on_class,
        "pooled on class %": 100 * fmean(each.hottest_on_objects for each in pooled),
        "by chance %": 100 * fmean(each.area_of_objects for each in ours),
        "score fall %": 100 * fall,
        "pooled fall %": 100 * pooled_fall,
        "random fall %": 100 * _mean_fall([each.fall_without_random for each in ours]),
        "object map in passes": passes,
        "goals missed": ", ".join(goal for goal, met in goals.items() if not met) or "none",
    }


def _mean_fall(falls: Sequence[float | None]) -> float:
    return fmean([fall for fall in falls if fall is not None] or [0])


def _shown(model: Model, path: Path) -> Rows:
    return on_screen(predict_file(model, path), model.card, DEFAULTS)


def _class_in_turn(model: Model, path: Path, turn: int) -> str | None:
    classes, counts = np.unique(_shown(model, path)[:, CLASS], return_counts=True)
    commonest = classes[np.argsort(-counts, kind="stable")][:CLASSES_IN_TURN]
    return model.card.classes[int(commonest[turn % len(commonest)])] if len(commonest) else None


def _trust(model: Model, path: Path, name: str, settings: Settings) -> Trust | None:
    return measure_trust(model, path, explain_image(model, path, [name], settings=settings))


def _object_passes(setup: Setup, model: Model, paths: list[Path]) -> float:
    """Time the map of one detection, from its tile's pixels, in PyTorch's forward passes."""
    path = next(path for path in paths if len(_shown(model, path)))
    model = at_map_scale(model, path)
    detection = _shown(model, path)[0]
    window = next(tile.window for tile in whole_grid(model, path) if answers_for(tile, detection))
    pixels = picture_for(model, path).read(window)
    detector = with_gradients(model)

    def forward() -> None:
        with detector.lock, torch.no_grad():
            network = detector.network
            network.decode(network(as_input(padded([pixels], model.card), network))).scores.cpu()

    def explain() -> None:
        with tile_pass(detector, pixels, DEFAULTS.depth) as seen:
            box = to_window(detection[:4], window)
            if match := seen.candidates.best_for(box, [int(detection[CLASS])]):
                seen.heat([match], DEFAULTS.method)

    times = race(replace(setup, repeats=2 * setup.repeats), {"pass": forward, "map": explain})
    return float(times[1]["time against the first"])
