"""The files that detection gives for images: boxes, counts and previews."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path

import supervision as sv
from PIL import Image

from backends.common.detections import transformed
from backends.common.files import atomic_write, draft_folder
from studio.common.progress import Progress, tracked
from studio.common.spreadsheet import writing_csv
from studio.datasets.dataset import Dataset
from studio.datasets.predictions import Predictions
from studio.formats.record import PER_IMAGE_FORMATS, PREVIEWS
from studio.formats.writers import PREDICTION_WRITERS, WITHOUT_CORNERS
from studio.inference.objects import count_by_class
from studio.media.drawing import draw_boxes
from studio.media.images import RASTER_SUFFIXES, sidecars
from studio.media.picture import open_picture
from studio.media.window import Window
from studio.workflows.output_folder import files_in

FOR_PEOPLE = ("csv", "geojson", "labelme")
"""These formats hold one box for each object, and come with counts."""
COUNTS = "counts.csv"
PREVIEW_SIDE = 6000
MAP_SUFFIXES = RASTER_SUFFIXES - {".png"}


def planned_files(
    classes: list[str], dataset: Dataset, format: str, previews: bool, folder: Path
) -> list[str]:
    """Name the files that the results will have, before there are any."""
    with draft_folder(folder) as trial:
        PREDICTION_WRITERS[format].write_predictions(Predictions("", classes, {}), dataset, trial)
        files = files_in(trial)
    if format in PER_IMAGE_FORMATS:
        files += [stem + PER_IMAGE_FORMATS[format] for stem in dataset.stems.values()]
    if format in FOR_PEOPLE:
        files.append(COUNTS)
    if previews:
        files += map(_preview_name, dataset.stems.values())
    return files


def format_notes(predictions: Predictions, format: str) -> list[str]:
    if format not in WITHOUT_CORNERS or not predictions.oriented:
        return []
    return [
        f"The {format} format holds only the upright hulls of oriented boxes; "
        "yolo-obb, dota and the others keep their corners."
    ]


def overlap_notes(objects: Predictions, dataset: Dataset) -> list[str]:
    """Say how many objects there are on the ground, if georeferenced images show some twice."""
    paths = {name: dataset.by_name[name].path for name in objects.by_image}
    mapped = {name: path for name, path in paths.items() if _may_be_georeferenced(path)}
    if len(mapped) < 2:
        return []
    from studio.counting.by_area import placed_grounds
    from studio.counting.mosaic import Mosaic

    if not (grounds := placed_grounds(mapped)):
        return []
    once = Mosaic(grounds).objects(objects.by_image).class_id
    if len(once) == sum(len(objects.by_image[name]) for name in grounds):
        return []
    counts = Counter(objects.classes[class_id] for class_id in once)
    return [
        "The georeferenced images overlap or adjoin, so their counts hold some objects twice. "
        f"With each spot counted once, they show {listed(dict(counts.most_common()))}."
    ]


def _may_be_georeferenced(path: Path) -> bool:
    return path.suffix.lower() in MAP_SUFFIXES or any(file.is_file() for file in sidecars(path))


def listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.items() if count) or "nothing"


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
