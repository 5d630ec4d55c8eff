"""COCO JSON. What COCO has no field for goes in `attributes`, and in a top-level `unscored`."""

import json
import math
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from backends.common.errors import NadirError
from backends.common.files import write_text
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.labels import (
    MAX_BOXES,
    UNKNOWN,
    FieldError,
    Label,
    Labels,
    Role,
    box_from_xywh,
    xywh,
)
from studio.formats.classes import check_class_count
from studio.formats.coco_regular import Regular, read_regular
from studio.formats.coco_shapes import (
    angle_note,
    angle_unit,
    are_masks,
    attributes_of,
    shape_of,
    turned_outline,
    without_masks,
)
from studio.formats.documents import explained, head_of, read_json
from studio.formats.entries import Entries, labelled
from studio.formats.fields import (
    described,
    flag,
    has_corners,
    identifier,
    text_of,
)
from studio.formats.listing import Listing
from studio.formats.notes import named
from studio.formats.partly_labelled import unfinished_crowds
from studio.formats.text import number, numbers, too_many_boxes
from studio.formats.upright import line_up

TITLE = "COCO"
IMAGE_FOLDER = "images"
HOLDS = {
    "ignored regions",
    "others",
    "crowds",
    "difficult flags",
    "occlusion",
    "truncation",
    "oriented corners",
    "class names",
    "model origins",
    "track ids",
}
UNSCORED_ROLES = {"region": Role.REGION, "other": Role.OTHER}
Json = dict[str, Any]


def claims(file: Path, head: bytes) -> bool:
    """Search without parsing, since results can be very large. A cut-off file counts."""
    if head.startswith(b"["):
        return False
    text = head_of(file, -1).rstrip()
    return b'"images"' in text and (b'"categories"' in text or not text.endswith(b"}"))


def recognises(listing: Listing) -> bool:
    return any(claims(file, head_of(file)) for file in listing.find(".json"))


def read(listing: Listing, files: list[Path]) -> Dataset:
    entries = Entries(listing)
    class_numbers: dict[str, int] = {}
    notes = []
    for file in files:
        document, ready = _in_columns(file, class_numbers) or (read_json(file), {})
        with explained(f"{file.name} is not a COCO dataset"):
            notes += _read_document(document, ready, file, entries, class_numbers)
    unlisted = [sample.name for sample in entries.unlisted()]
    notes += named(f"Not listed in {files[0].name}", "image", unlisted)
    dataset = listing.dataset("coco", class_numbers, [*entries.samples.values()], entries.skipped)
    return replace(dataset, class_numbers=list(class_numbers.values()), notes=notes)


def _in_columns(file: Path, class_numbers: dict[str, int]) -> tuple[Json, dict[str, Labels]] | None:
    """Read a regular file's labels by image id. Give None if any row needs reading on its own."""
    try:
        with explained(file.name):
            regular = read_regular(file)
            return regular and _by_image(regular, dict(class_numbers))
    except NadirError:
        return None


def _by_image(
    regular: Regular, class_numbers: dict[str, int]
) -> tuple[Json, dict[str, Labels]] | None:
    rows = regular.document["annotations"]
    class_ids = _class_ids(regular.document, rows, class_numbers)
    kinds = [_label(row, class_ids, "") for row in rows]
    spans = {identifier(image_id): span for image_id, span in regular.spans}
    is_listed = spans.keys() <= file_names(regular.document).keys()
    if any(map(has_corners, kinds)) or len(spans) < len(regular.spans) or not is_listed:
        return None
    labels = replace(Labels.of(kinds)[regular.kind], xyxy=regular.xyxy, area=regular.area)
    outlines = {} if are_masks(regular.outlines.values()) else regular.outlines
    for row, polygons in outlines.items():
        if corners := turned_outline(polygons):
            labels.corners[row] = corners
    return regular.document, {image_id: labels[span] for image_id, span in spans.items()}


def _read_document(
    document: Json,
    ready: dict[str, Labels],
    file: Path,
    entries: Entries,
    class_numbers: dict[str, int],
) -> list[str]:
    """Add one file's images and classes, with any labels that are `ready`. Return its notes."""
    stated = document.get("annotations", document.get("annotation"))
    rows = [*(stated or []), *document.get("unscored", [])]
    rows = without_masks([row for row in rows if "unfinished" not in row])
    class_ids = _class_ids(document, rows, class_numbers)
    check_class_count(len(class_numbers), file.name)
    images = file_names(document)
    sizes = {identifier(e["id"]): (e.get("width"), e.get("height")) for e in document["images"]}
    finished = {identifier(e["id"]): e["finished"] for e in document["images"] if "finished" in e}
    by_image = defaultdict(list)
    for row in rows:
        if (image_id := identifier(row["image_id"])) not in images:
            raise FieldError(f"an annotation belongs to the unlisted image {image_id}")
        by_image[image_id].append(row)
    unit = angle_unit(rows)

    def fill(image_id: str, blank: Sample) -> Sample:
        labels = ready.get(image_id) or _labels(by_image[image_id], class_ids, unit, file)
        sample = replace(labelled(blank, labels), source_id=image_id, done=stated is not None)
        if image_id in finished:
            with explained(f"{file.name}, the finished regions of image {image_id}"):
                regions = [box_from_xywh(*numbers(box)) for box in finished[image_id]]
            sample = replace(sample, done=False, finished=regions)
        return line_up(sample, *sizes[image_id])

    # In id order, which is how pycocotools breaks ties between images.
    for image_id in sorted(images, key=_id_order):
        entries.add(images[image_id], file, partial(fill, image_id))
    if stated is None:
        return [f"{file.name} has no `annotations` list, so its images are unlabelled."]
    return [angle_note(file, unit)] if unit else []


