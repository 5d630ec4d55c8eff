"""Replacing a sample's boxes without losing what the user has put on them."""

from typing import Any

import fiftyone as fo
import numpy as np
import supervision as sv
from bson import json_util

from backends.common.box_ops import xyxy_iou
from studio.evaluation.tables import BOX
from studio.explorer.fields import ATTRIBUTES, relative

SAME_LABEL_IOU = 0.3
SAME_DETECTION_IOU = 0.5
"""A run's boxes barely move, and a neighbour must not inherit the tags of one that is hidden."""
OWN_FIELDS = {"_id", "_cls", "label", "confidence", "bounding_box"}

Stored = dict[str, Any]
"""A detection as FiftyOne's database holds it."""


def replace_boxes(
    table: str, rows: list[dict[str, Any]], before: list[Stored], size: tuple[int, int]
) -> tuple[list[Any], list[Stored]]:
    """Make a detection of each row. One that was there before keeps its id, tags and attributes.

    Also returns the earlier detections that have no row now, if the user has marked them.
    """
    boxes = [relative([row[side] for side in BOX], size) for row in rows]
    matched_previous = _match_previous(boxes, rows, before)
    detections = []
    for i, (row, box) in enumerate(zip(rows, boxes, strict=True)):
        kept = dict(before[matched_previous[i]]) if i in matched_previous else {}
        kept.pop("_cls", None)
        if "_id" in kept:
            kept["id"] = kept.pop("_id")
        facts = {name: row.get(name) for name in ("label", "confidence", *ATTRIBUTES[table])}
        detections.append(fo.Detection(**(kept | facts | {"bounding_box": box})))
    taken = set(matched_previous.values())
    gone = [old for j, old in enumerate(before) if j not in taken]
    return detections, marked(table, gone)


def marked(table: str, detections: list[Stored]) -> list[Stored]:
    """Keep the detections that carry a tag or an attribute of the user's."""
    ours = OWN_FIELDS | set(ATTRIBUTES[table])
    return [
        detection
        for detection in detections
        if any(value not in (None, [], {}) for key, value in detection.items() if key not in ours)
    ]


def pack(shelf: dict[str, list[Stored]]) -> str:
    """Write detections by run as text, since a run's key may hold what a field's name cannot."""
    return json_util.dumps({run: boxes for run, boxes in shelf.items() if boxes})


def unpack(text: str | None) -> dict[str, list[Stored]]:
    return dict(json_util.loads(text or "{}"))


def _match_previous(
    boxes: list[list[float]], rows: list[dict[str, Any]], before: list[Stored]
) -> dict[int, int]:
    """Pair new boxes with earlier ones, best overlap first."""
    if not boxes:
        return {}
    new = _xyxy(boxes)
    candidates = []
    for j, old in enumerate(before):
        overlap = xyxy_iou(new, _xyxy([old["bounding_box"]]))
        for i in np.flatnonzero(overlap >= SAME_LABEL_IOU).tolist():
            same_class = rows[i]["label"] == old.get("label")
            if "confidence" not in rows[i] or _is_same_detection(rows[i], old, overlap[i]):
                candidates.append((overlap[i] + 0.01 * same_class, i, j))
    pairs: dict[int, int] = {}
    taken = set()
    for _, i, j in sorted(candidates, reverse=True):
        if i not in pairs and j not in taken:
            pairs[i] = j
            taken.add(j)
    return pairs


def _is_same_detection(row: dict[str, Any], old: Stored, iou: float) -> bool:
    # One box may be reported for several classes, and a class mapping may rename any of them.
    same_candidate = row["label"] == old.get("label") or row["confidence"] == old.get("confidence")
    return same_candidate and iou >= SAME_DETECTION_IOU


def _xyxy(boxes: list[list[float]]) -> Any:
    return sv.xywh_to_xyxy(1e4 * np.array(boxes))
