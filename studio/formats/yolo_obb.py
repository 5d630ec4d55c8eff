"""Writing YOLO's oriented rows: a class number and four corners, relative to the image."""

from pathlib import Path

from studio.datasets.dataset import Dataset
from studio.datasets.labels import Label, box_around, xywh
from studio.datasets.predictions import Predictions
from studio.formats import yolo
from studio.formats.fields import corners_of, has_corners
from studio.formats.text import format_numbers

IMAGE_FOLDER = yolo.IMAGE_FOLDER
HOLDS = {"class names", "oriented corners"}
write_settings = yolo.write_settings
read_predictions = yolo.read_predictions


def write(dataset: Dataset, folder: Path) -> None:
    yolo.write_shapes(dataset, folder, _corners)


def write_predictions(predictions: Predictions, dataset: Dataset, folder: Path) -> None:
    yolo.write_scored_shapes(predictions, dataset, folder, _corners)


def _corners(label: Label, size: yolo.Size) -> str:
    """Let a turned box stick out of the image, since moving its corners in would bend it.

    Ultralytics discards a file only if a hull's centre is outside or its size is over the image's.
    """
    shares = [value / size[i % 2] for i, value in enumerate(corners_of(label))]
    left, top, width, height = xywh(box_around(shares))
    checked = (left + width / 2, top + height / 2, width, height)
    if not (has_corners(label) and all(0 <= value <= 1 for value in checked)):
        shares = [min(max(value, 0), 1) for value in shares]
    return format_numbers(*shares, digits=7)
