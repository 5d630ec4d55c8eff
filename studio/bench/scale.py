"""Whether the chosen scale scores as well as the best fixed one, and what choosing costs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from time import process_time
from typing import NamedTuple

import numpy as np
import supervision as sv

from backends.common.detections import transformed
from backends.common.errors import NadirError
from studio.bench.race import Row, Setup
from studio.common.progress import tracked
from studio.datasets.predictions import Predictions
from studio.evaluation.protocols import choose_protocol
from studio.evaluation.study import assess
from studio.inference.predict import detect_with, detector_of
from studio.inference.probe import probe
from studio.inference.scale import stepped
from studio.inference.tiling import Passes
from studio.media.picture import Photo, open_picture
from studio.media.window import Window
from studio.workspace.datasets import open_dataset
from studio.workspace.models import Model, find_model

ZOOMS = (1.0, 3.0, 0.5)
AROUND_RIGHT = (0.71, 1.0, 1.41)
TOLD = "the same scales, given"


class Timed(NamedTuple):
    found: sv.Detections
    seconds: float


def scale(setup: Setup, images: int = 12, zooms: Sequence[float] = ZOOMS) -> list[Row]:
    """Score evenly spaced images of a dataset as they are, enlarged and shrunk."""
    model = find_model(setup.model)
    if not model.chooses_scale:
        raise NadirError(f"{model.name} keeps one scale for all images; choose another model.")
    dataset = open_dataset(setup.dataset)
    places = np.linspace(0, len(dataset.samples), images, endpoint=False).astype(int)
    samples = [dataset.samples[i] for i in np.unique(places)]
    protocol = choose_protocol(None, dataset.format)
    detect_with(model, detector_of(model), open_picture(samples[0].path))
    rows = []
    for zoom in zooms:
        found: dict[str, dict[str, sv.Detections]] = defaultdict(dict)
        seconds: dict[str, float] = defaultdict(float)
        for sample in tracked(samples, f"Detecting on images at {zoom:g}×", setup.progress):
            picture = open_picture(sample.path)
            resized = Photo(picture.read(Window.scaled(0, 0, *picture.size, zoom)))
            for setting, timed in _settings(model, resized, zoom):
                back = np.divide(picture.size, resized.size)
                found[setting][sample.name] = transformed(timed.found, back)
                seconds[setting] += timed.seconds
        runs = [Predictions(name, model.card.classes, boxes) for name, boxes in found.items()]
        rows += [
            {
                "images": f"{len(samples)} at {zoom:g}×",
                "scale": result.name,
                "AP50": result.metrics["AP50"],
                "AP": result.metrics["AP"],
                "CPU time against auto": seconds[result.name] / seconds["auto"],
            }
            for result in assess(dataset, samples, runs, protocol, [])
        ]
    return rows


def _settings(model: Model, picture: Photo, zoom: float) -> Iterator[tuple[str, Timed]]:
    """Detect in one picture with each setting in turn."""
    detector = detector_of(model)

    @cache
    def at(scale: float | None, thorough: bool = False) -> Timed:
        start = process_time()
        found = detect_with(replace(model.scaled(scale), thorough=thorough), detector, picture)
        return Timed(found, process_time() - start)

    start = process_time()
    passes = Passes(detector, picture, model.card)
    chosen = probe(passes).value
    yield "auto", Timed(passes.at(chosen), process_time() - start)
    yield TOLD, at(chosen)
    if zoom == 1:
        yield "auto, thorough", at(chosen, thorough=True)
    fixed = {stepped(model.card, factor / zoom) for factor in (*AROUND_RIGHT, zoom)}
    for value in sorted(fixed):
        yield f"{value:g}", at(value)
