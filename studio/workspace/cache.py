"""Predictions, saved once at the scoring threshold and reused by every screen and command."""

import json
from dataclasses import asdict
from io import BytesIO
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
import supervision as sv

from backends.common.files import atomic_write, write_text
from backends.common.validation import InvalidValue, parse_stored
from studio.common.scales import ChosenScale
from studio.workspace.home import home

VERSION = "3"
"""Part of every key. Raise it when a change to tiling or probing changes the boxes."""
FIELDS = ("xyxy", "confidence", "class_id", "tracker_id")


def _file(model_key: str, image_hash: str) -> Path:
    return home() / "cache" / "predictions" / f"{VERSION}-{model_key}" / f"{image_hash}.npy"


def holds(model_key: str, image_hash: str) -> bool:
    return _file(model_key, image_hash).exists()


def get(model_key: str, image_hash: str) -> sv.Detections | None:
    """Return saved detections, or None if they are missing or damaged."""
    try:
        return from_bytes(_file(model_key, image_hash).read_bytes())
    except (OSError, ValueError, EOFError, TypeError, TokenError):
        return None


def put(model_key: str, image_hash: str, found: sv.Detections) -> None:
    with atomic_write(_file(model_key, image_hash)) as draft:
        draft.write_bytes(to_bytes(found))


def get_scale(model_key: str, image_hash: str) -> ChosenScale | None:
    """Return the scale that probing chose for an image, if it is saved and whole."""
    file = _file(model_key, image_hash).with_suffix(".json")
    try:
        return parse_stored(ChosenScale, json.loads(file.read_bytes()))
    except (OSError, ValueError, InvalidValue):
        return None


def put_scale(model_key: str, image_hash: str, chosen: ChosenScale) -> None:
    write_text(_file(model_key, image_hash).with_suffix(".json"), json.dumps(asdict(chosen)))


def to_bytes(found: sv.Detections) -> bytes:
    """Pack every field of each box into one NumPy record, with no pickle."""
    columns = {name: getattr(found, name) for name in FIELDS if getattr(found, name) is not None}
    for key, values in found.data.items():
        if isinstance(values, np.ndarray) and not values.dtype.hasobject:
            columns[f"data:{key}"] = values
        else:
            columns[f"json:{key}"] = np.array([_as_json(value) for value in values], dtype=bytes)
    table = np.empty(len(found), [(name, c.dtype, c.shape[1:]) for name, c in columns.items()])
    for name, column in columns.items():
        table[name] = column
    np.save(packed := BytesIO(), table, allow_pickle=False)
    return packed.getvalue()


def from_bytes(packed: bytes) -> sv.Detections:
    table = np.load(BytesIO(packed), allow_pickle=False)
    fields: dict[str, Any] = {}
    data: dict[str, Any] = {}
    for name in table.dtype.names:
        kind, _, key = name.partition(":")
        if kind == "json":
            data[key] = [json.loads(value) for value in table[name]]
        elif kind == "data":
            data[key] = table[name].copy()
        else:
            fields[name] = table[name].copy()
    return sv.Detections(**fields, data=data)


def _as_json(value: object) -> str:
    def plain(other: object) -> object:
        return other.tolist() if isinstance(other, np.ndarray | np.generic) else str(other)

    return json.dumps(value, default=plain)
