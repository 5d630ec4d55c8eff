"""Writing YOLO's oriented rows: a class number and four corners, relative to the image."""

from pathlib import Path

from studio.datasets.dataset import Dataset
from studio.datasets.labels import Label
from studio.formats import yolo
from studio.formats.fields import corners_of
from studio.formats.text import format_numbers

IMAGE_FOLDER = yolo.IMAGE_FOLDER
HOLDS = {"class names", "oriented corners"}
write_settings = yolo.write_settings


def write(dataset: Dataset, folder: Path) -> None:
    yolo.write_shapes(dataset, folder, _corners)


def _corners(label: Label, size: yolo.Size) -> str:
    """Keep corners within the image, since Ultralytics discards a file with any outside."""
    shares = (min(max(v / size[i % 2], 0), 1) for i, v in enumerate(corners_of(label)))
    return format_numbers(*shares, digits=7)
