"""Replacing a sample's boxes without losing what the user has put on them."""

from typing import Any

import fiftyone as fo
import numpy as np
from bson import json_util

from backends.common.box_ops import xyxy_iou
from studio.evaluation.tables import BOX
from studio.explorer.fields import ATTRIBUTES, relative

SAME_BOX_IOU = 0.3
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
    matched_previous = _match_previous(boxes, [row["label"] for row in rows], before)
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
    boxes: list[list[float]], labels: list[str], before: list[Stored]
) -> dict[int, int]:
    """Pair new boxes with earlier ones, best overlap first."""
    if not boxes:
        return {}
    new = _xyxy(boxes)
    candidates = []
    for j, old in enumerate(before):
        overlap = xyxy_iou(new, _xyxy([old["bounding_box"]]))
        for i in np.flatnonzero(overlap >= SAME_BOX_IOU).tolist():
            candidates.append((overlap[i] + 0.01 * (labels[i] == old.get("label")), i, j))
    pairs: dict[int, int] = {}
    taken = set()
    for _, i, j in sorted(candidates, reverse=True):
        if i not in pairs and j not in taken:
            pairs[i] = j
            taken.add(j)
    return pairs


def _xyxy(boxes: list[list[float]]) -> Any:
    xywh = 1e4 * np.array(boxes)
    return np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]])
