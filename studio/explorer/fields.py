"""How a study's tables are laid out as a FiftyOne dataset."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import fiftyone as fo
import numpy as np

from studio.evaluation.columns import Floats
from studio.evaluation.slices import OCCLUSIONS

FIELDS = {"objects": "labels", "a": "model_a", "b": "model_b"}
OUTLINES = {table: f"{field}_oriented" for table, field in FIELDS.items()}
"""FiftyOne draws detections upright, so an oriented box is also a polyline with the same id."""
REGIONS = "ignored_regions"
SLICES = {"scale": str, "occlusion": str, "overlap": str}
ATTRIBUTES = {
    "objects": SLICES | {"truncated": bool, "a": str, "b": str, "change": str},
    "a": SLICES | {"kind": str, "truth": str, "alone": bool, "suspect": bool},
}
ATTRIBUTES["b"] = ATTRIBUTES["a"]
NAME = "name"
STATE = "nadir"
"""On each sample: its image's id, and what was last pushed to it."""
PATCH_TAGS = "patch_tags"
"""On a box: the tags of its patch, which FiftyOne itself loses whenever a view is rebuilt."""
INHERITED = "inherited"
"""In a sample's state: the tags that its patches got from it."""
OURS = "Kept up to date by Nadir."
"""The description of our saved views and of our fields for an image's figures."""
MOST_CHOICES = 1000
"""FiftyOne refuses a longer list of classes."""
FIELD_TYPES = {str: fo.StringField, bool: fo.BooleanField, int: fo.IntField, float: fo.FloatField}

Stored = dict[str, Any]
"""A sample or a label as FiftyOne's database holds it."""


def list_path(field: str) -> str:
    """Give the path of a field's list of boxes."""
    return f"{field}.polylines" if field in OUTLINES.values() else f"{field}.detections"


def boxes_in(sample: Stored, field: str) -> list[Stored]:
    return (sample.get(field) or {}).get(list_path(field).partition(".")[2]) or []


def declare(dataset: Any, oriented: bool) -> None:
    """Add the fields of boxes. Only declared attributes appear as filters in the App's sidebar."""
    known = dataset.get_field_schema(flat=True)

    def add(path: str, kind: Any, **options: Any) -> None:
        if path not in known:
            dataset.add_sample_field(path, kind, **options)

    add(NAME, fo.StringField)
    add(STATE, fo.DictField)
    add(REGIONS, fo.EmbeddedDocumentField, embedded_doc_type=fo.Detections)
    layers = [(FIELDS, fo.Detections), *([(OUTLINES, fo.Polylines)] if oriented else [])]
    for fields, label_type in layers:
        for table, field in fields.items():
            add(field, fo.EmbeddedDocumentField, embedded_doc_type=label_type)
            for name, kind in ATTRIBUTES[table].items():
                add(f"{list_path(field)}.{name}", FIELD_TYPES[kind])
            add(f"{list_path(field)}.{PATCH_TAGS}", fo.ListField, subfield=fo.StringField)


def declare_figures(dataset: Any, kinds: Mapping[str, type]) -> dict[str, str]:
    """Make a field for each column of the table of images, and remove those of earlier ones.

    Returns each column's field, which is never one that the user has made.
    """
    schema = dataset.get_field_schema()
    ours = {name for name, field in schema.items() if field.description == OURS}
    taken = (schema.keys() - ours) | set(OUTLINES.values()) | set(dir(fo.Sample))
    types = {}
    names = {}
    for column, kind in kinds.items():
        name = re.sub(r"\W+", "_", column).strip("_") or "attribute"
        while name in taken or name in types:
            name += "_"
        names[column] = name
        types[name] = FIELD_TYPES[kind]
    stale = {name for name in ours if type(schema[name]) is not types.get(name)}
    if stale:
        dataset.delete_sample_fields(sorted(stale))
    for name, field_type in types.items():
        if name not in ours - stale:
            dataset.add_sample_field(name, field_type, description=OURS)
    return names


def offer_editing(dataset: Any, classes: list[str]) -> None:
    """Give the App's Annotate tab the labels and their classes, so that it needs no setting up."""
    field = FIELDS["objects"]
    earlier = dataset.label_schemas.get(field)
    schema = earlier or {
        "type": "detections",
        "attributes": [
            {"name": "occlusion", "type": "str", "component": "radio", "values": list(OCCLUSIONS)},
            {"name": "truncated", "type": "bool", "component": "toggle"},
        ],
    }
    names = list(dict.fromkeys(classes))[:MOST_CHOICES]
    if names == schema.get("classes"):
        return
    schema = schema | {"component": "dropdown", "classes": names}
    dataset.update_label_schema(field, schema, allow_new_attrs=True)
    if not earlier:
        dataset.activate_label_schemas(field)


def relative(xyxy: Floats, size: tuple[int, int]) -> list[list[float]]:
    """Give FiftyOne's boxes: left, top, width and height, as shares of the image."""
    shares = xyxy / np.tile(size, 2)
    shares[:, 2:] -= shares[:, :2]
    return list(shares.tolist())


def absolute(box: Sequence[float], size: tuple[int, int]) -> list[float]:
    left = box[0] * size[0]
    top = box[1] * size[1]
    sides = (left, top, left + box[2] * size[0], top + box[3] * size[1])
    return [round(side, 2) for side in sides]


def is_edited(sample: Stored) -> bool:
    """Tell whether a sample's labels differ from those that were last pushed or pulled.

    Deleting, clearing or renaming their field in the App is not a request to delete every label.
    """
    pushed = (sample.get(STATE) or {}).get("labels")
    has_field = sample.get(FIELDS["objects"]) is not None
    return has_field and pushed is not None and labels_in(sample) != pushed


def labels_in(sample: Stored) -> dict[str, Stored]:
    """Give, by id, the parts of each label that come back when they are changed in the App."""
    size = (sample["metadata"]["width"], sample["metadata"]["height"])
    return {
        str(box["_id"]): {
            "box": absolute(box["bounding_box"], size),
            **{name: box.get(name) for name in ("label", "occlusion", "truncated")},
        }
        for box in boxes_in(sample, FIELDS["objects"])
        if (box.get("label") or "").strip() and box.get("bounding_box")
    }
