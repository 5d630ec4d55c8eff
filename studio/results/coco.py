"""COCO results: a JSON list of `image_id`, `category_id`, `bbox` and `score`.

Ours also carry `file_name` and `category_name`, which mean the same with any dataset.
"""

import json
import math
from pathlib import Path
from typing import Any

from backends.errors import NadirError
from backends.files import write_text
from studio.datasets.dataset import Dataset, plain
from studio.datasets.labels import box_from_xywh, xywh
from studio.datasets.listing import Listing
from studio.datasets.text import read_json
from studio.results.numbering import Numbering, names_for
from studio.results.predictions import Collector, Predictions, rows_of

FILE = "detections.json"


def read(listing: Listing, dataset: Dataset, into: Collector, given: Numbering | None) -> list[str]:
    file, *others = listing.find(".json")
    if others:
        raise NadirError(f"{listing.root} holds several JSON files; give the one with results.")
    entries = read_json(file)
    try:
        if not isinstance(entries, list):
            raise TypeError("it is not a list")
        numbers = {int(e["category_id"]) for e in entries if "category_name" not in e}
        names = names_for(numbers, "coco", dataset, given) if numbers or not entries else {}
        ids = {name: i for i, name in enumerate(dict.fromkeys(names.values()))}
        for entry in entries:
            name = entry.get("category_name") or names[int(entry["category_id"])]
            _add(entry, ids.setdefault(str(name), len(ids)), into)
    except (KeyError, TypeError, ValueError) as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else error
        raise NadirError(f"{file.name} is not a COCO results list: {reason}.") from None
    return list(ids)


def _add(entry: dict[str, Any], class_id: int, into: Collector) -> None:
    key = entry.get("file_name")
    if not math.isfinite(score := float(entry["score"])):
        raise ValueError("a score is not a number")
    if sample := into.find(str(key or entry["image_id"]), is_id=not key):
        into.rows[sample.name].append([*box_from_xywh(*map(float, entry["bbox"])), score, class_id])


def write(predictions: Predictions, dataset: Dataset, folder: Path) -> None:
    """With a COCO dataset's own ids, so that pycocotools can score the file against it."""
    own = dict(zip(map(plain, dataset.classes), dataset.class_numbers or [], strict=False))
    spare = max(own.values(), default=0) + 1
    numbers = [own.get(plain(name), spare + i) for i, name in enumerate(predictions.classes)]
    entries = []
    for name, found in predictions.by_image.items():
        source = dataset.by_name[name].source_id
        image_id = int(source) if source and source.isdecimal() else source or dataset.stems[name]
        entries += [
            {
                "image_id": image_id,
                "file_name": name,
                "category_id": numbers[class_id],
                "category_name": predictions.classes[class_id],
                "bbox": [round(value, 2) for value in xywh(box)],
                "score": round(score, 6),
            }
            for box, score, class_id in rows_of(found)
        ]
    write_text(folder / FILE, json.dumps(entries))
