"""How well three boxes find the rest, and how often a click gives the right box."""

from collections.abc import Iterator
from time import process_time

import numpy as np
import supervision as sv

from backends.common.box_ops import Array, xyxy_centres, xyxy_coverage, xyxy_iou, xyxy_sides
from backends.common.errors import NadirError
from studio.assist.click import box_at
from studio.assist.similar import find_similar
from studio.bench.race import Row
from studio.common.progress import Progress, quietly, tracked
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.labels import Labels, Role

EXAMPLES = 3
LEAST_OBJECTS = 8
IOU = 0.5
AIM = 0.15
"""A simulated click strays from the centre by up to this share of the object's sides."""


def three_boxes(dataset: Dataset, most: int = 30, progress: Progress = quietly) -> Row:
    """Average the AP50 of the rest over pairs of an image and a class, from random examples."""
    random = np.random.default_rng(0)
    pairs = list(_crowded(dataset))
    if not pairs:
        raise NadirError(f"{dataset.name} has no image with {LEAST_OBJECTS} objects of one class.")
    chosen = [pairs[i] for i in sorted(random.permutation(len(pairs))[:most])]
    scores = []
    start = process_time()
    for sample, class_id in tracked(chosen, "Finding the rest", progress):
        objects = sample.labels.objects
        xyxy = random.permutation(objects.xyxy[objects.class_id == class_id])
        found = find_similar(sample.path, xyxy[:EXAMPLES])
        scores.append(average_precision(found, xyxy[EXAMPLES:], sample.labels, class_id))
    return {
        "what": f"Three boxes on {dataset.name}",
        "searches": len(chosen),
        "AP50 of the rest": 100 * float(np.mean(scores)),
        "CPU seconds each": (process_time() - start) / len(chosen),
    }


def clicks(dataset: Dataset, most: int = 200, progress: Progress = quietly) -> Row:
    """Click near the centres of random objects, and count the boxes with an IoU of 0.5."""
    random = np.random.default_rng(0)
    objects = [(s.path, box) for s in dataset.samples if s.done for box in s.labels.objects.xyxy]
    if not objects:
        raise NadirError(f"{dataset.name} has no labelled object to click on.")
    chosen = [objects[i] for i in sorted(random.permutation(len(objects))[:most])]
    hits = []
    start = process_time()
    for path, box in tracked(chosen, "Clicking", progress):
        point = xyxy_centres(box) + random.uniform(-AIM, AIM, 2) * xyxy_sides(box)
        hits.append(xyxy_iou(box_at(path, *point).xyxy, box) >= IOU)
    return {
        "what": f"Clicks on {dataset.name}",
        "clicks": len(chosen),
        "first box right, %": 100 * float(np.mean([hit[:1].any() for hit in hits])),
        "any alternative right, %": 100 * float(np.mean([hit.any() for hit in hits])),
        "CPU seconds each": (process_time() - start) / len(chosen),
    }


def _crowded(dataset: Dataset) -> Iterator[tuple[Sample, int]]:
    for sample in dataset.samples:
        counts = np.bincount(sample.labels.objects.class_id) if sample.done else np.zeros(0)
        yield from ((sample, int(i)) for i in np.flatnonzero(counts >= LEAST_OBJECTS))


def average_precision(found: sv.Detections, rest: Array, labels: Labels, class_id: int) -> float:
    """Score one search. Boxes on ignored regions and difficult objects count neither way."""
    optional = labels[(labels.role != Role.OBJECT) & (labels.class_id == class_id)].xyxy
    ignored = xyxy_coverage(found.xyxy[:, None], labels.regions).max(1, initial=0) > IOU
    ignored |= xyxy_iou(found.xyxy[:, None], optional).max(1, initial=0) >= IOU
    overlaps = xyxy_iou(found.xyxy[:, None], rest)
    hits = np.zeros(len(found), bool)
    for index, row in enumerate(overlaps):
        if row.max() >= IOU:
            hits[index] = True
            overlaps[:, row.argmax()] = 0
    hits = hits[hits | ~ignored]
    precision = hits.cumsum() / np.arange(1, len(hits) + 1)
    return float(np.maximum.accumulate(precision[::-1])[::-1][hits].sum() / len(rest))
