"""How a study's tables are laid out as a FiftyOne dataset."""

from typing import Any

import fiftyone as fo
import numpy as np

from studio.evaluation.slices import OCCLUSIONS

FIELDS = {"objects": "labels", "a": "model_a", "b": "model_b"}
REGIONS = "ignored_regions"
ATTRIBUTES = {
    "objects": {
        "scale": str,
        "occlusion": str,
        "truncated": bool,
        "a": str,
        "b": str,
        "change": str,
    },
    "a": {
        "scale": str,
        "occlusion": str,
        "kind": str,
        "truth": str,
        "alone": bool,
        "suspect": bool,
    },
}
ATTRIBUTES["b"] = ATTRIBUTES["a"]
NAME = "name"
STATE = "nadir"
"""On each sample: its image's id, and what was last pushed to it."""
PATCH_TAGS = "patch_tags"
"""On a box: the tags of its patch, which FiftyOne itself loses whenever a view is rebuilt."""
MOST_CHOICES = 1000
"""FiftyOne refuses a longer list of classes."""


def declare(dataset: Any) -> None:
    """Only declared attributes appear as filters in the App's sidebar."""
    dataset.add_sample_field(NAME, fo.StringField)
    dataset.add_sample_field(STATE, fo.DictField)
    for field in (*FIELDS.values(), REGIONS):
        dataset.add_sample_field(field, fo.EmbeddedDocumentField, embedded_doc_type=fo.Detections)
    for table, attributes in ATTRIBUTES.items():
        for name, kind in attributes.items():
            path = f"{FIELDS[table]}.detections.{name}"
            dataset.add_sample_field(path, fo.BooleanField if kind is bool else fo.StringField)
        path = f"{FIELDS[table]}.detections.{PATCH_TAGS}"
        dataset.add_sample_field(path, fo.ListField, subfield=fo.StringField)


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


def relative(xyxy: Any, size: tuple[int, int]) -> list[float]:
    """FiftyOne's box: left, top, width and height, as shares of the image."""
    left, top, right, bottom = np.divide(xyxy, np.tile(size, 2)).tolist()
    return [left, top, right - left, bottom - top]


def absolute(box: list[float], size: tuple[int, int]) -> list[float]:
    left, top, width, height = np.multiply(box, np.tile(size, 2)).tolist()
    return [round(value, 2) for value in (left, top, left + width, top + height)]


def editable(detection: Any, size: tuple[int, int]) -> dict[str, Any]:
    """The parts of a label that come back to Nadir when they are changed in the App."""
    facts = {name: getattr(detection, name, None) for name in ("label", "occlusion", "truncated")}
    return {"box": absolute(detection.bounding_box, size), **facts}
