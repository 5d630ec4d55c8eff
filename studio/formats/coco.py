"""COCO JSON. What COCO has no field for goes in `attributes`, and in a top-level `unscored`.

COCO results: a JSON list of `image_id`, `category_id`, `bbox` and `score`.

Ours also carry `file_name` and `category_name`, which mean the same with any dataset.
"""

import json
import math
from collections import defaultdict
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from backends.common.detections import rows_of
from backends.common.errors import NadirError
from backends.common.files import write_text
from studio.datasets.dataset import Dataset, Sample, normalise_class_name
from studio.datasets.labels import (
    MAX_BOXES,
    NO_CORNERS,
    UNKNOWN,
    Label,
    Labels,
    Role,
    box_around,
    box_from_xywh,
    xywh,
)
from studio.datasets.predictions import Predictions
from studio.formats.collector import Collector
from studio.formats.listing import Listing, collect, split_in
from studio.formats.numbering import Numbering, names_for
from studio.formats.text import read_json
from studio.formats.upright import line_up

FILE = "detections.json"
IMAGE_FOLDER = "images"
HOLDS = {
    "ignored regions", "others", "crowds", "difficult flags", "occlusion", "truncation",
    "oriented corners", "class names", "model origins",
}  # fmt: skip
Json = dict[str, Any]


def recognises(listing: Listing) -> bool:
    return bool(_documents(listing))


def _documents(listing: Listing) -> list[Path]:
    return [file for file in listing.find(".json") if _looks_like_labels(file.read_bytes().strip())]


def _looks_like_labels(text: bytes) -> bool:
    """Without parsing it, since results can be very large. An empty or cut-off file must count."""
    whole = text.endswith((b"}", b"]"))
    return not text or (b'"images"' in text and (b'"categories"' in text or not whole))


def read(listing: Listing) -> Dataset:
    images = _Images(listing)
    numbers: dict[str, int] = {}
    samples: dict[str, Sample] = {}
    skipped = []
    for file in _documents(listing):
        try:
            found, failed = _read_document(file, images, numbers)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise NadirError(f"{file.name} is not a COCO dataset: {_reason(error)}.") from None
        for sample in found:
            if samples.setdefault(sample.name, sample) is not sample:
                raise NadirError(f"{file.name} labels {sample.name} a second time; open one file.")
        skipped += failed
    root, classes, ids = listing.root, list(numbers), list(numbers.values())
    return Dataset(root.name, root, "coco", classes, list(samples.values()), ids, skipped)


def _read_document(
    file: Path, images: "_Images", numbers: dict[str, int]
) -> tuple[list[Sample], list[str]]:
    document = read_json(file)
    categories = sorted(document["categories"], key=lambda category: _id_order(category["id"]))
    for position, category in enumerate(categories):
        own = str(category["id"])
        if category["name"] in (None, ""):
            raise ValueError(f"category {own} has no name")
        numbers.setdefault(str(category["name"]), int(own) if own.isdigit() else position)
    position_of = {name: i for i, name in enumerate(numbers)}
    class_ids = {str(each["id"]): position_of[str(each["name"])] for each in categories}
    entries = {str(entry["id"]): entry for entry in document["images"]}
    if len(entries) < len(document["images"]):
        raise ValueError("two images share an id")
    rows = defaultdict(list)
    for row in [*document.get("annotations", []), *document.get("unscored", [])]:
        if str(row["image_id"]) not in entries:
            raise ValueError(f"an annotation belongs to the unlisted image {row['image_id']}")
        rows[str(row["image_id"])].append(row)

    def fill(blank: Sample) -> Sample:
        entry, own_rows = entries[str(blank.source_id)], rows[str(blank.source_id)]
        sample = replace(images.locate(blank, file), labels=_labels(own_rows, class_ids, file))
        return line_up(sample, int(entry.get("width") or 0), int(entry.get("height") or 0))

    # In id order, which is how pycocotools breaks ties between images.
    ids = sorted(entries, key=_id_order)
    return collect((Sample(entries[i]["file_name"], Path(), source_id=i) for i in ids), fill)


def _id_order(identifier: object) -> tuple[int, str]:
    return len(str(identifier)), str(identifier)


def _reason(error: Exception) -> str:
    return f"{error} is missing" if isinstance(error, KeyError) else str(error)


def _labels(rows: list[Json], class_ids: dict[str, int], file: Path) -> Labels:
    if len(rows) > MAX_BOXES:
        raise NadirError(f"{file.name} is over the limit of {MAX_BOXES:,} boxes in one image.")
    labels = []
    for row in sorted(rows, key=lambda row: _id_order(row.get("id", 0))):
        try:
            labels.append(_label(row, class_ids))
        except (KeyError, TypeError, ValueError) as error:
            raise NadirError(
                f"{file.name}, annotation {row.get('id')}: {_reason(error)}."
            ) from None
    return Labels.of(labels)


