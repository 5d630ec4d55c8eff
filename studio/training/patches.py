"""The completely labelled parts of images, which are all that a network is shown."""

import math
from dataclasses import dataclass

import numpy as np

from backends.common.box_ops import xyxy_area, xyxy_coverage, xyxy_intersection
from backends.detector import Pixels
from studio.datasets.dataset import Sample
from studio.datasets.finished import finished_boxes, in_pieces, labels_within
from studio.media.images import LARGE_PIXELS, RASTER_SUFFIXES, raster_of, read_image
from studio.media.picture import open_picture
from studio.media.window import Window

LONGEST_PATCH = 2048
MAX_OVERLAP = 0.25
"""A rejected box that shares more with a label was a bad box on an object, and not background."""
MAX_REJECTED = 100
"""Of one image. The newest are kept."""


@dataclass(frozen=True)
class Patch(Sample):
    """A window of an image, with labels in the window's own pixels."""

    frame: tuple[int, int, int, int] = (0, 0, 0, 0)


def patches_of(sample: Sample) -> list[Sample]:
    """Give a done photo as it is, and finished regions or a done raster as windows."""
    if sample.done and not _is_large_raster(sample):
        return [sample]
    image = np.array([0, 0, *sample.size])
    regions = xyxy_intersection(np.array(finished_boxes(sample)).reshape(-1, 4), image)
    return [
        _patch(sample, frame)
        for region in regions[xyxy_area(regions) > 0]
        for frame in in_pieces(region, LONGEST_PATCH)
    ]


def _is_large_raster(sample: Sample) -> bool:
    may_be_raster = sample.path.suffix.lower() in RASTER_SUFFIXES and sample.path.is_file()
    is_large = may_be_raster and math.prod(sample.size) > LARGE_PIXELS
    return is_large and raster_of(sample.path) is not None


def _patch(sample: Sample, frame: tuple[int, int, int, int]) -> Patch:
    size = (frame[2] - frame[0], frame[3] - frame[1])
    labels = labels_within(sample.labels, frame)
    return Patch(sample.name, sample.path, labels, stated_size=size, frame=frame)


def pixels_of(sample: Sample) -> Pixels:
    if not isinstance(sample, Patch):
        return read_image(sample.path)
    # A copy, since a view would keep the whole photo in memory.
    return open_picture(sample.path).read(Window.scaled(*sample.frame, 1)).copy()


def rejected_pixels(sample: Sample) -> list[Pixels]:
    """Cut out the negatives that lie on no label."""
    if not sample.negatives:
        return []
    boxes = np.array(sample.negatives[-MAX_REJECTED:])
    boxes = xyxy_intersection(boxes, np.array([0, 0, *sample.size])).round().astype(int)
    labelled = sample.labels.xyxy
    shared = np.maximum(
        xyxy_coverage(boxes[:, None], labelled), xyxy_coverage(labelled, boxes[:, None])
    )
    clear = boxes[(shared <= MAX_OVERLAP).all(1) & (xyxy_area(boxes) > 0)]
    picture = open_picture(sample.path)
    return [
        picture.read(Window.scaled(left, top, right, bottom, 1)).copy()
        for left, top, right, bottom in clear.tolist()
        if max(right - left, bottom - top) <= LONGEST_PATCH
    ]
