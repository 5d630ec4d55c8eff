"""Detections as the writers of results take them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from backends.common.detections import corners_of, rows_of
from studio.datasets.labels import NO_CORNERS, Label

if TYPE_CHECKING:
    import supervision as sv


def scored_shapes(found: "sv.Detections") -> Iterator[tuple[Label, float]]:
    """Yield each detection as a label with its class and any corners, and its score."""
    corners = corners_of(found)
    outlines = [NO_CORNERS] * len(found) if corners is None else corners.reshape(-1, 8).tolist()
    for (box, score, class_id), outline in zip(rows_of(found), outlines, strict=True):
        yield Label(box, class_id, corners=outline), score
