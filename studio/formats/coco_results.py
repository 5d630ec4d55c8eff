"""COCO results: a JSON list of `image_id`, `category_id`, `bbox` and `score`, or a whole COCO file.

Ours also carry `file_name` and `category_name`, which mean the same with any dataset.
"""

import json
from pathlib import Path
from typing import Any

from backends.common.files import write_text
from studio.datasets.dataset import Dataset, normalise_class_name
from studio.datasets.labels import FieldError, xywh
from studio.datasets.predictions import Predictions
from studio.formats import coco
from studio.formats.coco_results_regular import read_regular
from studio.formats.coco_shapes import angle_note, angle_unit, shape_of, without_masks
from studio.formats.documents import explained, head_of, read_json
from studio.formats.fields import has_corners, identifier, text_of
from studio.formats.found_shapes import scored_shapes
from studio.formats.names import parts_of, stem_of
from studio.formats.results import MAX_RESULTS, Results, class_number
from studio.formats.text import too_many_boxes

FILE = "detections.json"
SHORTEST_ENTRY = len('{"image_id":1,"category_id":1,"bbox":[0,0,0,0],"score":0}')
Json = dict[str, Any]


def claims(file: Path, head: bytes) -> bool:
    if head.startswith(b"["):
        return True
    text = head_of(file, -1) if head.startswith(b"{") else b""
    return b'"annotations"' in text and b'"image_id"' in text and b'"bbox"' in text


def read_predictions(files: list[Path], dataset: Dataset, into: Results) -> None:
    [file] = files
    may_be_over = file.stat().st_size > SHORTEST_ENTRY * MAX_RESULTS
    if not may_be_over and _read_in_columns(file, into):
        return
    if head_of(file, -1).count(b'"image_id"') > MAX_RESULTS:
        raise too_many_boxes(file, MAX_RESULTS)
    if may_be_over and _read_in_columns(file, into):
        return
    document = read_json(file)
    with explained(f"{file.name} is not a COCO results list"):
        is_whole = isinstance(document, dict)
        entries = document["annotations"] if is_whole else document
        images = coco.file_names(document) if is_whole and document.get("images") else {}
        names = coco.category_names(document) if is_whole and document.get("categories") else {}
        into.classes = {name: i for i, name in enumerate(dict.fromkeys(names.values()))}
        into.rows.update({name: [] for name in images.values()})
        if unit := angle_unit(entries):
            into.notes.append(angle_note(file, unit))
        for entry in without_masks(entries):
            row = into.row(shape_of(entry, unit), _score(entry), _class_of(entry, names))
            into.add(_image_of(entry, images, into), row)
        into.names_images_by_stem = bool(entries) and _is_named_by_stem(entries[0])


def _read_in_columns(file: Path, into: Results) -> bool:
    """Read a regular file quickly. Any other is left as if it had not been tried."""
    if not (regular := read_regular(file)):
        return False
    trial = Results(into.root)
    try:
        kinds = [_class_of(keys, {}) for keys in regular.classes]
        for keys, rows in regular.images:
            trial.add_table(_image_of(keys, {}, trial), rows)
    except FieldError:
        return False
    # Two spellings of one image or class, such as 1 and "1", are rare enough to be slow.
    if len(trial.tables) < len(regular.images) or len(set(kinds)) < len(kinds):
        return False
    into.tables = trial.tables
    into.ids = trial.ids
    into.classes = {kind: i for i, kind in enumerate(kinds)}
    into.names_images_by_stem = _is_named_by_stem(regular.first)
    return True


def _score(entry: Json) -> Any:
    """CVAT and FiftyOne keep a score among the attributes."""
    for holder in (entry, entry.get("attributes") or {}):
        for key in ("score", "confidence"):
            if key in holder:
                return holder[key]
    raise FieldError("a box has no `score`")


def _class_of(entry: Json, names: dict[str, str]) -> str | int:
    name = entry.get("category_name")
    # SAHI writes the number again where it knows no name.
    if name and ("category_id" not in entry or str(name) != identifier(entry["category_id"])):
        return text_of(name, "a category")
    own = identifier(entry["category_id"])
    return names[own] if own in names else class_number(own)


def _image_of(entry: Json, images: dict[str, str], into: Results) -> str:
    if name := entry.get("file_name"):
        return text_of(name, "an image")
    own = identifier(entry["image_id"])
    if own in images:
        return images[own]
    into.ids.add(own)
    return own


def _is_named_by_stem(entry: Json) -> bool:
    own = identifier(entry.get("image_id", ""))
    stems = [stem_of(name) for name in parts_of(str(entry.get("file_name", "")))[-1:]]
    return not own.isdecimal() or any(own.lstrip("0") == stem.lstrip("0") for stem in stems)


def write_predictions(predictions: Predictions, dataset: Dataset, folder: Path) -> None:
    """Use a COCO dataset's own ids, so that pycocotools can score the file against it."""
    keys = map(normalise_class_name, dataset.classes)
    own = dict(zip(keys, dataset.class_numbers or [], strict=False))
    spare = max(own.values(), default=0) + 1
    numbers = [
        own.get(normalise_class_name(name), spare + i) for i, name in enumerate(predictions.classes)
    ]
    entries = []
    for name, found in predictions.by_image.items():
        source = dataset.by_name[name].source_id
        image_id = int(source) if source and source.isdecimal() else source or dataset.stems[name]
        for shape, score in scored_shapes(found):
            entry = {
                "image_id": image_id,
                "file_name": name,
                "category_id": numbers[shape.class_id],
                "category_name": predictions.classes[shape.class_id],
                "bbox": [round(value, 2) for value in xywh(shape.xyxy)],
                "score": round(score, 6),
            }
            if has_corners(shape):
                entry["poly"] = [round(value, 2) for value in shape.corners]
            entries.append(entry)
    write_text(folder / FILE, json.dumps(entries))
