"""VisDrone results: for each image, a file of `left,top,width,height,score,category,-1,-1`."""

from pathlib import Path

from backends.errors import NadirError
from studio.datasets import visdrone
from studio.datasets.dataset import Dataset
from studio.datasets.labels import box_from_xywh, xywh
from studio.datasets.listing import Listing, stem_of
from studio.datasets.text import numbers, read_rows, spell, whole, write_lines
from studio.results.numbering import Numbering
from studio.results.predictions import Collector, Predictions, Row, rows_of


def read(listing: Listing, dataset: Dataset, into: Collector, given: Numbering | None) -> list[str]:
    for file in listing.find(".txt"):
        if sample := into.find(stem_of(listing.name(file))):
            into.rows[sample.name] += read_rows(file, _row, ",")
    return visdrone.CLASSES


def _row(fields: list[str]) -> Row | None:
    if len(fields) not in (6, 8):
        raise ValueError(f"expected the 8 values {visdrone.COLUMNS}, found {len(fields)}")
    x, y, width, height, score, number, *_ = numbers(fields)
    category = whole(number, "category", range(visdrone.OTHERS + 1))
    if category in (visdrone.IGNORED_REGION, visdrone.OTHERS):
        return None
    return [*box_from_xywh(x, y, width, height), score, category - 1]


def check(classes: list[str]) -> None:
    if all(visdrone.category_of(name) == visdrone.OTHERS for name in classes):
        raise NadirError("The visdrone format can hold none of this model's classes; choose coco.")


def write(predictions: Predictions, dataset: Dataset, folder: Path) -> None:
    categories = [visdrone.category_of(name) for name in predictions.classes]
    for name, found in predictions.by_image.items():
        rows = (
            f"{spell(*xywh(box), separator=',')},{score:.6f},{categories[class_id]},-1,-1"
            for box, score, class_id in rows_of(found)
        )
        write_lines(folder / f"{dataset.stems[name]}.txt", rows)
