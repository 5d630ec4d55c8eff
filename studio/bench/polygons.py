"""Scoring oriented boxes against supervision, each with its input in memory."""

from pathlib import Path
from typing import Any

import numpy as np
import supervision as sv
from supervision.metrics import MeanAveragePrecision, MetricTarget

from backends.common.box_ops import corners_to_xyxy, corners_turned, cxcywh_to_xyxy, xyxy_to_corners
from backends.common.detections import CORNERS
from studio.bench.race import Row, Setup, race
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.labels import Label, Labels
from studio.datasets.predictions import Predictions
from studio.evaluation.assess import assess
from studio.evaluation.protocols import COCO

IMAGES = 200
OBJECTS = 60
DETECTIONS = 200
CLASSES = ["small-vehicle", "large-vehicle", "ship", "plane", "harbor"]
"""No class has over 100 boxes in an image, where supervision would stop counting."""


def polygons(setup: Setup, images: int = IMAGES) -> list[Row]:
    """Time COCO's ten thresholds and three sizes, which both compute."""
    random = np.random.default_rng(0)
    labelled, found = zip(*(_image(random) for _ in range(images)), strict=True)
    samples = [Sample(f"{i:05}.png", Path(), _labels(own)) for i, own in enumerate(labelled)]
    dataset = Dataset("simulated", Path(), "dota", CLASSES, samples)
    run = Predictions("model", CLASSES, dict(zip(dataset.by_name, found, strict=True)))
    scores = {}

    def ours() -> None:
        scores["Nadir"] = assess(dataset, samples, [run], COCO, [])[0].metrics["AP"]

    def theirs() -> None:
        metric = MeanAveragePrecision(metric_target=MetricTarget.ORIENTED_BOUNDING_BOXES)
        scores["supervision"] = 100 * metric.update(list(found), list(labelled)).compute().map50_95

    ours()
    rows = race(setup, {"Nadir": ours, "supervision": theirs})
    return [{"images": images, **row, "AP": scores[row["what"]]} for row in rows]


def _image(random: np.random.Generator) -> tuple[sv.Detections, sv.Detections]:
    """Make an image's labels, and two noisy detections on each among clutter."""
    objects = _boxes(random, OBJECTS)
    class_id = random.integers(len(CLASSES), size=OBJECTS)
    near = np.tile(objects, (2, 1))
    near[:, :4] += near[:, 3:4] * random.normal(0, 0.12, (len(near), 4)).clip(-0.5, 0.5)
    near[:, 4] += random.normal(0, 0.08, len(near))
    clutter = DETECTIONS - len(near)
    found = _detections(
        np.vstack([near, _boxes(random, clutter)]),
        np.r_[class_id, class_id, random.integers(len(CLASSES), size=clutter)],
    )
    found.confidence = np.r_[random.beta(2, 4, len(near)), random.beta(1, 8, clutter)]
    return _detections(objects, class_id), found


def _boxes(random: np.random.Generator, count: int) -> Any:
    """Draw rows of centre, length, width and angle."""
    width = random.lognormal(2.7, 0.5, count)
    length = width * random.uniform(1, 5, count)
    centre = random.uniform(0, 1024, (count, 2))
    return np.column_stack([centre, length, width, random.uniform(0, np.pi, count)])


def _detections(boxes: Any, class_id: Any) -> sv.Detections:
    corners = corners_turned(xyxy_to_corners(cxcywh_to_xyxy(boxes)), boxes[:, 4])
    return sv.Detections(corners_to_xyxy(corners), class_id=class_id, data={CORNERS: corners})


def _labels(boxes: Any) -> Labels:
    rows = zip(boxes.xyxy, boxes.class_id, boxes.data[CORNERS].reshape(-1, 8), strict=True)
    return Labels.of(Label(xyxy, class_id, corners=corners) for xyxy, class_id, corners in rows)
