"""Exporting images that have finished regions but are not done, without passing them as done."""

from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from studio.datasets.dataset import Sample
from studio.datasets.finished import in_pieces, labels_within, without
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
            labels = labels_within(sample.labels, frame)
            yield Sample(name, path, labels, split=sample.split, group=sample.clip)


def unfinished_crowds(sample: Sample, class_count: int) -> list[Label]:
    """Cover all but the finished regions with a crowd of each class, which scorers ignore."""
    rest = [] if sample.done else without([(0, 0, *sample.size)], sample.finished)
    return [Label(box, class_id, Role.CROWD) for box in rest for class_id in range(class_count)]
