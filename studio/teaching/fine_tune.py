"""One round of learning: check the last model on what is new, then go on training it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from lightning.pytorch import Callback, Trainer

from backends.card import Card
from backends.common.box_ops import xyxy_iou
from backends.common.checkpoint import save_checkpoint
from backends.common.detections import above, joined, take
from backends.common.errors import NadirError
from studio.common.progress import Progress
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.finished import centred_in, disjoint, trained_regions, without
from studio.datasets.predictions import Predictions
from studio.evaluation.assess import assess
from studio.evaluation.kernels import FALSE, HIT
from studio.evaluation.protocols import COCO
from studio.teaching.examples import examples, taught_classes
from studio.teaching.keeping import model_name
from studio.teaching.proposals import detect_around
from studio.teaching.rounds import (
    Check,
    Round,
    folder_of,
    last_round,
    present_classes,
    region_keys,
    save_round,
    weights_of,
)
from studio.training.batches import Batches
from studio.training.callbacks import SeenImages
from studio.training.crops import Crops
from studio.training.few_images import FEW_IMAGES_RECIPE, few_images_scale
from studio.training.fit import build_module, finished_card, fit, initial_network
from studio.training.hardware import Hardware
from studio.training.image_cache import ImageCache
from studio.training.object_sizes import object_sizes
from studio.training.orientation import has_turned_labels, with_orientation
from studio.training.plan import Member
from studio.training.recipe import Recipe
from studio.training.split import TrainValSplit
from studio.workspace.models import Model, find_model

STEPS = 80
THRESHOLD = 0.5
NMS_RANGE = (0.3, 0.6)
NMS_MARGIN = 0.05
NEIGHBOURS_MEASURED = 500


class ProgressCallback(Callback):
    """Reports every step, which is also when a cancelled round ends."""

    def __init__(self, progress: Progress):
        self.progress = progress

    def on_train_batch_end(self, trainer: Trainer, module: Any, *args: Any) -> None:
        self.progress("Learning", module.steps_done, module.recipe.steps)


def learn(dataset: Dataset, start: str, progress: Progress, steps: int = STEPS) -> Round:
    """Train a round and make it the last. `start` names the model that a first round begins at."""
    classes = taught_classes(dataset)
    if not classes:
        raise NadirError("No finished region holds a label yet; finish one that has objects.")
    folder_of(dataset).mkdir(parents=True, exist_ok=True)
    # Two studios may share a workspace.
    with FileLock(folder_of(dataset) / "learning.lock"):
        last = last_round(dataset)
        parent = find_model(str(weights_of(dataset, last.number)) if last else start)
        new = Round(
            number=last.number + 1 if last else 1,
            start=last.start if last else start,
            class_keys=[dataset.class_keys[i] for i in classes],
            regions=region_keys(dataset),
            check=_check(dataset, last, parent.card) if last else None,
        )
        names = [dataset.classes[i] for i in classes]
        samples = examples(dataset, classes)
        recipe = Recipe(steps=steps, **FEW_IMAGES_RECIPE)
        scale = few_images_scale(object_sizes(samples, names), parent.card, recipe.size)
        split = split_of(dataset, names, samples)
        weights = weights_of(dataset, new.number)
        train(split, parent, replace(recipe, scale=scale), weights, progress)
        save_round(dataset, new)
    return new


def split_of(dataset: Dataset, classes: list[str], samples: list[Sample]) -> TrainValSplit:
    """Train on all of some samples. The dataset has none left to validate on."""
    images = len({sample.name for sample in samples})
    data = [{"name": dataset.name, "terms": dataset.terms, "images": images}]
    return TrainValSplit(classes, samples, replace(dataset, samples=[]), data, [])


def train(
    split: TrainValSplit, parent: Model, recipe: Recipe, weights: Path, progress: Progress
) -> None:
    """Fine-tune a model with the trainer, and save it."""
    progress("Learning", 0, recipe.steps)
    images = ImageCache(split.training)
    source = Crops(images, recipe)
    turned = has_turned_labels(replace(split.validation, samples=images.samples))
    settings = {"threshold": THRESHOLD, "auto_scale": False, "tile": Card("", []).tile}
    settings["nms_iou"] = NMS_RANGE[0] if turned else _nms_iou(images)
    member = Member(model_name(split.validation), parent.card.architecture, card=settings)
    [member] = with_orientation([member], None, turned)
    network, card = initial_network(member, Path(parent.source), split, source, recipe)
    module = build_module(network, Batches(source, recipe, card.steps), Hardware())
    fit(module, None, [ProgressCallback(progress)], Hardware())
    seen = SeenImages(replace(split, training=[s for s in split.training if s.has_finished_part]))
    save_checkpoint(module.averaged_network(), finished_card(card, module, seen, []), weights)


def _nms_iou(images: ImageCache) -> float:
    """Suppress boxes that overlap more than labelled neighbours do."""
    overlaps = []
    for objects in images.objects:
        xyxy = objects.xyxy[:NEIGHBOURS_MEASURED]
        ious = xyxy_iou(xyxy[:, None], xyxy) * (1 - np.eye(len(xyxy)))
        overlaps += ious.max(1, initial=0).tolist()
    return round(float(np.clip(np.percentile(overlaps, 90) + NMS_MARGIN, *NMS_RANGE)), 2)


def _unlearned(dataset: Dataset, card: Card) -> list[Sample]:
    """Select the finished ground that no round has seen, unlike a region finished again."""
    learned = trained_regions(card.trained_on)
    return [
        replace(sample, done=False, finished=new)
        for sample in dataset.samples
        if sample.finished and sample.path.is_file() and sample.content_hash not in card.trained_on
        if (new := without(sample.finished, learned.get(sample.content_hash, [])))
    ]


def _check(dataset: Dataset, last: Round, card: Card) -> Check | None:
    """Score the last model on what was finished since."""
    samples = _unlearned(dataset, card)
    classes = present_classes(dataset, last)
    if not samples or None in classes:
        return None
    weights = weights_of(dataset, last.number)
    found = {}
    for sample in samples:
        regions = disjoint(sample.finished)
        parts = [above(detect_around(weights, sample, region), THRESHOLD) for region in regions]
        own = zip(parts, regions, strict=True)
        found[sample.name] = joined([take(part, centred_in(part.xyxy, [r])) for part, r in own])
    names = [dataset.classes[i] for i in classes if i is not None]
    predictions = Predictions("taught", names, found)
    [result] = assess(dataset, samples, [predictions], replace(COCO, cap=None), [])
    outcome = result.matches.outcome[0]
    objects = result.matches.gt_counts.sum()
    return Check(int(objects), int((outcome == HIT).sum()), int((outcome == FALSE).sum()))
