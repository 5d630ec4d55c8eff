"""The one matcher: which detection took which label, under any protocol."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from studio.datasets.finished import can_be_judged
from studio.datasets.labels import Role
from studio.evaluation import kernels
from studio.evaluation.columns import Boxes, Flags, GroundTruth, Ints
from studio.evaluation.geometry import HULL, ORIENTED
from studio.evaluation.kernels import (
    ABSENT,
    ABSORBING,
    FALSE,
    HIT,
    IGNORED,
    OPTIONAL,
    WANTED,
    Codes,
    Pairs,
)
from studio.evaluation.protocols import Protocol
from studio.evaluation.ranking import Ranking
from studio.evaluation.regions import in_ignored_regions
from studio.evaluation.shapes import Shapes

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
    label_shapes: Shapes
    box_shapes: Shapes
    """The labels and the detections in the geometry that is matched, row for row."""
    gt_status: Codes
    """What each label asks of detections, after the protocol's filters."""
    active: Flags
    """The detections that pass those filters."""
    rank: Ints
    """Each detection's place under the protocol's cap."""
    pairs: Pairs
    """By detection, and then by falling overlap."""
    ranking: Ranking
    excused: Flags
    """Detections that are ignored, not false, when they match nothing."""
    out_of_range: Flags | np.bool_ = np.False_
    """The labels of a size that is not being scored."""

    @property
    def geometry(self) -> str:
        return ORIENTED if self.label_shapes.oriented else HULL

    @property
    def title(self) -> str:
        """Name the protocol, and the geometry wherever there are corners to choose it for."""
        title = f"{self.protocol.title} protocol"
        if self.geometry == ORIENTED:
            return f"{title}, oriented boxes"
        is_plain = self.boxes.corners is None and np.isnan(self.truth.labels.corners[:, 0]).all()
        return title if is_plain else f"{title}, upright hulls"

    @property
    def by_class(self) -> list[Ints]:
        """Each class's active detections by falling score, ties in image order."""
        return self.ranking.by_class

    @cached_property
    def taken(self) -> list[Pairs]:
        """For each threshold, the detections that took a label."""
        status = self.gt_status
        voc = self.protocol.voc_matching
        is_second_best = status == ABSORBING if voc else status != WANTED
        is_exclusive = status == WANTED if voc else status != ABSORBING
        preference = 2 * self.pairs.box + is_second_best[self.pairs.label]
        pairs = self.pairs.take(np.argsort(preference, kind="stable"))
        taken = []
        for threshold in self.protocol.thresholds:
            enough = pairs.overlap > threshold if voc else pairs.overlap >= threshold
            pairs = pairs.take(np.flatnonzero(enough))
            # In VOC's matching the nearest label decides, even if it is taken.
            offers = pairs.take(np.flatnonzero(kernels.firsts(pairs.box))) if voc else pairs
            taken.append(offers.take(kernels.assign(offers.box, offers.label, is_exclusive)))
        return taken

    @cached_property
    def outcome(self) -> Codes:
        """FALSE, HIT or IGNORED, as (thresholds, detections)."""
        return self._outcome(self.excused, lambda rows: rows)

    @cached_property
    def contender_outcome(self) -> Codes:
        """The columns of `outcome` that belong to the ranking's contenders, in their order."""
        return self._outcome(self.excused[self.ranking.contenders], self.ranking.column.take)

    def _outcome(self, excused: Flags, columns_of: Callable[[Ints], Ints]) -> Codes:
        unmatched = np.where(excused, np.int8(IGNORED), np.int8(FALSE))
        outcome = np.tile(unmatched, (len(self.taken), 1))
        of_label = np.where(self.gt_status == WANTED, np.int8(HIT), np.int8(IGNORED))
        for row, pairs in zip(outcome, self.taken, strict=True):
            row[columns_of(pairs.box)] = of_label[pairs.label]
        return outcome

    @cached_property
    def partner(self) -> Ints:
        """The label that each detection took at IoU 0.5, or -1."""
        partner = np.full(len(self.boxes), -1)
        partner[self.taken[0].box] = self.taken[0].label
        return partner

    @cached_property
    def counted(self) -> Flags:
        """The labels in the denominator of recall."""
        crowd = (self.gt_status == ABSORBING) & (self.truth.labels.role == Role.CROWD)
        counted_crowd = crowd & ~self.out_of_range & self.protocol.counts_crowds
        return (self.gt_status == WANTED) | counted_crowd

    @cached_property
    def positives(self) -> Ints:
        """Counted labels of each class."""
        class_id = self.truth.labels.class_id[self.counted]
        return np.bincount(class_id, minlength=len(self.truth.classes))

    @cached_property
    def gt_counts(self) -> Ints:
        """Counted labels, as (images, classes)."""
        shape = len(self.truth.samples), len(self.truth.classes)
        cell = (self.truth.image * shape[1] + self.truth.labels.class_id)[self.counted]
        return np.bincount(cell, minlength=shape[0] * shape[1]).reshape(shape)

    def on(self, images: Flags) -> "Matches":
        """Ignore the labels and detections of all but some images."""
        elsewhere = ~images[self.truth.image]
        return replace(
            self,
            gt_status=np.where(elsewhere, np.int8(ABSENT), self.gt_status),
            pairs=self.pairs.take(np.flatnonzero(~elsewhere[self.pairs.label])),
            excused=self.excused | ~images[self.boxes.image],
        )

    def within(self, least_area: float, most_area: float) -> "Matches":
        """Matched again with everything of another size ignored, as COCO's size ranges are."""
        labels = self.truth.labels
        # Converters state the area of an oriented box's hull as often as its own.
        is_measured = np.isnan(labels.area) | (self.geometry == ORIENTED)
        label_area = np.where(is_measured, self.label_shapes.area, labels.area)
        label_out, box_out = (
            (size < least_area) | (size > most_area) for size in (label_area, self.box_shapes.area)
        )
        gt_status = np.where(label_out & (self.gt_status == WANTED), OPTIONAL, self.gt_status)
        return replace(
            self,
            gt_status=gt_status.astype(np.int8),
            excused=self.excused | box_out,
            out_of_range=label_out,
        )