def file_names(document: Json) -> dict[str, str]:
    """Return the images' paths by their ids."""
    names = {}
    for entry in document["images"]:
        name = entry.get("filename") or entry["file_name"]
        names[identifier(entry["id"])] = text_of(entry.get("file_name") or name, "an image")
    if len(names) < len(document["images"]):
        raise FieldError("two images share an id")
    return names


def category_names(document: Json) -> dict[str, str]:
    """Return the categories' names by their ids, in the order of those."""
    names = {identifier(each["id"]): each["name"] for each in document["categories"]}
    return {own: text_of(names[own], f"category {own}") for own in sorted(names, key=_id_order)}


def _class_ids(document: Json, rows: list[Json], class_numbers: dict[str, int]) -> dict[str, int]:
    """Add a file's categories to the classes so far. Return each one's class by its id."""
    names = category_names(document)
    if _has_placeholder(document, rows):
        del names["0"]
    for position, (own, name) in enumerate(names.items()):
        class_numbers.setdefault(name, int(own) if own.isdecimal() else position)
    position_of = {name: i for i, name in enumerate(class_numbers)}
    return {own: position_of[name] for own, name in names.items()}


def _has_placeholder(document: Json, rows: list[Json]) -> bool:
    """Roboflow adds a category 0 that has no box, and is the supercategory of the real ones."""
    others = {identifier(each["id"]): each for each in document["categories"]}
    first = others.pop("0", None)
    if not (first and others and first.get("supercategory") == "none"):
        return False
    is_parent = all(each.get("supercategory") == first["name"] for each in others.values())
    return is_parent and all(identifier(row.get("category_id", "")) != "0" for row in rows)


def _id_order(value: object) -> tuple[int, str]:
    return len(str(value)), str(value)


def _labels(rows: list[Json], class_ids: dict[str, int], unit: str, file: Path) -> list[Label]:
    if len(rows) > MAX_BOXES:
        raise too_many_boxes(file)
    labels = []
    for row in sorted(rows, key=lambda row: _id_order(row.get("id", 0))):
        with explained(f"{file.name}, annotation {row.get('id')!a}"):
            labels.append(_label(row, class_ids, unit))
    return labels


def _label(row: Json, class_ids: dict[str, int], unit: str) -> Label:
    extra = attributes_of(row)
    role = UNSCORED_ROLES.get(row.get("role", ""))
    class_id = UNKNOWN if role else class_ids.get(identifier(row["category_id"]))
    if class_id is None:
        raise FieldError(f"category {identifier(row['category_id'])} is not among the categories")
    label = described(shape_of(row, unit), class_id, row | extra)
    return label._replace(
        role=role or (Role.CROWD if flag(row.get("iscrowd")) else label.role),
        area=number(row["area"]) if row.get("area") else math.nan,
        proposed_by=text_of(extra["proposed_by"], "a model") if extra.get("proposed_by") else "",
    )


def write(dataset: Dataset, folder: Path) -> None:
    ids = dataset.class_numbers if dataset.format == "coco" else None
    ids = ids or list(range(1, len(dataset.classes) + 1))
    document: Json = {"info": {"description": dataset.name}, "images": [], "annotations": []}
    document["categories"] = [
        {"id": own, "name": name} for own, name in zip(ids, dataset.classes, strict=True)
    ]
    document["unscored"] = []
    for image_id, sample in enumerate(dataset.samples, start=1):
        entry = {"id": image_id, "file_name": sample.name}
        if not sample.done:
            entry["finished"] = [xywh(region) for region in sample.finished]
        document["images"].append(entry | {"width": sample.size[0], "height": sample.size[1]})
        rows = [_row(label, ids) for label in sample.labels]
        crowds = unfinished_crowds(sample, len(ids))
        for row in [*rows, *(_row(crowd, ids) | {"unfinished": True} for crowd in crowds)]:
            row_id = len(document["annotations"]) + len(document["unscored"]) + 1
            row = {"id": row_id, "image_id": image_id, **row}
            document["unscored" if "role" in row else "annotations"].append(row)
    write_text(folder / "annotations.json", json.dumps(document))


def _row(label: Label, ids: list[int]) -> Json:
    box = [round(value, 4) for value in xywh(label.xyxy)]
    known = {
        "occlusion": label.occlusion,
        "truncation": label.truncation,
        "track_id": label.track_id,
    }
    extra: Json = {name: value for name, value in known.items() if value != UNKNOWN}
    if label.role == Role.DIFFICULT:
        extra["difficult"] = True
    if has_corners(label):
        extra["corners"] = label.corners
    if label.proposed_by:
        extra["proposed_by"] = label.proposed_by
    if label.class_id == UNKNOWN:
        return {"role": Role(label.role).name.lower(), "bbox": box, "attributes": extra}
    outline = {"segmentation": [label.corners]} if has_corners(label) else {}
    return {
        "category_id": ids[label.class_id],
        "bbox": box,
        **outline,
        "area": box[2] * box[3] if math.isnan(label.area) else label.area,
        "iscrowd": int(label.role == Role.CROWD),
        "attributes": extra,
    }
