"""Turning decoded JSON records into NumPy columns, without a Python step for each value.

The readers that use this take only regular, valid files. They give None for any other, which
is then read one entry at a time by the code that knows every spelling and every message.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import count
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from studio.datasets.labels import MAX_COORDINATE

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Key = TypeVar("Key", bound=Hashable)

UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError, OSError)
BYTE_ORDER_MARK = b"\xef\xbb\xbf"
PACKED_FLOAT = [("marker", "u1"), ("value", ">f8")]


def floats_type(length: int) -> Any:
    """Make the type of a JSON list of exactly so many numbers."""
    fields = [(f"value{i}", float) for i in range(length)]
    return msgspec.defstruct(
        "Numbers", fields, array_like=True, forbid_unknown_fields=True, gc=False
    )


Box = floats_type(4)
Quad = floats_type(8)


def table_of(rows: Sequence[Any], length: int) -> Floats:
    """Stack values of a `floats_type`, by way of MessagePack, in which all are equally long."""
    row = np.dtype([("marker", "u1"), ("numbers", PACKED_FLOAT, length)])
    packed = msgspec.msgpack.encode(rows)
    start = len(packed) - len(rows) * row.itemsize
    return np.frombuffer(packed, row, offset=start)["numbers"]["value"].astype(np.float64)


def from_xywh(boxes: Sequence[Any]) -> Floats:
    xyxy = table_of(boxes, 4)
    xyxy[:, 2] += xyxy[:, 0]
    xyxy[:, 3] += xyxy[:, 1]
    return xyxy


def are_boxes(xyxy: Floats) -> bool:
    """Tell whether `checked_box` would pass them all."""
    is_ordered = (xyxy[:, 0] <= xyxy[:, 2]).all() and (xyxy[:, 1] <= xyxy[:, 3]).all()
    return bool(is_ordered and np.abs(xyxy).max(initial=0) <= MAX_COORDINATE)


class Coder(Generic[Key]):
    """Numbers distinct values in the order in which they first appear."""

    def __init__(self) -> None:
        self.codes: dict[Key, int] = defaultdict(count().__next__)

    def __call__(self, values: Iterable[Key], length: int) -> Ints:
        return np.fromiter(map(self.codes.__getitem__, values), np.int64, length)
