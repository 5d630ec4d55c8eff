"""The training images, decoded once and kept in memory as far as they fit."""

from functools import cached_property

import numpy as np

from backends.detector import GREY, Pixels
from studio.datasets.dataset import Sample
from studio.datasets.labels import Labels, Role
from studio.training.augment import Example
from studio.training.patches import patches_of, pixels_of, rejected_pixels

MEMORY_BUDGET = 3 * 2**30
"""Bytes, for all the processes and loader workers of one machine together."""


def trainable_objects(labels: Labels) -> Labels:
    """Select the labels that a network learns from: objects with an area."""
    objects = labels[np.isin(labels.role, (Role.OBJECT, Role.DIFFICULT))]
    return objects[(objects.xyxy[:, 2:] > objects.xyxy[:, :2]).all(1)]


class ImageCache:
    """Keeps the first images that fit. Draws are random, so evicting any would gain nothing."""

    def __init__(self, samples: list[Sample], budget: int = MEMORY_BUDGET):
        self.sources = samples
        self.samples = [patch for sample in samples for patch in patches_of(sample)]
        """Whole photos, and windows in place of finished regions and large rasters."""
        self.budget = budget
        self.objects = [trainable_objects(sample.labels) for sample in self.samples]
        self.bytes_held = 0
        self._decoded: dict[int, Example] = {}

    def __len__(self) -> int:
        return len(self.samples)

    @cached_property
    def rejected(self) -> list[Pixels]:
        """What the user said is no object."""
        return [pixels for sample in self.sources for pixels in rejected_pixels(sample)]

    def __getitem__(self, index: int) -> Example:
        if index in self._decoded:
            return self._decoded[index]
        example = self._decode(index)
        if self.bytes_held + example.pixels.nbytes <= self.budget:
            self._decoded[index] = example
            self.bytes_held += example.pixels.nbytes
        return example

    def _decode(self, index: int) -> Example:
        """Read an image, and paint out its ignored areas, which hold unlabelled objects."""
        sample = self.samples[index]
        objects = self.objects[index]
        pixels = pixels_of(sample)
        ignored = sample.labels.xyxy[np.isin(sample.labels.role, (Role.REGION, Role.CROWD))]
        hidden = np.zeros(pixels.shape[:2], dtype=bool)
        for boxes, value in ((ignored, True), (objects.xyxy, False)):
            for left, top, right, bottom in boxes.clip(0).round().astype(int):
                hidden[top:bottom, left:right] = value
        pixels[hidden] = GREY
        return Example(pixels, objects.xyxy, objects.class_id, objects.corners.reshape(-1, 4, 2))
