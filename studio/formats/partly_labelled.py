"""Exporting images that have finished regions but are not done, without passing them as done."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from backends.common.box_ops import xyxy_area, xyxy_intersection
from studio.datasets.dataset import Sample
from studio.datasets.finished import centred_in, in_pieces, without
from studio.datasets.labels import Label, Role
from studio.media.picture import open_picture
from studio.media.window import Window

LONGEST_CUT = 4096


def cut_outs(sample: Sample, folder: Path) -> Iterator[Sample]:
    """Save each finished region in a folder as an image of its own, which is done."""
    picture = open_picture(sample.path)
    for region in sample.finished:
        for frame in in_pieces(region, LONGEST_CUT):
            suffix = "_{}_{}_{}_{}.png".format(*frame)
            name = str(Path(sample.name).with_suffix("")) + suffix
            path = folder / sample.content_hash / Path(name).name
            path.parent.mkdir(exist_ok=True)
            Image.fromarray(picture.read(Window.scaled(*frame, 1))).save(path)
            yield _cut(sample, frame, name, path)


def _cut(sample: Sample, frame: tuple[int, int, int, int], name: str, path: Path) -> Sample:
    labels = sample.labels
    clipped = xyxy_intersection(labels.xyxy, np.array(frame))
    is_ignored = np.isin(labels.role, (Role.REGION, Role.CROWD))
    kept = np.where(is_ignored, xyxy_area(clipped) > 0, centred_in(labels.xyxy, [frame]))
    inside = replace(labels, xyxy=clipped)[kept].transformed(offset=(-frame[0], -frame[1]))
    return Sample(name, path, inside, split=sample.split, group=sample.clip)


def unfinished_crowds(sample: Sample, class_count: int) -> list[Label]:
    """Cover all but the finished regions with a crowd of each class, which scorers ignore."""
    rest = [] if sample.done else without([(0, 0, *sample.size)], sample.finished)
    return [Label(box, class_id, Role.CROWD) for box in rest for class_id in range(class_count)]
