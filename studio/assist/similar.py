"""Finding the objects in an image that are like a few examples, before any training."""

import math
from pathlib import Path

import numpy as np
import supervision as sv
from numpy.typing import ArrayLike
from scipy.special import expit

from backends.common.box_ops import (
    Array,
    corners_area,
    corners_shared_area,
    corners_to_xyxy,
    move_points,
    xyxy_area,
    xyxy_iou,
    xyxy_sides,
)
from backends.common.detections import CORNERS, corners_of
from backends.common.nms import nms, oriented_nms
from backends.common.xywhr import xywhr_to_corners
from studio.assist.candidates import find_candidates
from studio.assist.encoder import encoder
from studio.assist.examples import Examples, checked_examples, views_of
from studio.assist.matching import Matcher
from studio.media.picture import Picture, open_picture
from studio.media.window import Window

THRESHOLD = 0.5
"""Where the editor's slider starts."""
LEAST_CONFIDENCE = 0.02
QUICK_PIXELS = 4e6
MOST_PIXELS = 24e6
WINDOW_PIXELS = 8e6
"""These three count pixels after zooming."""
SAME_HULL_IOU = 0.58
SAME_OUTLINE_IOU = 0.33
MOST_DECISIONS = 400
NO_BOXES = np.zeros((0, 4))


def find_similar(
    image_path: str | Path,
    boxes_xyxy: ArrayLike | sv.Detections,
    around: tuple[float, float] | None = None,
) -> sv.Detections:
    """Find the objects that are like the given boxes, best first and without those.

    Examples given as (N, 4, 2) corners give oriented boxes. Of a very large image, only the part
    `around` a point is searched, by default the first example. `metadata["searched"]` has its xyxy.

    >>> boats = find_similar("marina.png", [[410, 300, 452, 321], [380, 512, 421, 535]])
    >>> likely = boats[boats.confidence > 0.5]
    """
    if isinstance(boxes_xyxy, sv.Detections):
        corners = corners_of(boxes_xyxy)
        boxes_xyxy = boxes_xyxy.xyxy if corners is None else corners
    return Search(open_picture(Path(image_path).expanduser()), boxes_xyxy, around).ranked()


