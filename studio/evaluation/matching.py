"""The one matcher: which detection took which label, under any protocol."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from backends.common.box_ops import xyxy_area
from studio.datasets.labels import Role
from studio.evaluation import kernels
from studio.evaluation.columns import Boxes, Flags, Floats, GroundTruth, Ints
from studio.evaluation.kernels import ABSENT, ABSORBING, FALSE, IGNORED, OPTIONAL, WANTED, Codes
from studio.evaluation.protocols import Protocol
from studio.evaluation.regions import in_ignored_regions

GT_STATUS_OF_ROLE = {
    Role.OBJECT: WANTED,
    Role.DIFFICULT: OPTIONAL,
    Role.CROWD: ABSORBING,
    Role.REGION: ABSORBING,
    Role.OTHER: ABSENT,
}


@dataclass(frozen=True)
class Matches:
    protocol: Protocol
    truth: GroundTruth
    boxes: Boxes
    gt_status: Codes
    """What each label asks of detections, after the protocol's filters."""
    active: Flags
    """The detections that pass those filters."""
    rank: Ints
    """Each detection's place under the protocol's cap."""
    pairs: tuple[Ints, Ints, Floats]
    by_class: list[Ints]
    """Each class's active detections by falling score, ties in image order."""
    excused: Flags
    """Detections that are ignored, not false, when they match nothing."""
    out_of_range: Flags | np.bool_ = np.False_
    """The labels of a size that is not being scored."""

    @cached_property
    def _assigned(self) -> tuple[Codes, Ints]:
        protocol = self.protocol
        unmatched = np.where(self.excused, IGNORED, FALSE).astype(np.int8)
        outcome = np.tile(unmatched, (len(protocol.thresholds), 1))
        partner, unused = np.full(len(self.boxes), -1), np.empty(len(self.boxes), np.int64)
        for i, threshold in enumerate(protocol.thresholds):
            rule = (self.gt_status, threshold, protocol.voc_matching)
            kernels.assign(*self.pairs, *rule, outcome[i], unused if i else partner)
        return outcome, partner

    @property
    def outcome(self) -> Codes:
        """FALSE, HIT or IGNORED, as (thresholds, detections)."""
        return self._assigned[0]

    @property
    def partner(self) -> Ints:
        """The label that each detection took at IoU 0.5, or -1."""
        return self._assigned[1]

    @cached_property
    def counted(self) -> Flags:
        """The labels in the denominator of recall."""
        crowd = (self.gt_status == ABSORBING) & (self.truth.labels.role == Role.CROWD)
        counted_crowd = crowd & ~self.out_of_range & self.protocol.counts_crowds
        return (self.gt_status == WANTED) | counted_crowd

    @cached_property
    def gt_counts(self) -> Ints:
        """Counted labels, as (images, classes)."""
        shape = len(self.truth.samples), len(self.truth.classes)
        cell = (self.truth.image * shape[1] + self.truth.labels.class_id)[self.counted]
        return np.bincount(cell, minlength=shape[0] * shape[1]).reshape(shape)

    def within(self, least_area: float, most_area: float) -> "Matches":
        """Matched again with everything of another size ignored, as COCO's size ranges are."""
        labels = self.truth.labels
        label_area = np.where(np.isnan(labels.area), xyxy_area(labels.xyxy), labels.area)
        label_out, box_out = (
            (size < least_area) | (size > most_area)
            for size in (label_area, xyxy_area(self.boxes.xyxy))
        )
        gt_status = np.where(label_out & (self.gt_status == WANTED), OPTIONAL, self.gt_status)
        return replace(
            self,
            gt_status=gt_status.astype(np.int8),
            excused=self.excused | box_out,
            out_of_range=label_out,
        )


def match(truth: GroundTruth, boxes: Boxes, protocol: Protocol) -> Matches:
    labels = truth.labels
    gt_status = np.array([GT_STATUS_OF_ROLE[role] for role in Role], dtype=np.int8)[labels.role]
    active = np.ones(len(boxes), dtype=bool)
    if protocol.masks_regions:
        masked = in_ignored_regions(truth, labels.xyxy, truth.image)
        gt_status[masked | (labels.role == Role.REGION)] = ABSENT
        active = ~in_ignored_regions(truth, boxes.xyxy, boxes.image)
    group = boxes.class_id if protocol.cap_per_class else np.zeros_like(boxes.class_id)
    rank = kernels.ranks(boxes.image, group, active, len(truth.classes))
    if protocol.cap:
        active &= rank < protocol.cap
    box_xyxy, label_xyxy = boxes.xyxy, labels.xyxy
    if protocol.voc_matching:
        last_pixel = np.array([0, 0, 1, 1])
        box_xyxy, label_xyxy = box_xyxy + last_pixel, np.trunc(label_xyxy.round(6)) + last_pixel
    pairs = kernels.candidates(
        box_xyxy, boxes.class_id, boxes.image, active,
        label_xyxy, labels.class_id, truth.starts, gt_status, protocol.thresholds[0],
    )  # fmt: skip
    by_class = _by_class(boxes, active, len(truth.classes))
    return Matches(protocol, truth, boxes, gt_status, active, rank, pairs, by_class, ~active)


def _by_class(boxes: Boxes, active: Flags, classes: int) -> list[Ints]:
    members = (np.flatnonzero((boxes.class_id == i) & active) for i in range(classes))
    return [rows[np.argsort(-boxes.score[rows], kind="stable")] for rows in members]