def _label(row: Json, class_ids: dict[str, int]) -> Label:
    extra = row.get("attributes") or {}
    role = Role[row["role"].upper()] if "role" in row else None
    if role is None and str(row["category_id"]) not in class_ids:
        raise ValueError(f"category {row['category_id']} is not among the categories")
    if row.get("bbox"):
        box = box_from_xywh(*map(float, row["bbox"]))
    else:
        box = box_around([float(value) for part in row["segmentation"] for value in part])
    flagged = Role.DIFFICULT if extra.get("difficult") else Role.OBJECT
    return Label(
        box,
        UNKNOWN if role else class_ids[str(row["category_id"])],
        role or (Role.CROWD if int(row.get("iscrowd") or 0) else flagged),
        occlusion=min(int(extra.get("occlusion", extra.get("occluded", UNKNOWN))), 2),
        truncation=int(extra.get("truncation", UNKNOWN)),
        area=float(row.get("area") or math.nan),
        corners=extra.get("corners", NO_CORNERS),
        proposed_by=str(extra.get("proposed_by", "")),
    )


class _Images:
    """Finds a `file_name` among the dataset's own files, so it can never point outside them."""

    def __init__(self, listing: Listing):
        self.listing = listing
        self.by_file_name = defaultdict(list)
        for sample in listing.blank_samples():
            self.by_file_name[sample.path.name].append(sample)

    def locate(self, blank: Sample, document: Path) -> Sample:
        stated = PurePosixPath(blank.name.replace("\\", "/"))
        split = split_in(f"{self.listing.name(document.with_suffix(''))}/")
        if not self.by_file_name:
            name = "/".join(part for part in stated.parts if part not in ("/", ".."))
            return replace(blank, name=name, path=self.listing.root / name, split=split)
        found = self.by_file_name.get(stated.name, [])
        for fits in (
            lambda s: s.path.as_posix().endswith(f"/{stated}"),
            lambda s: s.path.is_relative_to(document.parent),
            lambda s: s.split == split,
            lambda s: s.name == str(stated),
        ):
            found = [sample for sample in found if fits(sample)] or found
        if len(found) != 1:
            problem = "fits several images" if found else "is not in the dataset's folder"
            raise NadirError(f"{stated}, which {document.name} lists, {problem}.")
        only = found[0]
        return replace(blank, name=only.name, path=only.path, split=split or only.split)


def write(dataset: Dataset, folder: Path) -> None:
    numbers = dataset.class_numbers if dataset.format == "coco" else None
    numbers = numbers or list(range(1, len(dataset.classes) + 1))
    document: Json = {"info": {"description": dataset.name}, "images": [], "annotations": []}
    document["categories"] = [
        {"id": number, "name": name} for number, name in zip(numbers, dataset.classes, strict=True)
    ]
    document["unscored"] = []
    for image_id, sample in enumerate(dataset.samples, start=1):
        entry = {"id": image_id, "file_name": sample.name}
        document["images"].append(entry | {"width": sample.size[0], "height": sample.size[1]})
        for label in sample.labels:
            row_id = len(document["annotations"]) + len(document["unscored"]) + 1
            row = {"id": row_id, "image_id": image_id, **_row(label, numbers)}
            document["unscored" if "role" in row else "annotations"].append(row)
    write_text(folder / "annotations.json", json.dumps(document))


def _row(label: Label, numbers: list[int]) -> Json:
    box = [round(value, 4) for value in xywh(label.xyxy)]
    known = {"occlusion": label.occlusion, "truncation": label.truncation}
    extra: Json = {name: value for name, value in known.items() if value != UNKNOWN}
    if label.role == Role.DIFFICULT:
        extra["difficult"] = True
    if not math.isnan(label.corners[0]):
        extra["corners"] = label.corners
    if label.proposed_by:
        extra["proposed_by"] = label.proposed_by
    if label.class_id == UNKNOWN:
        return {"role": Role(label.role).name.lower(), "bbox": box, "attributes": extra}
    return {
        "category_id": numbers[label.class_id],
        "bbox": box,
        "area": box[2] * box[3] if math.isnan(label.area) else label.area,
        "iscrowd": int(label.role == Role.CROWD),
        "attributes": extra,
    }


def read_predictions(
    listing: Listing, dataset: Dataset, into: Collector, given: Numbering | None
) -> list[str]:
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


def write_predictions(predictions: Predictions, dataset: Dataset, folder: Path) -> None:
    """With a COCO dataset's own ids, so that pycocotools can score the file against it."""
    own = dict(
        zip(map(normalise_class_name, dataset.classes), dataset.class_numbers or [], strict=False)
    )
    spare = max(own.values(), default=0) + 1
    numbers = [
        own.get(normalise_class_name(name), spare + i) for i, name in enumerate(predictions.classes)
    ]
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