class Search:
    """One pass of the network over an image, whose candidates can then be ranked many times."""

    def __init__(self, picture: Picture, boxes: ArrayLike, around: ArrayLike | None = None):
        self.size = picture.size
        self.examples = examples = checked_examples(picture, boxes)
        centre = examples.xywhr[0, :2] if around is None else np.asarray(around)
        self.window = window = search_window(picture.size, examples, centre)
        zoom = np.array(window.zoom)
        pixels = np.ascontiguousarray(picture.read(window))
        views = views_of(picture, examples, zoom.mean())
        encoded = encoder().encode(pixels)
        spacing = 3 if np.median(views.shapes[:, :2].max(1)) > 60 else 2
        matcher = Matcher(encoded.maps, encoder().encode_tile(views.pixels).maps, spacing)
        start = np.array(window[:2])
        placed = move_points(examples.xyxy, zoom, -start * zoom)
        found = find_candidates(pixels, encoded, matcher, views.shapes, placed)
        self.corners = move_points(xywhr_to_corners(found.xywhr), 1 / zoom, start)
        self.xyxy = move_points(found.xyxy, 1 / zoom, start)
        self.descriptors = found.descriptors
        self.logits = found.logits

    def ranked(self, accepted: Array = NO_BOXES, rejected: Array = NO_BOXES) -> sv.Detections:
        """Rank the objects that are not yet decided, learning from the xyxy boxes that are."""
        known = np.vstack([self.examples.xyxy, accepted])
        viewed = corners_to_xyxy(xywhr_to_corners(self.examples.xywhr))
        taught = known[~_overlaps_any(known, viewed)]
        confidence = expit(self.logits + self._correction(taught, rejected))
        hulls = corners_to_xyxy(self.corners) if self.examples.is_oriented else self.xyxy
        inside = hulls.clip(0, self.size * 2)
        decided = self._nearest(np.vstack([known, rejected]))
        is_open = (confidence > LEAST_CONFIDENCE) & (xyxy_area(inside) > xyxy_area(hulls) / 4)
        is_open &= ~_overlaps_any(hulls, np.vstack([known, rejected]))
        # A decided object's own candidate goes first, and takes its duplicates with it.
        priority = np.where(is_open, confidence, -1)
        priority[decided[decided >= 0]] = 2
        order = self._one_per_object(priority)
        order = order[is_open[order] & (priority[order] < 2)]
        order = order[~_is_part_of_any(self.corners[order], self.examples)]
        return sv.Detections(
            inside[order],
            confidence=confidence[order],
            class_id=np.zeros(len(order), int),
            data={CORNERS: self.corners[order]} if self.examples.is_oriented else {},
            metadata={"searched": tuple(self.window[:4])},
        )

    def _one_per_object(self, priority: Array) -> Array:
        """Suppress by outline too, since neighbours on a diagonal share most of their hulls."""
        order = np.flatnonzero(priority > 0)
        order = order[nms(self.xyxy[order], priority[order], 0 * order, SAME_HULL_IOU)]
        return order[
            oriented_nms(self.corners[order], priority[order], 0 * order, SAME_OUTLINE_IOU)
        ]

    def _nearest(self, boxes: Array) -> Array:
        """Give each box's candidate, or -1."""
        overlaps = (xyxy_iou(box, self.xyxy) for box in boxes)
        return np.array([row.argmax() if row.max() > 0.4 else -1 for row in overlaps], dtype=int)

    def _correction(self, accepted: Array, rejected: Array) -> Array:
        """Spread the decisions to boxes of like looks and size, by kernel ridge regression."""
        groups = [self._nearest(boxes[-MOST_DECISIONS:]) for boxes in (accepted, rejected)]
        decided = np.concatenate(groups)
        targets = np.repeat([3.0, -3.0], [len(group) for group in groups])[decided >= 0]
        decided = decided[decided >= 0]
        log_sides = np.log(xyxy_sides(self.xyxy).clip(1))
        unlike_in_size = ((log_sides[:, None] - log_sides[decided]) ** 2).sum(-1)
        kernel = (self.descriptors @ self.descriptors[decided].T).clip(0) ** 2
        kernel = kernel * np.exp(-2 * unlike_in_size)
        return np.asarray(
            kernel @ np.linalg.solve(kernel[decided] + np.eye(len(decided)) / 2, targets)
        )


def search_window(size: tuple[int, int], examples: Examples, centre: Array) -> Window:
    """Choose the zoom that suits the examples, and as much of the image as it allows."""
    short, long = np.exp(np.log(np.sort(examples.xywhr[:, 2:4])).mean(0))
    # Objects that lie side by side must be over two cells apart to have a peak each.
    best = min(max(39 / math.sqrt(short * long), 25 / short), 117 / long, 3)
    area = math.prod(size)
    zoom = float(np.clip(math.sqrt(QUICK_PIXELS / area), 0.6 * best, best))
    whole = min(zoom, math.sqrt(MOST_PIXELS / area))
    if whole >= 0.4 * best:
        return Window.scaled(0, 0, *size, whole)
    allowed = WINDOW_PIXELS / zoom**2
    sides = np.minimum(size, max(math.sqrt(allowed), allowed / min(size))).astype(int)
    start = np.clip(centre - sides / 2, 0, size - sides).astype(int)
    left, top, right, bottom = np.concatenate([start, start + sides]).tolist()
    return Window.scaled(left, top, right, bottom, zoom)


def _overlaps_any(xyxy: Array, others: Array) -> Array:
    overlaps = np.zeros(len(xyxy), bool)
    for box in others:
        overlaps |= xyxy_iou(box, xyxy) > SAME_HULL_IOU
    return overlaps


def _is_part_of_any(corners: Array, examples: Examples) -> Array:
    shared = corners_shared_area(corners[:, None], xywhr_to_corners(examples.xywhr))
    return np.asarray(shared.max(1) > 0.6 * corners_area(corners))
