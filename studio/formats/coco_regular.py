"""The annotations of a COCO file that has only the usual keys, read in columns."""

import math
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from studio.formats.documents import parse_json, read_bytes
from studio.formats.json_columns import (
    BYTE_ORDER_MARK,
    UNREADABLE,
    Box,
    Coder,
    Floats,
    Ints,
    are_boxes,
    from_xywh,
)

Json = dict[str, Any]
Scalar = bool | int | float | str | None


class Mask(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    counts: str | list[int]
    size: list[int]


class Annotation(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    image_id: int | str
    bbox: Box
    id: Annotated[int, msgspec.Meta(ge=0, le=2**62)] = 0
    category_id: int | None = None
    area: float = math.nan
    iscrowd: int | bool = 0
    ignore: int | bool = 0
    role: str = ""
    segmentation: list[list[float]] | Mask | None = None
    attributes: dict[str, Scalar] | None = None


class Regular(NamedTuple):
    """Annotations in the order of their images, and then of their ids."""

    document: Json
    """The file, with one annotation in place of all that differ only in image and shape."""
    kind: Ints
    """The place of each annotation's stand-in among the document's."""
    xyxy: Floats
    area: Floats
    outlines: dict[int, list[list[float]]]
    """The polygons of the rows that have any."""
    spans: list[tuple[int | str, slice]]
    """The rows of each image id."""


def read_regular(file: Path) -> Regular | None:
    """Give None if the file has other keys or values, or a box that is none."""
    try:
        content = read_bytes(file).removeprefix(BYTE_ORDER_MARK)
        parts = msgspec.json.decode(content, type=dict[str, msgspec.Raw])
        if "annotations" not in parts:
            return None
        lists = (parts.pop(key, b"[]") for key in ("annotations", "unscored"))
        rows, unscored = (msgspec.json.decode(each, type=list[Annotation]) for each in lists)
    except UNREADABLE:
        return None
    return _in_columns(parse_json(msgspec.json.encode(parts), file), rows + unscored)


def _in_columns(document: Json, rows: list[Annotation]) -> Regular | None:
    count = len(rows)
    xyxy = from_xywh([row.bbox for row in rows])
    if not (count and are_boxes(xyxy)):
        return None
    images = Coder[int | str]()
    image = images([row.image_id for row in rows], count)
    kinds = Coder[tuple[Any, ...]]()
    kind = kinds(map(_kind_of, rows), count)
    firsts = np.unique(kind, return_index=True)[1]
    document["annotations"] = [_as_json(rows[i]) for i in firsts]
    order = np.lexsort((np.fromiter([row.id for row in rows], np.int64, count), image))
    area = np.fromiter([row.area or math.nan for row in rows], np.float64, count)
    outlines = {
        place: row.segmentation
        for place, row in zip(np.argsort(order).tolist(), rows, strict=True)
        if row.segmentation and isinstance(row.segmentation, list)
    }
    ends = np.bincount(image).cumsum().tolist()
    spans = list(zip(images.codes, map(slice, [0, *ends], ends), strict=True))
    return Regular(document, kind[order], xyxy[order], area[order], outlines, spans)


def _kind_of(row: Annotation) -> tuple[Any, ...]:
    # As text, since True and 1 are one key but do not mean the same everywhere.
    return row.category_id, row.iscrowd, row.role, str(row.attributes) if row.attributes else ""


def _as_json(row: Annotation) -> Json:
    keys = ("image_id", "category_id", "iscrowd", "role", "attributes")
    stated = {key: value for key in keys if (value := getattr(row, key)) is not None}
    return stated | {"bbox": msgspec.structs.astuple(row.bbox)}
