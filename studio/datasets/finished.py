"""Finished regions: the rectangles of an image in which every object is labelled.

An object belongs to a region when the centre of its box lies in it. Outside the regions of an
image that is not done, nothing is an object to find and nothing is background.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise, product

import numpy as np
from numpy.typing import NDArray

from backends.common.box_ops import Array, xyxy_area, xyxy_centres, xyxy_intersection, xyxy_iou
from studio.datasets.dataset import Sample
from studio.datasets.labels import Labels, Role

Box = Sequence[float]
SAME_OBJECT = 0.5
"""The IoU from which a box is taken to be on a label."""


def centred_in(xyxy: Array, regions: Iterable[Box]) -> NDArray[np.bool_]:
    """Tell which boxes have their centre in any of the regions."""
    centres = xyxy_centres(xyxy)
    inside = np.zeros(len(xyxy), dtype=bool)
    for region in regions:
        inside |= ((centres >= region[:2]) & (centres < region[2:])).all(1)
    return inside


def finished_boxes(sample: Sample) -> list[Box]:
    """List the completely labelled rectangles, which for a done image is the image."""
    return [(0, 0, *sample.size)] if sample.done else list(sample.finished)


def as_scored(sample: Sample) -> Sample:
    """Make the objects outside the finished regions optional. Every row keeps its place."""
    if sample.done:
        return sample
    labels = sample.labels
    outside = ~centred_in(labels.xyxy, sample.finished)
    optional = outside & np.isin(labels.role, (Role.OBJECT, Role.CROWD))
    role = np.where(optional, Role.DIFFICULT, labels.role)
    return replace(sample, labels=replace(labels, role=role))


def can_be_judged(xyxy: Array, sample: Sample) -> NDArray[np.bool_]:
    """Tell which detections are in a finished part, or on an object that belongs to one."""
    if sample.done:
        return np.ones(len(xyxy), dtype=bool)
    judged = centred_in(xyxy, sample.finished)
    objects = sample.labels.objects.xyxy
    for box in objects[centred_in(objects, sample.finished)]:
        judged |= xyxy_iou(xyxy, box) >= SAME_OBJECT
    return judged


def labels_within(labels: Labels, frame: Box) -> Labels:
    """Give the labels that belong to a rectangle, clipped to it and in its own pixels."""
    clipped = xyxy_intersection(labels.xyxy, np.array(frame))
    is_ignored = np.isin(labels.role, (Role.REGION, Role.CROWD))
    kept = np.where(is_ignored, xyxy_area(clipped) > 0, centred_in(labels.xyxy, [frame]))
    return replace(labels, xyxy=clipped)[kept].transformed(offset=(-frame[0], -frame[1]))


def without(boxes: Iterable[Box], holes: Iterable[Box]) -> list[Box]:
    """Cover what is left of some rectangles when others are taken out, with smaller ones."""
    left = list(boxes)
    for hole in holes:
        left = [piece for box in left for piece in _around(box, hole)]
    return left


def _around(box: Box, hole: Box) -> list[Box]:
    left, top, right, bottom = box
    upper = max(top, hole[1])
    lower = min(bottom, hole[3])
    if upper >= lower or max(left, hole[0]) >= min(right, hole[2]):
        return [box]
    sides = [
        (left, top, right, upper),
        (left, lower, right, bottom),
        (left, upper, hole[0], lower),
        (hole[2], upper, right, lower),
    ]
    return [side for side in sides if side[0] < side[2] and side[1] < side[3]]


def disjoint(boxes: Sequence[Box]) -> list[Box]:
    """Cover the same ground with rectangles that do not overlap."""
    return [piece for i, box in enumerate(boxes) for piece in without([box], boxes[:i])]


def in_pieces(box: Box, longest: int) -> list[tuple[int, int, int, int]]:
    """Cut a rectangle into equal ones of whole pixels, with no side over `longest`."""
    spans = []
    for start, end in (box[0::2], box[1::2]):
        edges = np.linspace(start, end, math.ceil((end - start) / longest) + 1)
        spans.append(list(pairwise(np.unique(edges.round().astype(int)).tolist())))
    return [(left, top, right, bottom) for (left, right), (top, bottom) in product(*spans)]


def training_marks(sample: Sample) -> list[str]:
    """Name what a model learns from an image, for its card: a content hash, or `hash@region`."""
    if sample.done:
        return [sample.content_hash]
    return [f"{sample.content_hash}@{','.join(map(str, box))}" for box in sample.finished]


def trained_regions(marks: Iterable[str]) -> dict[str, list[Box]]:
    """Give, by content hash, the regions among some cards' `trained_on`."""
    regions: dict[str, list[Box]] = {}
    for mark in marks:
        image, _, box = mark.partition("@")
        if box:
            regions.setdefault(image, []).append([float(side) for side in box.split(",")])
    return regions


def unseen_part(sample: Sample, trained: Sequence[Box]) -> Sample:
    """Take the regions that a model trained on out of an image's finished part."""
    return replace(sample, done=False, finished=without(finished_boxes(sample), trained))
