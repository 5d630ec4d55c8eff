"""YOLO results: a file for each image, with rows of a class number, a shape and a confidence."""

from functools import partial
from pathlib import Path

from studio.datasets.dataset import Dataset, Sample
from studio.datasets.listing import Listing, stem_of
from studio.datasets.text import numbers, read_rows, whole, write_lines
from studio.datasets.yolo import shape_in_pixels, spell_box
from studio.results.numbering import Numbering, names_for
from studio.results.predictions import Collector, Predictions, Row, rows_of


def read(listing: Listing, dataset: Dataset, into: Collector, given: Numbering | None) -> list[str]:
    for file in listing.find(".txt"):
        if sample := into.find(stem_of(listing.name(file))):
            into.rows[sample.name] += read_rows(file, partial(_row, sample))
    used = {int(row[5]) for rows in into.rows.values() for row in rows}
    names = names_for(used, "yolo", dataset, given)
    position = {number: i for i, number in enumerate(names)}
    for image, rows in into.rows.items():
        into.rows[image] = [[*row[:5], position[int(row[5])]] for row in rows]
    return list(names.values())


def _row(sample: Sample, fields: list[str]) -> Row:
    number, *values = numbers(fields)
    if len(values) % 2 == 0:
        raise ValueError("the row has no confidence; predict again with save_conf=True")
    box, _ = shape_in_pixels(values[:-1], sample.size)
    return [*box, values[-1], whole(number, "class", range(100_000))]


def write(predictions: Predictions, dataset: Dataset, folder: Path) -> None:
    for name, found in predictions.by_image.items():
        size = dataset.by_name[name].size
        rows = (f"{c} {spell_box(box, size)} {score:.6f}" for box, score, c in rows_of(found))
        write_lines(folder / f"{dataset.stems[name]}.txt", rows)
