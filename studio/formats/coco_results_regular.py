"""A COCO results list whose entries all have the same, usual keys, read in columns."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from backends.common.box_ops import corners_to_xyxy
from studio.formats.documents import head_of
from studio.formats.json_columns import (
    BYTE_ORDER_MARK,
    UNREADABLE,
    Box,
    Coder,
    Floats,
    Ints,
    Quad,
    are_boxes,
    floats_type,
    from_xywh,
    table_of,
)

Json = dict[str, Any]

TYPES = {
    "image_id": int | str,
    "file_name": Annotated[str, msgspec.Meta(min_length=1)],
    "category_id": int,
    "category_name": str,
    "bbox": Box,
    "poly": Quad,
    "rbox": floats_type(5),
    "score": Annotated[float, msgspec.Meta(ge=0, le=1)],
    "id": int,
    "area": float,
    "iscrowd": int,
    "segmentation": tuple[()],
}
NEEDED = {"image_id", "category_id", "score"}
FIRST_ENTRY = re.compile(rb"\[\s*(\{[^{}]*\})")
BATCH_BYTES = 2**18
"""So few that a batch's objects stay in the processor's cache."""


class Regular(NamedTuple):
    first: Json
    images: list[tuple[Json, Floats]]
    """The keys that name each image, and its rows. Their class is a place in `classes`."""
    classes: list[Json]
    """The keys that name each class."""


def read_regular(file: Path) -> Regular | None:
    """Give None if the file is of another kind, or has anything wrong with it."""
    try:
        if not (found := FIRST_ENTRY.match(head_of(file))):
            return None
        first = msgspec.json.decode(found[1])
        has_shape = "poly" in first or ("bbox" in first and "rbox" not in first)
        return _read(file, first) if has_shape and NEEDED <= first.keys() <= TYPES.keys() else None
    except UNREADABLE:
        return None


def _read(file: Path, first: Json) -> Regular | None:
    fields: list[Any] = [(key, TYPES[key]) for key in first]
    entry: Any = msgspec.defstruct("Entry", fields, forbid_unknown_fields=True, gc=False)
    decoder = msgspec.json.Decoder(list[entry])
    image_key = "file_name" if "file_name" in first else "image_id"
    class_keys = [key for key in ("category_id", "category_name") if key in first]
    images = Coder[Any]()
    classes = Coder[Any]()
    batches = []
    for text in _batches(file):
        if not (entries := decoder.decode(text)):
            return None
        rows = _rows(entries, "poly" in first)
        if rows is None:
            return None
        kinds: Any = [each.category_id for each in entries]
        if len(class_keys) > 1:
            kinds = zip(kinds, [each.category_name for each in entries], strict=True)
        rows[:, 5] = classes(kinds, len(entries))
        is_named = image_key == "file_name"
        own = [e.file_name for e in entries] if is_named else [e.image_id for e in entries]
        batches.append((images(own, len(entries)), rows))
    tables = _by_image(batches, len(images.codes))
    kinds = classes.codes if len(class_keys) > 1 else zip(classes.codes)
    return Regular(
        first,
        [({image_key: key}, rows) for key, rows in zip(images.codes, tables, strict=True)],
        [dict(zip(class_keys, kind, strict=True)) for kind in kinds],
    )


def _batches(file: Path) -> Iterator[bytes]:
    """Cut a list of flat objects into shorter lists. A cut inside a string leaves invalid JSON."""
    with file.open("rb") as stream:
        rest = stream.read(BATCH_BYTES).removeprefix(BYTE_ORDER_MARK)
        while more := stream.read(BATCH_BYTES):
            whole, comma, begun = rest.rpartition(b"},")
            if not comma:
                rest += more + stream.read()
                break
            yield whole + b"}]"
            rest = b"".join([b"[", begun, more])
        yield rest


def _rows(entries: list[Any], is_oriented: bool) -> Floats | None:
    rows = np.empty((len(entries), 14 if is_oriented else 6))
    if is_oriented:
        rows[:, 6:] = table_of([each.poly for each in entries], 8)
        xyxy = corners_to_xyxy(rows[:, 6:].reshape(-1, 4, 2))
    else:
        xyxy = from_xywh([each.bbox for each in entries])
    rows[:, :4] = xyxy
    rows[:, 4] = np.fromiter([each.score for each in entries], np.float64, len(entries))
    return rows if are_boxes(xyxy) else None


def _by_image(batches: list[tuple[Ints, Floats]], images: int) -> list[Floats]:
    """Gather each image's rows. Most files keep them together, which spares a copy."""
    image = np.concatenate([own for own, _ in batches])
    if (image[1:] < image[:-1]).any():
        order = np.argsort(image, kind="stable")
        batches = [(image[order], np.concatenate([rows for _, rows in batches]).take(order, 0))]
    parts: list[list[Floats]] = [[] for _ in range(images)]
    for own, rows in batches:
        cuts = np.flatnonzero(own[1:] != own[:-1]) + 1
        for index, part in zip(own[np.r_[0, cuts]], np.split(rows, cuts), strict=True):
            parts[index].append(part)
    return [own[0] if len(own) == 1 else np.concatenate(own) for own in parts]
