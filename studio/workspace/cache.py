"""Predictions, saved once at the scoring threshold and reused by every screen and command."""

from pathlib import Path

import numpy as np
import supervision as sv
from numpy.typing import NDArray

from backends.common.files import atomic_write
from studio.workspace.home import home

VERSION = "1"
"""Part of every key. Raise it when a change to tiling changes the boxes."""


def _file(model_key: str, image_hash: str) -> Path:
    return home() / "cache" / "predictions" / f"{VERSION}-{model_key}" / f"{image_hash}.npy"


def holds(model_key: str, image_hash: str) -> bool:
    return _file(model_key, image_hash).exists()


def get(model_key: str, image_hash: str) -> sv.Detections | None:
    try:
        return from_table(np.load(_file(model_key, image_hash)))
    except (OSError, ValueError, EOFError):
        return None


def put(model_key: str, image_hash: str, found: sv.Detections) -> None:
    with atomic_write(_file(model_key, image_hash)) as draft:
        np.save(draft, as_table(found))


def as_table(found: sv.Detections) -> NDArray[np.float32]:
    """Rows of x1, y1, x2, y2, score and class."""
    assert found.confidence is not None and found.class_id is not None
    return np.column_stack([found.xyxy, found.confidence, found.class_id]).astype(np.float32)


def from_table(table: NDArray[np.float32]) -> sv.Detections:
    return sv.Detections(table[:, :4], confidence=table[:, 4], class_id=table[:, 5].astype(int))
