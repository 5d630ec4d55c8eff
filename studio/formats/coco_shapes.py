"""The box of a COCO annotation or result, in each of the ways that tools store a turned one."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from studio.datasets.labels import FieldError, Label, box_from_xywh
from studio.formats.fields import centred, has_corners, outlined, rotated, turned
from studio.formats.text import are_numbers, number, numbers

Json = dict[str, Any]


def attributes_of(row: Json) -> Json:
    return row["attributes"] if isinstance(row.get("attributes"), dict) else {}


def shape_of(row: Json, unit: str) -> Label:
    """Read an annotation's or a result's box. `unit` is that of the angle in a bbox of five."""
    extra = attributes_of(row)
    values = numbers(row.get("bbox") or [])
    if row.get("poly"):
        return outlined(row["poly"])
    if row.get("rbox"):
        x, y, width, height, radians = numbers(row["rbox"])
        return turned(centred(x, y, width, height), radians)
    if len(values) == 4:
        label = rotated(box_from_xywh(*values), extra.get("rotation", row.get("rotation")))
        if "corners" in extra:
            return label._replace(corners=outlined(extra["corners"]).corners)
        if not has_corners(label) and (corners := turned_outline(row.get("segmentation"))):
            return label._replace(corners=corners)
        return label
    if len(values) == 8:
        return outlined(values)
    if row.get("segmentation") and isinstance(row["segmentation"], list):
        return outlined(value for part in row["segmentation"] for value in part)
    if len(values) == 5:
        radians = values[4] if unit == "radians" else -math.radians(values[4])
        return turned(centred(*values[:4]), radians)
    raise FieldError("it needs a `bbox` of four numbers, or a polygon")


def turned_outline(polygons: Any) -> Sequence[float] | None:
    """Return the corners of a segmentation that is one turned box, as DOTA's converter writes."""
    ring = _four_points(polygons)
    if not (ring and are_numbers(ring)):
        return None
    is_upright = len(set(ring[::2])) <= 2 and len(set(ring[1::2])) <= 2
    return None if is_upright else outlined(ring).corners


def _four_points(polygons: Any) -> list[Any] | None:
    if not (isinstance(polygons, list) and len(polygons) == 1 and isinstance(polygons[0], list)):
        return None
    [ring] = polygons
    is_closed = len(ring) == 10 and ring[:2] == ring[8:]
    return ring[:8] if is_closed or len(ring) == 8 else None


def are_masks(segmentations: Iterable[Any]) -> bool:
    """Tell whether a file's polygons trace objects, so that some have four points by chance."""
    polygons = [each for each in segmentations if each and isinstance(each, list)]
    return 2 * sum(_four_points(each) is not None for each in polygons) < len(polygons)


def without_masks(rows: list[Json]) -> list[Json]:
    """Drop the segmentations of rows that have a box, if they are masks and not turned boxes."""
    if not are_masks(row.get("segmentation") for row in rows):
        return rows
    return [row | {"segmentation": None} if _has_upright_box(row) else row for row in rows]


def _has_upright_box(row: Json) -> bool:
    return isinstance(row.get("bbox"), list) and len(row["bbox"]) == 4


def angle_unit(rows: list[Json]) -> str:
    """Tell mmrotate's radians from detectron2's degrees. Empty if no bbox has an angle."""
    boxes = (row.get("bbox") for row in rows if not row.get("segmentation"))
    angles = [number(box[4]) for box in boxes if isinstance(box, list) and len(box) == 5]
    if not angles:
        return ""
    return "radians" if max(map(abs, angles)) <= math.tau else "degrees"


def angle_note(file: Path, unit: str) -> str:
    turn = "radians clockwise" if unit == "radians" else "degrees anticlockwise"
    return f"In {file.name}, a bbox of five numbers was read as centre, size and {turn}."
