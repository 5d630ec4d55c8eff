"""Replacing a sample's boxes without losing what the user has put on them."""

import numpy as np
import supervision as sv
from bson import ObjectId, json_util

from studio.evaluation.shapes import Shapes, overlaps
from studio.explorer.fields import ATTRIBUTES, FIELDS, OUTLINES, Stored, boxes_in

SAME_LABEL_IOU = 0.3
SAME_DETECTION_IOU = 0.5
"""A run's boxes barely move, and a neighbour must not inherit the tags of one that is hidden."""
FACTS = {"label", "confidence", "bounding_box", "points", "closed", "filled"}
OUTLINE_MARKS = "outline_marks"
"""On a detection: what the user put on its polyline, while that is not shown."""


def shown_boxes(sample: Stored, table: str) -> list[Stored]:
    """List a table's detections in a sample, each with the marks of its polyline."""
    outlines = {each["_id"]: _marks(table, each) for each in boxes_in(sample, OUTLINES[table])}
    return [
        box | {OUTLINE_MARKS: marks} if (marks := outlines.get(box["_id"])) else box
        for box in boxes_in(sample, FIELDS[table])
        if box.get("bounding_box")
    ]


def replace_boxes(
    table: str, fresh: list[Stored], before: list[Stored]
) -> tuple[list[Stored], list[Stored]]:
    """Make a detection of each fresh box. One that was there keeps its id, tags and attributes.

    Also returns the earlier detections that are gone, if the user has marked them.
    """
    matched_previous = _match_previous(fresh, before)
    detections = []
    for i, facts in enumerate(fresh):
        if i in matched_previous:
            old = before[matched_previous[i]]
            kept = {"_id": old["_id"], **_marks(table, old)}
        else:
            kept = {}
        detections.append(label_of("Detection", kept | facts))
    taken = set(matched_previous.values())
    gone = [old for j, old in enumerate(before) if j not in taken]
    return detections, marked(table, gone)


def take_outline(detection: Stored, table: str) -> Stored:
    """Move an oriented detection's corners, and the marks kept for them, to a polyline."""
    keys = ["_id", "label", "confidence", *ATTRIBUTES[table]]
    shared = {key: detection[key] for key in keys if key in detection}
    own = {"points": detection.pop("points"), "closed": True, "filled": False}
    return label_of("Polyline", shared | own | detection.pop(OUTLINE_MARKS, {}))


def label_of(kind: str, fields: Stored) -> Stored:
    """Write a label as FiftyOne would. Its own classes take a hundred times as long."""
    return {"_id": ObjectId(), "_cls": kind, "attributes": {}, "tags": [], **fields}


def marked(table: str, detections: list[Stored]) -> list[Stored]:
    """Keep the detections that carry a tag or an attribute of the user's."""
    return [detection for detection in detections if _marks(table, detection)]


def _marks(table: str, label: Stored) -> Stored:
    theirs = label.keys() - FACTS - ATTRIBUTES[table].keys() - {"_id", "_cls"}
    return {key: label[key] for key in theirs if label[key] not in (None, [], {})}


def pack(shelf: dict[str, list[Stored]]) -> str:
    """Write detections by run as text, since a run's key may hold what a field's name cannot."""
    return json_util.dumps({run: boxes for run, boxes in shelf.items() if boxes})


def unpack(text: str | None) -> dict[str, list[Stored]]:
    return dict(json_util.loads(text or "{}"))


def _match_previous(fresh: list[Stored], before: list[Stored]) -> dict[int, int]:
    """Pair new boxes with earlier ones, best overlap first."""
    if not (fresh and before):
        return {}
    new = _shapes(fresh)
    old = _shapes(before)
    candidates = []
    for found in overlaps(new, old):
        iou = found.iou(new, old)
        near = iou >= SAME_LABEL_IOU
        columns = (iou[near].tolist(), found.row[near].tolist(), found.other[near].tolist())
        for overlap, i, j in zip(*columns, strict=True):
            if "confidence" not in fresh[i] or _is_same_detection(fresh[i], before[j], overlap):
                same_class = fresh[i]["label"] == before[j].get("label")
                candidates.append((overlap + (0.01 if same_class else 0), i, j))
    pairs: dict[int, int] = {}
    taken = set()
    for _, i, j in sorted(candidates, reverse=True):
        if i not in pairs and j not in taken:
            pairs[i] = j
            taken.add(j)
    return pairs


def _is_same_detection(new: Stored, old: Stored, iou: float) -> bool:
    # One box may be reported for several classes, and a class mapping may rename any of them.
    same_candidate = new["label"] == old.get("label") or new["confidence"] == old.get("confidence")
    return same_candidate and iou >= SAME_DETECTION_IOU


def _shapes(boxes: list[Stored]) -> Shapes:
    xyxy = sv.xywh_to_xyxy(1e4 * np.array([box["bounding_box"] for box in boxes])).astype(float)
    zeros = np.zeros(len(boxes), dtype=np.int64)
    return Shapes.upright(xyxy, class_id=zeros, image=zeros)
