"""What some models see on one image's labels, and where they see objects that have none."""

from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from backends.common.box_ops import corners_iou, xyxy_coverage, xyxy_iou, xyxy_to_corners
from backends.common.nms import nms, oriented_nms
from studio.datasets.labels import Labels, Role

Array = NDArray[Any]
SAME_OBJECT = 0.5
TIGHT = 0.65
"""The IoU from which a box confirms a label's outline."""
TOUCHING = 0.15
FAINT = 0.2
"""The confidence below which a box stands for no object. Every model's threshold is 0.25 here."""


class Shapes(NamedTuple):
    xyxy: Array
    corners: Array
    """(N, 8), and NaN for upright boxes."""

    def take(self, rows: Array | np.integer) -> "Shapes":
        return Shapes(self.xyxy[rows], self.corners[rows])

    @property
    def oriented(self) -> Array:
        return ~np.isnan(self.corners[:, 0])

    @property
    def polygons(self) -> Array:
        own = self.corners.reshape(-1, 4, 2)
        return np.where(self.oriented[:, None, None], own, xyxy_to_corners(self.xyxy))


class Boxes(NamedTuple):
    """The detections of all models on one image, in the classes of the labels."""

    shapes: Shapes
    confidence: Array
    class_id: Array
    model: Array


class Pairs(NamedTuple):
    """The rows of two sets of shapes that touch."""

    first: Array
    second: Array
    iou: Array

    def above(self, least: float) -> "Pairs":
        return Pairs(*(column[self.iou >= least] for column in self))


class Objects(NamedTuple):
    """One box for each object that the models see."""

    shapes: Shapes
    confidence: Array
    class_id: Array
    model: Array
    label: Array
    """The row of the label that it overlaps most, or -1."""
    iou: Array


def pairs_of(a: Shapes, b: Shapes) -> Pairs:
    """Pair shapes by polygon where both are oriented, and otherwise by hull."""
    tree = shapely.STRtree(shapely.box(*b.xyxy.T))
    first, second = tree.query(shapely.box(*a.xyxy.T))
    iou = xyxy_iou(a.xyxy[first], b.xyxy[second])
    both = a.oriented[first] & b.oriented[second]
    if both.any():
        iou[both] = corners_iou(a.polygons[first[both]], b.polygons[second[both]])
    return Pairs(first, second, iou).above(TOUCHING)


def confidence_by_class(count: int, pairs: Pairs, boxes: Boxes, knows: Array) -> Array:
    """Give (count, classes): each model's best paired box, averaged over those that know the class.

    `knows` is (models, classes).
    """
    best = np.zeros((count, *knows.shape))
    rows = pairs.second
    place = (pairs.first, boxes.model[rows], boxes.class_id[rows])
    np.maximum.at(best, place, boxes.confidence[rows])
    return best.sum(1) / knows.sum(0).clip(1)


def objects_of(boxes: Boxes, labels: Labels, knows: Array) -> Objects:
    """Join the models' boxes into objects, leaving out those in ignored regions and crowds."""
    rows = np.flatnonzero(boxes.confidence >= FAINT)
    rows = rows[_one_for_each_object(boxes.shapes.take(rows), boxes.confidence[rows])]
    ignored = labels.xyxy[np.isin(labels.role, (Role.REGION, Role.CROWD))]
    covered = xyxy_coverage(boxes.shapes.xyxy[rows, None], ignored).sum(1)
    rows = rows[covered < SAME_OBJECT]
    shapes = boxes.shapes.take(rows)
    same = pairs_of(shapes, boxes.shapes).above(SAME_OBJECT)
    seen = confidence_by_class(len(rows), same, boxes, knows)
    on_labels = pairs_of(shapes, Shapes(labels.xyxy, labels.corners))
    label = np.full(len(rows), -1)
    iou = np.zeros(len(rows))
    # Of several values for one place, the last stays.
    order = np.argsort(on_labels.iou)
    label[on_labels.first[order]] = on_labels.second[order]
    iou[on_labels.first[order]] = on_labels.iou[order]
    return Objects(shapes, seen.max(1), seen.argmax(1), boxes.model[rows], label, iou)


def _one_for_each_object(shapes: Shapes, confidence: Array) -> Array:
    one_group = np.zeros(len(confidence), dtype=int)
    if shapes.oriented.any():
        return oriented_nms(shapes.polygons, confidence, one_group, SAME_OBJECT)
    return nms(shapes.xyxy, confidence, one_group, SAME_OBJECT)
