"""How many of the review queue's items are real, on labels into which errors were planted."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from backends.common.box_ops import xyxy_iou, xyxy_sides
from studio.annotation.review import queue_of
from studio.bench.race import Row, Setup
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.labels import Label, Labels, Role
from studio.datasets.predictions import Predictions
from studio.datasets.revisions import Json
from studio.inference.predict import predict
from studio.workspace.datasets import open_dataset
from studio.workspace.models import find_model

ACTIONS = {"add": "missing", "relabel": "wrong class", "move": "loose", "remove": "spurious"}
SHARE = 0.01
"""Of the objects, for each kind of error."""
LOOSE_IOU = (0.25, 0.55)
DEPTHS = (25, 50, 100, 200)
Box = NDArray[np.float64]


class Planted(NamedTuple):
    image: str
    action: str
    """What mends it."""
    box: Box
    """The right box, or the spurious one."""
    class_key: str


def review(setup: Setup) -> list[Row]:
    """Plant errors `setup.repeats` times over, and give the queue's mean precision and recall."""
    dataset = open_dataset(setup.dataset)
    samples = [sample for sample in dataset.samples if sample.done]
    found = predict(find_model(setup.model), samples, progress=setup.progress)
    return measure(dataset, samples, [found], setup.repeats)


def measure(
    dataset: Dataset, samples: list[Sample], models: list[Predictions], repeats: int
) -> list[Row]:
    """An item is right if taking it mends a planted error. One on the labels' own errors is not."""
    trials = [_trial(dataset, samples, models, seed) for seed in range(repeats)]
    rows = []
    for part in trials[0]:
        items, right, planted = np.mean([trial[part] for trial in trials], axis=0).tolist()
        rows.append(
            {
                "part of the queue": part,
                "items": items,
                "planted": planted,
                "precision": 100 * right / items if items else None,
                "recall": 100 * right / planted if planted else None,
            }
        )
    return rows


def _trial(
    dataset: Dataset, samples: list[Sample], models: list[Predictions], seed: int
) -> dict[str, tuple[int, int, int]]:
    """Count, for each part of the queue, its items, the right ones and the planted errors."""
    random = np.random.default_rng(seed)
    spoiled, by_image = zip(*(plant(s, dataset.class_keys, random) for s in samples), strict=True)
    planted = [error for errors in by_image for error in errors]
    items = queue_of(dataset, list(spoiled), models)["items"]
    unmended = dict(enumerate(planted))
    right = []
    for item in items:
        mended = next((i for i, error in unmended.items() if _mends(item, error)), -1)
        right.append(unmended.pop(mended, None) is not None)
    counts = {f"first {n}": (len(right[:n]), sum(right[:n]), len(planted)) for n in DEPTHS}
    counts["all"] = (len(right), sum(right), len(planted))
    for action, kind in ACTIONS.items():
        own = [hit for hit, item in zip(right, items, strict=True) if item["action"] == action]
        counts[kind] = (len(own), sum(own), sum(error.action == action for error in planted))
    return counts


def _mends(item: Json, error: Planted) -> bool:
    if (item["image"], item["action"]) != (error.image, error.action):
        return False
    if error.action in ("add", "relabel") and item["class"] != error.class_key:
        return False
    return bool(xyxy_iou(np.array(item["box"]), error.box) >= 0.5)


def plant(
    sample: Sample, keys: list[str], random: np.random.Generator
) -> tuple[Sample, list[Planted]]:
    """Drop, relabel and loosen some of an image's objects, and copy some onto bare ground."""
    rows = []
    planted = []
    for label in sample.labels:
        draw = int(random.random() / SHARE)
        if label.role != Role.OBJECT or draw >= len(ACTIONS):
            rows.append(label)
            continue
        action = list(ACTIONS)[draw]
        spoiled = _spoiled(label, action, sample, len(keys), random)
        rows += spoiled
        if spoiled != [label]:
            box = np.array((spoiled[-1] if action == "remove" else label).xyxy)
            planted.append(Planted(sample.name, action, box, keys[label.class_id]))
    return replace(sample, labels=Labels.of(rows)), planted


def _spoiled(
    label: Label, action: str, sample: Sample, classes: int, random: np.random.Generator
) -> list[Label]:
    """Give what stands in a label's place. It is the label itself if the error cannot be made."""
    box = np.array(label.xyxy)
    sides = np.tile(xyxy_sides(box), 2)
    if action == "add":
        return []
    if action == "relabel":
        others = [i for i in range(classes) if i != label.class_id]
        return [label._replace(class_id=int(random.choice(others)))] if others else [label]
    upright = Label(label.xyxy, label.class_id)
    if action == "move":
        tries = box + sides * random.uniform(-0.45, 0.45, (50, 4))
        iou = xyxy_iou(tries, box)
        loose = tries[(iou >= LOOSE_IOU[0]) & (iou <= LOOSE_IOU[1])]
        return [upright._replace(xyxy=loose[0].tolist())] if len(loose) else [label]
    places = random.random((50, 2)) * (sample.size - sides[:2])
    tries = np.hstack([places, places + sides[:2]])
    bare = tries[~xyxy_iou(tries[:, None], sample.labels.xyxy).any(1)]
    return [label, *(upright._replace(xyxy=each.tolist()) for each in bare[:1])]