def match(truth: GroundTruth, boxes: Boxes, protocol: Protocol, geometry: str = HULL) -> Matches:
    labels = truth.labels
    label_shapes = Shapes.upright(labels.xyxy, labels.class_id, truth.image)
    box_shapes = Shapes.upright(boxes.xyxy, boxes.class_id, boxes.image)
    if geometry == ORIENTED:
        label_shapes = label_shapes.with_corners(labels.corners)
        box_shapes = box_shapes.with_corners(boxes.corners)
    gt_status = np.array([GT_STATUS_OF_ROLE[role] for role in Role], dtype=np.int8)[labels.role]
    active = np.ones(len(boxes), dtype=bool)
    if protocol.masks_regions:
        is_region = labels.role == Role.REGION
        regions = label_shapes.take(is_region)
        gt_status[in_ignored_regions(label_shapes, regions, truth.samples) | is_region] = ABSENT
        active = ~in_ignored_regions(box_shapes, regions, truth.samples)
    for image in truth.partly_labelled:
        own = slice(*boxes.image.searchsorted([image, image + 1]))
        active[own] &= can_be_judged(boxes.xyxy[own], truth.samples[image])
    group = boxes.class_id if protocol.cap_per_class else np.zeros_like(boxes.class_id)
    rank = kernels.ranks(boxes.image, group, active)
    if protocol.cap:
        active &= rank < protocol.cap
    pairs = _pairs(box_shapes, active, label_shapes, gt_status, protocol)
    ranking = Ranking(boxes, active, len(truth.classes), pairs.box)
    return Matches(
        protocol,
        truth,
        boxes,
        label_shapes,
        box_shapes,
        gt_status,
        active,
        rank,
        pairs,
        ranking,
        excused=~active,
    )


def _pairs(
    boxes: Shapes, active: Flags, labels: Shapes, gt_status: Codes, protocol: Protocol
) -> Pairs:
    # DOTA's Task 1, unlike its Task 2, measures shapes exactly.
    if protocol.voc_matching and not labels.oriented:
        last_pixel = np.array([0, 0, 1, 1])
        boxes = replace(boxes, xyxy=boxes.xyxy + last_pixel)
        labels = replace(labels, xyxy=np.trunc(labels.xyxy.round(6)) + last_pixel)
    pairs = kernels.candidates(boxes, active, labels, gt_status, protocol.thresholds[0])
    return kernels.by_overlap(pairs, earlier_label_first=protocol.voc_matching)
