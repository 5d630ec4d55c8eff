"""Label Studio's JSON and JSON-MIN: a list of tasks, with shapes in percent of the image."""

import re
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from studio.common.words import counted
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.labels import FieldError, Label, box_from_xywh
from studio.formats.classes import ClassIds, with_sorted_classes
from studio.formats.documents import explained, read_json
from studio.formats.entries import Entries, boxless_notes, labelled
from studio.formats.fields import centred, flag, outlined, rotated, text_of
from studio.formats.listing import Listing
from studio.formats.names import parts_of, without_image_suffix
from studio.formats.text import number, numbers
from studio.formats.upright import line_up

TITLE = "Label Studio"
MARKS = (b'"from_name"', b'"completed_by"', b'"annotation_id"', b'"original_width"')
CLASS_KEYS = ("rectanglelabels", "polygonlabels", "ellipselabels", "labels")
UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
"""What Label Studio puts before the name of an uploaded file."""
Json = dict[str, Any]


def claims(file: Path, head: bytes) -> bool:
    is_task = head.startswith(b"[") and b'"annotations"' in head and b'"data"' in head
    return is_task or any(mark in head for mark in MARKS)


def read(listing: Listing, files: list[Path]) -> Dataset:
    entries = Entries(listing)
    ids = ClassIds()
    boxless: Counter[str] = Counter()
    repeated = 0
    for file in files:
        document = read_json(file)
        with explained(f"{file.name} is not a Label Studio export"):
            for image, annotations in _annotations(document).items():
                repeated += len(annotations) > 1
                fill = partial(_fill, annotations, ids, boxless)
                entries.add(_own_name(image, listing), file, fill)
    notes = boxless_notes(boxless)
    if repeated:
        notes.append(f"Annotated twice or more, so the last counts: {counted(repeated, 'image')}.")
    return with_sorted_classes(replace(entries.dataset("label-studio", ids), notes=notes))


def _annotations(document: Any) -> dict[str, list[list[Json]]]:
    """Return each image's annotations, oldest first, each as a list of its regions."""
    found: dict[str, list[list[Json]]] = {}
    for task in document if isinstance(document, list) else [document]:
        if "data" not in task:
            lists = (value for value in task.values() if isinstance(value, list))
            regions = [each for values in lists for each in values if isinstance(each, dict)]
            is_annotated = regions or task.get("annotation_id") is not None
            found.setdefault(_image(task), []).extend([regions] if is_annotated else [])
            continue
        stated = task.get("annotations") or task.get("completions") or []
        kept = [each for each in stated if not flag(each.get("was_cancelled"))]
        kept.sort(key=lambda each: (flag(each.get("ground_truth")), each.get("updated_at") or ""))
        found.setdefault(_image(task["data"]), []).extend(_regions(each) for each in kept)
    return found


def _regions(annotation: Json) -> list[Json]:
    """Join the results of one region, since its shape and its class may come apart."""
    regions: dict[Any, Json] = {}
    for position, result in enumerate(annotation["result"]):
        if "original_width" in result or "x" in result.get("value", {}):
            region = regions.setdefault(result.get("id") or position, {})
            region |= result | result["value"]
    return list(regions.values())


def _image(data: Json) -> str:
    texts = (value for value in data.values() if isinstance(value, str))
    names = (_path_in(text) for text in texts)
    pictures = (name for name in names if without_image_suffix(name) != name)
    stated = data.get("image")
    return text_of(_path_in(stated) if stated else next(pictures, None), "a task's image")


def _path_in(address: str) -> str:
    """Return the path in an address: local files have it in `?d=`, and others before any `?`."""
    path, _, query = address.partition("?")
    return unquote(query[2:] if query.startswith("d=") else path)


def _own_name(image: str, listing: Listing) -> str:
    if listing.index.count(image):
        return image
    return UPLOAD_PREFIX.sub("", next(reversed(parts_of(image)), image))


def _fill(
    annotations: list[list[Json]], ids: ClassIds, boxless: Counter[str], sample: Sample
) -> Sample:
    if not annotations:
        return replace(sample, has_label_file=False, done=False)
    labels = []
    left_out = boxless.total()
    size = (0.0, 0.0)
    with explained(f"The Label Studio labels of {sample.name}"):
        for region in annotations[-1]:
            stated = (region.get("original_width"), region.get("original_height"))
            size = (number(stated[0]), number(stated[1])) if all(stated) else sample.size
            if (shape := _shape(region, *size)) is None:
                boxless[text_of(region.get("type", "point or brush"), "a kind of shape")] += 1
                continue
            names = next((region[key] for key in CLASS_KEYS if region.get(key)), None)
            if not isinstance(names, list):
                raise FieldError("a shape has no class")
            labels.append(shape._replace(class_id=ids.id_of(names[0])))
    return line_up(labelled(sample, labels, boxless.total() > left_out), *size)


def _shape(region: Json, width: float, height: float) -> Label | None:
    """Go to pixels before turning, since percentages are not square on an oblong image."""

    def pixels(*percentages: Any) -> list[float]:
        sides = (width, height)
        return [value * sides[i % 2] / 100 for i, value in enumerate(numbers(percentages))]

    if "points" in region:
        return outlined(value for point in region["points"] for value in pixels(*point))
    if "radiusX" in region:
        x, y, *radii = pixels(region["x"], region["y"], region["radiusX"], region["radiusY"])
        return rotated(centred(x, y, 2 * radii[0], 2 * radii[1]), region.get("rotation"))
    if "height" in region:
        box = box_from_xywh(*pixels(region["x"], region["y"], region["width"], region["height"]))
        return rotated(box, region.get("rotation"), pivot=box[:2])
    return None
