"""DOTA Task 2 results: `Task2_<class>.txt`, with rows `image score xmin ymin xmax ymax`."""

import math
from pathlib import Path

from studio.datasets.dataset import Dataset
from studio.datasets.dota import token
from studio.datasets.labels import checked_box
from studio.datasets.listing import Listing
from studio.datasets.text import numbers, read_rows, spell, write_lines
from studio.results.numbering import Numbering
from studio.results.predictions import Collector, Predictions, rows_of

PREFIX = "Task2_"


def files_in(listing: Listing) -> list[Path]:
    return [file for file in listing.find(".txt") if file.name.lower().startswith(PREFIX.lower())]


def read(listing: Listing, dataset: Dataset, into: Collector, given: Numbering | None) -> list[str]:
    files = files_in(listing)
    for class_id, file in enumerate(files):
        for image, row in read_rows(file, _row, limit=math.inf):
            if sample := into.find(image):
                into.rows[sample.name].append([*row, class_id])
    return [file.stem[len(PREFIX) :] for file in files]


def _row(fields: list[str]) -> tuple[str, list[float]]:
    if len(fields) < 6:
        raise ValueError(f"expected an image, a score and four coordinates, found {len(fields)}")
    score, *box = numbers(fields[-5:])
    return " ".join(fields[:-5]), [*checked_box(box), score]


def write(predictions: Predictions, dataset: Dataset, folder: Path) -> None:
    rows: dict[str, list[str]] = {token(name): [] for name in predictions.classes}
    by_class = [rows[token(name)] for name in predictions.classes]
    for name, found in predictions.by_image.items():
        for box, score, class_id in rows_of(found):
            by_class[class_id].append(f"{dataset.stems[name]} {score:.6f} {spell(*box)}")
    for class_name, lines in rows.items():
        write_lines(folder / f"{PREFIX}{class_name}.txt", lines)
