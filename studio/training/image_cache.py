"""The training images, decoded once and kept in memory as far as they fit."""

import numpy as np

from backends.common.errors import NadirError
from backends.detector import GREY
from studio.datasets.dataset import Sample
from studio.datasets.labels import Role
from studio.media.images import read_image
from studio.training.augment import Example

MEMORY_LIMIT = 3 * 2**30


class ImageCache:
    def __init__(self, samples: list[Sample]):
        self.samples = samples
        labels = [sample.labels for sample in samples]
        found = [each[np.isin(each.role, (Role.OBJECT, Role.DIFFICULT))] for each in labels]
        self.objects = [each[(each.xyxy[:, 2:] > each.xyxy[:, :2]).all(1)] for each in found]
        if not any(self.objects):
            raise NadirError("The training images have no labelled objects; label some first.")
        self._decoded: dict[int, Example] = {}
        self._bytes = 0

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> Example:
        example = self._decoded.get(index) or self._decode(index)
        if index not in self._decoded and self._bytes + example.pixels.nbytes <= MEMORY_LIMIT:
            self._decoded[index] = example
            self._bytes += example.pixels.nbytes
        return example

    def _decode(self, index: int) -> Example:
        """Ignored areas hold unlabelled objects, so they are painted out, around labelled ones."""
        sample, objects = self.samples[index], self.objects[index]
        pixels = read_image(sample.path)
        ignored = sample.labels.xyxy[np.isin(sample.labels.role, (Role.REGION, Role.CROWD))]
        hidden = np.zeros(pixels.shape[:2], dtype=bool)
        for boxes, value in ((ignored, True), (objects.xyxy, False)):
            for left, top, right, bottom in boxes.clip(0).round().astype(int):
                hidden[top:bottom, left:right] = value
        pixels[hidden] = GREY
        return Example(pixels, objects.xyxy, objects.class_id)
