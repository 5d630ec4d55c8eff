"""Detections as a CSV for a spreadsheet. It is for reading: scores come from the other formats."""

from pathlib import Path

from backends.common.detections import rows_of
from studio.common.spreadsheet import writing_csv
from studio.datasets.dataset import Dataset
from studio.datasets.predictions import Predictions

FILE = "detections.csv"
BOX_COLUMNS = ["class", "confidence", "left", "top", "right", "bottom"]


def write_predictions(predictions: Predictions, dataset: Dataset, folder: Path) -> None:
    with writing_csv(folder / FILE, ["image", *BOX_COLUMNS]) as add:
        for name, found in predictions.by_image.items():
            for box, score, class_id in rows_of(found):
                add([name, *box_cells(box, score, predictions.classes[class_id])])


def box_cells(box: list[float], score: float, class_name: str) -> list[object]:
    return [class_name, round(score, 4), *(round(value, 2) for value in box)]
