"""A simulated labeller, who teaches by regions as in the editor and counts every action.

A drag, a click and a key press are one action each. Drawing a box is one. Rejecting boxes is a
click on each and one key. Looking, panning and zooming are free, here as in drawing every box.
The labeller draws exact boxes, and accepts any proposal with an IoU of 0.5 as it is.
"""

import math
import shutil
from pathlib import Path

import numpy as np
import supervision as sv

from backends.common.box_ops import Array, xyxy_centres, xyxy_iou, xyxy_sides
from studio.annotation import editing
from studio.annotation.classes import name_class
from studio.common.progress import Progress
from studio.datasets.dataset import Dataset
from studio.datasets.finished import SAME_OBJECT, Box, centred_in
from studio.datasets.labels import Label, Labels
from studio.datasets.revisions import Edit, to_rows
from studio.teaching.fine_tune import THRESHOLD, learn
from studio.teaching.proposals import propose
from studio.teaching.suggestion import region_around, suggest_region
from studio.workspace.datasets import open_dataset

RIGHT_SHARE = 0.95
"""Of the objects that must have a box, and of the boxes that must be on an object."""
HIDDEN_BY_LABEL = 0.6
"""The IoU from which the editor hides a proposal."""


class Labeller:
    def __init__(self, image: Path, objects: Array, folder: Path):
        """Begin with an unlabelled copy of an image, whose true boxes are `objects`."""
        folder.mkdir(parents=True)
        shutil.copyfile(image, folder / image.name)
        self.folder = folder
        self.name = image.name
        self.objects = objects
        self.key = name_class(self.dataset, "object")
        self.labels = np.empty((0, 4))
        self.is_labelled = np.zeros(len(objects), dtype=bool)
        self.finished: list[list[float]] = []
        self.rejected: list[list[float]] = []
        self.found = sv.Detections.empty()
        self.threshold = THRESHOLD
        self.actions = 0

    @property
    def dataset(self) -> Dataset:
        return open_dataset(self.folder)

    @property
    def drawing_each(self) -> int:
        return math.ceil(RIGHT_SHARE * len(self.objects))

    def teach_a_region(self, start: str, progress: Progress) -> None:
        """Finish the suggested region, or at first one in the middle, and wait for the round."""
        sample = self.dataset.sample(self.name)
        if suggested := suggest_region(self.found, self.threshold, sample):
            self.actions += 1
            self._finish(suggested)
        elif not self.finished:
            self.actions += 2  # The tool's key, and the drag.
            self._finish(first_region(self.objects, sample.size))
        last = learn(self.dataset, start, progress)
        self.found = propose(self.dataset, last, sample).found

    def standing(self) -> Array:
        """Give the proposals that the editor shows, best first."""
        assert self.found.confidence is not None
        xyxy = self.found.xyxy[self.found.confidence >= self.threshold]
        hidden = (xyxy_iou(xyxy[:, None], self.labels) >= HIDDEN_BY_LABEL).any(1)
        return xyxy[~hidden & ~centred_in(xyxy, self.finished)]

    def outcome(self) -> tuple[int, int]:
        """Count the right and the wrong boxes that accepting every proposal would leave."""
        partner = partners(self.standing(), self.objects, self.is_labelled)
        return len(self.labels) + int((partner >= 0).sum()), int((partner < 0).sum())

    def actions_to_finish(self) -> int:
        """Count all actions, were the labeller now to accept the rest and mend it to 95%."""
        right, wrong = self.outcome()
        drawn = max(self.drawing_each - right, 0)
        tolerated = math.floor((right + drawn) * (1 - RIGHT_SHARE) / RIGHT_SHARE)
        return self.actions + _rejecting(max(wrong - tolerated, 0)) + 1 + drawn

    def _finish(self, region: Box) -> None:
        proposals = self.standing()
        proposals = proposals[centred_in(proposals, [region])]
        partner = partners(proposals, self.objects, self.is_labelled)
        self.is_labelled[partner[partner >= 0]] = True
        missed = centred_in(self.objects, [region]) & ~self.is_labelled
        self.is_labelled |= missed
        self.labels = np.concatenate([self.labels, proposals[partner >= 0], self.objects[missed]])
        self.rejected += proposals[partner < 0].tolist()
        self.finished.append(list(region))
        self.actions += _rejecting(int((partner < 0).sum())) + int(missed.sum()) + 1
        rows = to_rows(Labels.of(Label(box, 0) for box in self.labels.tolist()), [self.key])
        edit = Edit(
            rows, False, dismissed=self.rejected, negatives=self.rejected, finished=self.finished
        )
        editing.save(self.dataset, self.name, edit, editing.load(self.dataset, self.name)[1])


def first_region(objects: Array, size: tuple[int, int]) -> list[float]:
    """Place a region on the object that is nearest to the middle of the image."""
    centres = xyxy_centres(objects)
    nearest = centres[np.linalg.norm(centres - np.divide(size, 2), axis=1).argmin()]
    length = float(np.median(xyxy_sides(objects).max(1)))
    return list(region_around(nearest, length, size).tolist())


def partners(proposals: Array, objects: Array, is_labelled: Array) -> Array:
    """Give each proposal in turn the free object that it is on, or -1."""
    free = ~is_labelled
    partner = np.full(len(proposals), -1)
    for i, ious in enumerate(xyxy_iou(proposals[:, None], objects)):
        best = int((ious * free).argmax())
        if free[best] and ious[best] >= SAME_OBJECT:
            partner[i] = best
            free[best] = False
    return partner


def _rejecting(boxes: int) -> int:
    return boxes + 1 if boxes else 0
