"""The boxes that a model proposes in one tile, and which of them answers for an object."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import supervision as sv
from numpy.typing import NDArray

from backends.card import Card
from backends.common.box_ops import Array
from backends.common.detections import above, corners_of
from backends.common.outlines import outline_iou
from studio.explain.canvas import CLASS, SCORE, Rows, outline_in
from studio.explain.settings import Settings
from studio.inference.objects import one_per_object

SAME_OBJECT_IOU = 0.5


class Match(NamedTuple):
    candidate: int
    class_id: int
    score: float
    iou: float


@dataclass(frozen=True)
class TileCandidates:
    outlines: NDArray[np.floating]
    """(N, 4) xyxy or (N, 4, 2) corners, in the tile's pixels."""
    scores: NDArray[np.floating]
    """(N, classes)."""

    @classmethod
    def of(cls, found: sv.Detections, classes: int) -> "TileCandidates":
        """Recover what can be known of the candidates from a detector that gives only boxes."""
        rows = as_rows(found)
        outlines, candidate = np.unique(outline_in(rows), axis=0, return_inverse=True)
        scores = np.zeros((len(outlines), classes))
        np.maximum.at(scores, (candidate.ravel(), rows[:, CLASS].astype(int)), rows[:, SCORE])
        return cls(outlines, scores)

    def best_for(self, box: Rows, classes: list[int]) -> Match | None:
        """Find the best candidate of these classes for a box, however faint."""
        iou = np.nan_to_num(outline_iou(self.outlines, outline_in(box).astype(self.outlines.dtype)))
        if not iou.any():
            return None
        near = np.flatnonzero(iou >= min(SAME_OBJECT_IOU, iou.max()))
        scores = self.scores[near][:, classes]
        row, column = divmod(int((scores * iou[near, None]).argmax()), len(classes))
        index = int(near[row])
        return Match(index, classes[column], float(scores[row, column]), float(iou[index]))

    def sources_of(self, detections: Rows) -> list[Match | None]:
        """Find the candidate that became each detection, or None if this tile has no such one."""
        # Runtimes differ a little in their scores, and merging tiles can change an outline.
        least = detections[:, SCORE] / 2
        strong = np.flatnonzero(self.scores.max(1) >= least.min(initial=1))
        return [
            self._source(strong, detection, floor)
            for detection, floor in zip(detections, least, strict=True)
        ]

    def _source(self, among: NDArray[np.intp], detection: Rows, least: float) -> Match | None:
        class_id = int(detection[CLASS])
        among = among[self.scores[among, class_id] >= least]
        iou = outline_iou(self.outlines[among], outline_in(detection))
        if iou.max(initial=0) < SAME_OBJECT_IOU:
            return None
        index = int(among[iou.argmax()])
        return Match(index, class_id, float(self.scores[index, class_id]), float(iou.max()))


def as_rows(found: sv.Detections) -> Rows:
    if not len(found):
        return np.empty((0, 6))
    assert found.confidence is not None and found.class_id is not None
    columns = [found.xyxy, found.confidence, found.class_id]
    if (corners := corners_of(found)) is not None:
        columns.append(corners.reshape(-1, 8))
    return np.column_stack(columns).astype(np.float64)


def rows_iou(a: Rows, b: Rows) -> Array:
    """Return the overlap of each pair of rows, by their corners if both have them."""
    return outline_iou(outline_in(a), outline_in(b))


def on_screen(found: sv.Detections, card: Card, settings: Settings) -> Rows:
    """Return the detections that a user with these settings sees."""
    sure = above(found, settings.threshold(card.threshold))
    return as_rows(one_per_object(sure, card.classes) if settings.one_per_object else sure)


def scores_for(targets: Rows, found: Rows) -> NDArray[np.float64]:
    """Return each target's best score among boxes of its class that fit it, or 0."""
    fits = rows_iou(targets[:, None], found) >= SAME_OBJECT_IOU
    fits &= targets[:, None, CLASS] == found[:, CLASS]
    return np.asarray((fits * found[:, SCORE]).max(1, initial=0))
