"""The taught model's boxes on an image, or on the part in view of one too large to cover."""

import math
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import numpy as np
import supervision as sv
from cachetools import LRUCache, cached

from backends.card import Card, read_card
from backends.common.checkpoint import load_checkpoint
from backends.common.detections import transformed
from backends.common.files import stamp
from backends.detector import Pixels
from backends.runtimes.eager import EagerDetector
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.finished import Box
from studio.inference.objects import one_per_object
from studio.inference.tiling import detect_picture
from studio.media.picture import Picture, open_picture
from studio.media.window import Window
from studio.teaching.rounds import Round, weights_of

LEAST_CONFIDENCE = 0.05
# In the network's pixels.
LARGEST_WHOLE = 5000**2
PART_SIDE = 2400
CONTEXT = 64

Frame = tuple[int, int, int, int]
_detecting = Lock()


class Proposals(NamedTuple):
    found: sv.Detections
    frame: Frame
    """The part of the image that was searched."""
    card: Card


class Part(NamedTuple):
    """A rectangle of a picture, as a picture of its own that is still read by windows."""

    picture: Picture
    frame: Frame

    @property
    def size(self) -> tuple[int, int]:
        left, top, right, bottom = self.frame
        return right - left, bottom - top

    def read(self, window: Window) -> Pixels:
        return self.picture.read(self._in_picture(window))

    def has_data(self, window: Window) -> bool:
        return self.picture.has_data(self._in_picture(window))

    def _in_picture(self, window: Window) -> Window:
        left, top, right, bottom = np.add(window[:4], np.tile(self.frame[:2], 2)).tolist()
        return Window(left, top, right, bottom, window.width, window.height)


def propose(
    dataset: Dataset, last: Round, sample: Sample, centre: tuple[float, float] = (0, 0)
) -> Proposals:
    weights = weights_of(dataset, last.number)
    card = read_card(weights.with_suffix(".json"))
    frame = _frame(sample.size, card.scale or 1, centre)
    # One at a time, so that a second tab waits for the first one's answer.
    with _detecting:
        found = _detect(weights, sample.path, frame)
    return Proposals(found, frame, card)


def detect_around(weights: Path, sample: Sample, region: Box) -> sv.Detections:
    """Detect in a region and in enough around it to see the objects on its edge."""
    margin = CONTEXT / (read_card(weights.with_suffix(".json")).scale or 1)
    grown = np.add(region, [-margin, -margin, margin, margin]).clip(0, np.tile(sample.size, 2))
    return _detect(weights, sample.path, tuple(grown.round().astype(int).tolist()))


def _frame(size: tuple[int, int], scale: float, centre: tuple[float, float]) -> Frame:
    if math.prod(size) * scale**2 <= LARGEST_WHOLE:
        return 0, 0, *size
    side = np.minimum(round(PART_SIDE / scale), size)
    # On a grid, so that nearby views share an answer.
    corner = (np.round(centre / (side / 4)) - 2) * (side / 4)
    left, top = corner.clip(0, size - side).astype(int).tolist()
    return left, top, left + int(side[0]), top + int(side[1])


def _version(weights: Path, image: Path, frame: Frame) -> tuple[object, ...]:
    return weights, stamp(weights), image, image.exists() and stamp(image), frame


@cached(LRUCache(8), key=_version)
def _detect(weights: Path, image: Path, frame: Frame) -> sv.Detections:
    """Run in plain PyTorch, since compiling a model takes longer than a round's one use of it."""
    network, card = load_checkpoint(weights)
    part = Part(open_picture(image), frame)
    found = detect_picture(EagerDetector(network, card), part, card, LEAST_CONFIDENCE)
    return transformed(one_per_object(found, card.classes), offset=frame[:2])
