"""The box of the object under a click: from the detector where it sees one, otherwise from SAM."""

import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import supervision as sv

from backends.common.box_ops import (
    Array,
    corners_to_xyxy,
    move_points,
    xyxy_centres,
    xyxy_iou,
    xyxy_sides,
)
from backends.common.detections import CORNERS
from backends.common.errors import NadirError
from backends.common.nms import nms
from backends.common.xywhr import xywhr_to_corners
from studio.assist import sam
from studio.assist.encoder import encoder
from studio.assist.orientation import oriented_within
from studio.assist.patches import patch_around
from studio.assist.sam_weights import cached_weights, fetch_weights
from studio.common.progress import Progress, quietly
from studio.media.picture import Picture, open_picture

DETECTOR_SIDE = 224
DETECTOR_WINDOWS = (80, 160, 384)
SAM_WINDOWS = (128, 448, 1568)
"""Sides in the image's pixels. SAM takes the next while its best mask does not fit."""
SURE = 0.1
"""From this score up, the detector's box is taken without asking SAM."""
FAINTEST = 0.004
SAM_WEIGHT = 0.06
"""The score of a perfect mask. Even a faint box of the detector's is often the better one."""
AIM = 0.16
"""The usual distance of a click from its object's centre, as a share of the object's sides."""
SAME_BOX_IOU = 0.55
DISTINCT_IOU = 0.7
MOST_ALTERNATIVES = 6


class Alternative(NamedTuple):
    xyxy: Array
    score: float
    corners: Array | None = None
    """SAM's have them."""


def box_at(
    image_path: str | Path,
    x: float,
    y: float,
    oriented: bool = False,
    progress: Progress = quietly,
) -> sv.Detections:
    """Give the boxes that a click at this pixel may mean, best first. There may be none.

    Where the detector sees nothing, SAM is asked, and downloaded the first time. If that fails,
    the detector's faint guesses come with a warning, and without any a NadirError is raised.

    >>> left, top, right, bottom = box_at("marina.png", 431, 310).xyxy[0]
    """
    click = Click(open_picture(Path(image_path).expanduser()), x, y)
    if not click.is_sure:
        try:
            click.ask_sam(cached_weights() or fetch_weights(progress))
        except NadirError as error:
            if not click.alternatives:
                raise
            warnings.warn(str(error), stacklevel=2)
    return click.ranked(oriented)


class Click:
    """The alternatives for one click, which begin as the detector's."""

    def __init__(self, picture: Picture, x: float, y: float):
        self.picture = picture
        self.point = _checked_point(picture, x, y)
        self.alternatives = self._detected()

    @property
    def is_sure(self) -> bool:
        return any(each.score >= SURE for each in self.alternatives)

    def ask_sam(self, weights: Path) -> None:
        """Add SAM's outlines. One that the detector also saw gains that box's score."""
        model = sam.load_sam(weights)
        detected = list(self.alternatives)
        for window in SAM_WINDOWS:
            zoom = sam.SIDE / window
            outlines = model.outlines(patch_around(self.picture, self.point, zoom, sam.SIDE))
            whole = [each for each in outlines if min(*each.xyxy, *(sam.SIDE - each.xyxy)) >= 2]
            for outline in whole:
                xyxy = move_points(outline.xyxy, 1 / zoom, self.point - window / 2)
                corners = move_points(outline.corners, 1 / zoom, self.point - window / 2)
                agreeing = [d.score for d in detected if xyxy_iou(d.xyxy, xyxy) > DISTINCT_IOU]
                own = SAM_WEIGHT * outline.quality * self._centredness(xyxy, 1.5 * AIM)
                score = float(own) + max(agreeing, default=0)
                self.alternatives.append(Alternative(xyxy, score, corners))
            best = max(outlines, key=lambda each: each.quality, default=None)
            if any(each is best for each in whole) or window > max(self.picture.size):
                break

    def ranked(self, oriented: bool = False) -> sv.Detections:
        if not self.alternatives:
            return sv.Detections.empty()
        xyxy = np.array([each.xyxy for each in self.alternatives]).clip(0, self.picture.size * 2)
        scores = np.array([each.score for each in self.alternatives])
        order = nms(xyxy, scores, np.zeros(len(xyxy), int), DISTINCT_IOU)[:MOST_ALTERNATIVES]
        found = sv.Detections(xyxy[order], confidence=scores[order].clip(0, 1), class_id=0 * order)
        if oriented:
            estimates = xywhr_to_corners(oriented_within(self.picture, found.xyxy))
            given = [self.alternatives[i].corners for i in order]
            corners = np.array(
                [e if g is None else g for g, e in zip(given, estimates, strict=True)]
            )
            found.data[CORNERS] = corners
            found.xyxy = corners_to_xyxy(corners).clip(0, self.picture.size * 2)
        return found

    def _detected(self) -> list[Alternative]:
        """Cluster the detector's candidates. A cluster scores the mean of each zoom's best."""
        by_window = [self._candidates(window) for window in DETECTOR_WINDOWS]
        xyxy, weights = (np.concatenate(parts) for parts in zip(*by_window, strict=True))
        support = np.mean(
            [
                ((xyxy_iou(xyxy[:, None], boxes) > SAME_BOX_IOU) * own).max(1, initial=0)
                for boxes, own in by_window
            ],
            axis=0,
        )
        best = nms(xyxy, support + weights / 10, np.zeros(len(xyxy), int), 0.5)
        best = best[support[best] > FAINTEST]
        votes = (xyxy_iou(xyxy[best, None], xyxy) > 0.5) * weights
        voted = votes @ xyxy / votes.sum(1, keepdims=True)
        return list(map(Alternative, voted, support[best].tolist()))

    def _candidates(self, window: int) -> tuple[Array, Array]:
        """Give the boxes around the click at one zoom, each weighed by how it is centred on it."""
        zoom = DETECTOR_SIDE / window
        encoded = encoder().encode_tile(patch_around(self.picture, self.point, zoom, DETECTOR_SIDE))
        xyxy = move_points(encoded.xyxy, 1 / zoom, self.point - window / 2)
        holds = ((xyxy[:, :2] < self.point) & (self.point < xyxy[:, 2:])).all(1)
        return xyxy[holds], encoded.scores[holds].sum(1) * self._centredness(xyxy[holds], AIM)

    def _centredness(self, xyxy: Array, spread: float) -> Array:
        offsets = (xyxy_centres(xyxy) - self.point) / xyxy_sides(xyxy)
        return np.asarray(np.exp(-(offsets**2).sum(-1) / (2 * spread**2)))


def _checked_point(picture: Picture, x: float, y: float) -> Array:
    try:
        point = np.array([float(x), float(y)])
    except (TypeError, ValueError):
        raise NadirError("The click is not a place; give its x and y in pixels.") from None
    if not ((point >= 0) & (point <= picture.size)).all():
        width, height = picture.size
        raise NadirError(
            f"The click at {point[0]:g}, {point[1]:g} lies outside the image, which is "
            f"{width} × {height} pixels; click on the image."
        )
    return point
