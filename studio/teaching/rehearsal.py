"""A taught model that also keeps the classes of the model that it started from.

The starting model labels its own classes in the user's regions and in the bundled sample, and is
then trained on those labels and the user's together.
"""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from PIL import Image

from backends.common.box_ops import xyxy_coverage
from backends.common.detections import above, rows_of, take
from backends.common.errors import NadirError
from studio.common.progress import Progress, tracked
from studio.datasets.dataset import Dataset, Sample, normalise_class_name
from studio.datasets.finished import centred_in, disjoint, finished_boxes
from studio.datasets.labels import Label, Labels
from studio.media.picture import open_picture
from studio.media.window import Window
from studio.teaching.examples import examples, taught_classes
from studio.teaching.fine_tune import split_of, train
from studio.teaching.keeping import model_name
from studio.teaching.proposals import detect_around
from studio.teaching.rounds import last_round
from studio.training.few_images import FEW_IMAGES_RECIPE, few_images_scale
from studio.training.object_sizes import object_sizes
from studio.training.recipe import Recipe
from studio.workspace.datasets import open_dataset
from studio.workspace.home import ASSETS
from studio.workspace.models import Model, add_model, find_model

STEPS = 400
GENTLER: dict[str, Any] = {"rate": 0.001, "quarter_turns": 0.4, "free_turns": 0.0}
"""The old classes are forgotten less at a lower rate, and in crops that stay upright."""
MAX_COVERED = 0.3
MAX_REPEATS = 30
MAX_ZOOM = 3


def keep_with_starting_classes(dataset: Dataset, progress: Progress, steps: int = STEPS) -> str:
    """Train that model, add it to the library, and give its name there."""
    last = last_round(dataset)
    taught = taught_classes(dataset)
    if not (last and taught):
        raise NadirError("Nothing has been learned yet; finish a region that has objects.")
    start = find_model(last.start)
    names = [dataset.classes[i] for i in taught]
    own = examples(dataset, taught)
    recipe = Recipe(steps=steps, **FEW_IMAGES_RECIPE | GENTLER)
    scale = few_images_scale(object_sizes(own, names), start.card, recipe.size)
    classes, ids = _joined_classes(names, start.card.classes)
    own = [_with_old(s, start, ids, len(names)) for s in tracked(own, "Learning", progress)]
    bundled = open_dataset(ASSETS / "sample")
    with TemporaryDirectory() as scratch:
        zoom = min((start.card.scale or 1) / scale, MAX_ZOOM)
        rehearsed = [
            _rehearsed(sample, start, ids, zoom, Path(scratch))
            for sample in tracked(bundled.samples, "Learning", progress)
        ]
        split = split_of(dataset, classes, own * _repeats(own, rehearsed))
        data = [*split.data, *split_of(bundled, classes, rehearsed).data]
        split = replace(split, training=[*split.training, *rehearsed], data=data)
        weights = Path(scratch, "kept.safetensors")
        train(split, start, replace(recipe, scale=scale), weights, progress)
        return add_model(str(weights), f"{model_name(dataset)}, with {start.name}")


def _joined_classes(own: list[str], old: list[str]) -> tuple[list[str], list[int]]:
    """List the user's classes and then the other old ones, and give each old one's place."""
    taken = set(map(normalise_class_name, own))
    classes = [*own, *(name for name in old if normalise_class_name(name) not in taken)]
    keys = list(map(normalise_class_name, classes))
    return classes, [keys.index(normalise_class_name(name)) for name in old]


def _model_labels(sample: Sample, start: Model, ids: list[int]) -> Labels:
    rows = []
    for region in disjoint(finished_boxes(sample)):
        found = above(detect_around(Path(start.source), sample, region), start.card.threshold)
        inside = take(found, centred_in(found.xyxy, [region]))
        rows += [Label(box, ids[class_id]) for box, _, class_id in rows_of(inside)]
    return Labels.of(rows)


def _with_old(sample: Sample, start: Model, ids: list[int], taught: int) -> Sample:
    """Add the old classes where the user labelled nothing. A rejected box may be one of them."""
    old = _model_labels(sample, start, ids)
    covered = xyxy_coverage(old.xyxy[:, None], sample.labels.xyxy).sum(1)
    kept = old[(old.class_id >= taught) & (covered <= MAX_COVERED)]
    return replace(sample, labels=Labels.join([sample.labels, kept]), negatives=())


def _rehearsed(sample: Sample, start: Model, ids: list[int], zoom: float, folder: Path) -> Sample:
    """Resize a bundled image, so that at the new scale it looks as it did at the old."""
    labels = _model_labels(sample, start, ids).transformed(zoom)
    if zoom == 1:
        return replace(sample, labels=labels)
    path = folder / sample.path.name
    pixels = open_picture(sample.path).read(Window.scaled(0, 0, *sample.size, zoom))
    Image.fromarray(pixels).save(path, quality=95)
    return Sample(sample.name, path, labels)


def _repeats(own: list[Sample], rehearsed: list[Sample]) -> int:
    """Count the copies of the user's regions that give them as many objects as the rehearsal."""
    few = sum(len(sample.labels) for sample in own)
    many = sum(len(sample.labels) for sample in rehearsed)
    return int(np.clip(many / few, 1, MAX_REPEATS))
