"""The files that detection gives for images: boxes, counts and previews."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import supervision as sv
from PIL import Image

from backends.common.detections import above, rows_of, transformed
from backends.common.files import atomic_write, draft_folder
from studio.common.progress import Progress, tracked
from studio.common.spreadsheet import writing_csv
from studio.datasets.dataset import Dataset
from studio.datasets.predictions import Predictions
from studio.formats.record import PER_IMAGE_FORMATS, PREVIEWS
from studio.formats.writers import PREDICTION_WRITERS
from studio.inference.objects import count_by_class, one_per_object
from studio.media.drawing import draw_boxes
from studio.media.picture import open_picture
from studio.media.window import Window
from studio.workflows.output_folder import files_in

FOR_PEOPLE = ("csv", "geojson")
"""These formats hold one box for each object, and come with counts."""
COUNTS = "counts.csv"
PREVIEW_SIDE = 6000


def planned_files(
    classes: list[str], dataset: Dataset, format: str, previews: bool, folder: Path
) -> list[str]:
    """Name the files that the results will have, before there are any."""
    with draft_folder(folder) as trial:
        PREDICTION_WRITERS[format].write_predictions(Predictions("", classes, {}), dataset, trial)
        files = files_in(trial)
    if format in PER_IMAGE_FORMATS:
        files += [f"{stem}.txt" for stem in dataset.stems.values()]
    if format in FOR_PEOPLE:
        files.append(COUNTS)
    if previews:
        files += map(_preview_name, dataset.stems.values())
    return files


def objects_in(predictions: Predictions, threshold: float) -> Predictions:
    """Keep what people see and count: one box for each object that reaches the threshold."""
    by_image = {
        name: one_per_object(above(found, threshold), predictions.classes)
        for name, found in predictions.by_image.items()
    }
    return replace(predictions, by_image=by_image)


def totals(objects: Predictions) -> dict[str, int]:
    """Count each class that was found, the commonest first."""
    counts: Counter[str] = Counter()
    for found in objects.by_image.values():
        counts.update(objects.classes[class_id] for _, _, class_id in rows_of(found))
    return dict(counts.most_common())


def write_counts(objects: Predictions, left_out: Collection[str], folder: Path) -> None:
    columns = [i for i, name in enumerate(objects.classes) if name not in left_out]
    with writing_csv(folder / COUNTS, ["image", *(objects.classes[i] for i in columns)]) as add:
        for name, found in objects.by_image.items():
            counts = count_by_class(found, objects.classes)
            add([name, *(counts[i] for i in columns)])


def write_previews(
    objects: Predictions, dataset: Dataset, folder: Path, progress: Progress
) -> None:
    for name in tracked(list(objects.by_image), "Drawing", progress):
        target = folder / _preview_name(dataset.stems[name])
        _write_preview(dataset.by_name[name].path, objects.by_image[name], target)


def _write_preview(image: Path, found: sv.Detections, target: Path) -> None:
    picture = open_picture(image)
    window = Window.whole(picture.size, PREVIEW_SIDE)
    drawn = draw_boxes(picture.read(window), transformed(found, window.zoom))
    with atomic_write(target) as draft:
        Image.fromarray(drawn).save(draft, quality=90)


def _preview_name(stem: str) -> str:
    return f"{PREVIEWS}/{stem}.jpg"
