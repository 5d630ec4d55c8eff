"""ONNX files: our own exports, and the layouts that Ultralytics' exporters write.

| Exporter             | Output            | A row                                        |
|----------------------|-------------------|----------------------------------------------|
| YOLOv5               | (1, N, 5 + C)     | cx, cy, w, h in pixels, objectness, classes  |
| YOLOv8, YOLO11       | (1, 4 + C, N)     | cx, cy, w, h in pixels, classes              |
| End-to-end, nms=True | (1, N, 6)         | x1, y1, x2, y2 in pixels, score, class       |
| RT-DETR              | (1, N, 4 + C)     | cx, cy, w, h as shares, classes              |
| RT-DETR, newer       | (1, N, 6)         | cx, cy, w, h as shares, score, class         |
"""

import ast
import json
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import supervision as sv
from numpy.typing import NDArray

from backends.card import Card
from backends.common.errors import NadirError
from backends.common.files import stamp
from backends.detector import GREY, Pixels
from backends.runtimes.compiled import CompiledDetector
from backends.runtimes.engines import CARD_KEY, Engine, Outputs, onnx_session

Array = NDArray[np.float32]


class Header(NamedTuple):
    metadata: dict[str, str]
    sides: list[int | str]
    """The input's height and width; a free one has a name."""


@lru_cache(maxsize=16)
def _header(path: Path, version: str) -> Header:
    """Opening a large graph takes seconds, so each version of a file is asked once."""
    session = onnx_session(path)
    return Header(session.get_modelmeta().custom_metadata_map, session.get_inputs()[0].shape[2:])


def is_own_export(path: Path) -> bool:
    return CARD_KEY in _header(path, stamp(path)).metadata


def onnx_card(path: Path) -> Card:
    metadata, sides = _header(path, stamp(path))
    if CARD_KEY in metadata:
        return Card.from_dict(json.loads(metadata[CARD_KEY]))
    if (task := metadata.get("task", "detect")) != "detect":
        raise NadirError(f"{path.name} is a model for the task {task}; export one that detects.")
    try:
        names, stated = (ast.literal_eval(metadata.get(key, "None")) for key in ("names", "imgsz"))
        classes = [str(names[i]) for i in range(len(names))]
    except (ValueError, SyntaxError, TypeError, KeyError):
        raise NadirError(
            f"{path.name} has no class names in its metadata; export it again."
        ) from None
    fixed = [side for side in sides if isinstance(side, int)]
    # A YOLOv5 export with free axes states no size, and is trained at 640 by default.
    return Card(path.stem, classes, tile=min(fixed or stated or [640]), shrinks_tiles=False)


def onnx_detector(path: Path, engine: Engine) -> CompiledDetector:
    card, (metadata, sides) = onnx_card(path), _header(path, stamp(path))
    if CARD_KEY in metadata:
        return CompiledDetector(engine, card)
    size = [side if isinstance(side, int) else card.tile for side in sides]

    def run(tile: Pixels) -> Outputs:
        """A square tile in an input that may be oblong."""
        room = [(0, 0), *((0, side - card.tile) for side in size), (0, 0)]
        return engine(np.pad(tile, room, constant_values=GREY))

    probe = run(np.full((1, card.tile, card.tile, 3), GREY, dtype=np.uint8))[0]
    layout = _layout(probe, len(card.classes), "task" in metadata, path.name)
    if layout not in ("yolov5", "yolov8"):
        card = replace(card, nms_iou=None)
    return CompiledDetector(
        run, card, lambda out: _decode(layout, out[0][0], size, len(card.classes))
    )


def _layout(probe: Array, classes: int, states_task: bool, name: str) -> str:
    """Shapes alone are ambiguous with one or two classes, so a blank image's output helps."""
    rows, columns = probe.shape[1:] if probe.ndim == 3 else (0, 0)
    if rows == 4 + classes and columns > max(rows, 6):
        return "yolov8"
    relative = columns >= 5 and 0 < probe[..., :4].max() <= 1
    numbered = columns == 6 and (probe[..., 5] % 1 == 0).all()
    if columns == 5 + classes and not (states_task or relative):
        return "yolov5"
    if numbered:
        return "rtdetr-best" if relative else "end-to-end"
    if relative and columns == 4 + classes:
        return "rtdetr"
    raise NadirError(
        f"{name} gives {probe.shape} for {classes} classes, which is no YOLOv5, YOLOv8, "
        "end-to-end or RT-DETR export."
    )


def _decode(layout: str, output: Array, size: list[int], classes: int) -> tuple[Array, Array]:
    rows = (output.T if layout == "yolov8" else output).astype(np.float32)
    boxes, scores = rows[:, :4], rows[:, 4:]
    if layout.startswith("rtdetr"):
        boxes = boxes * np.tile(size[::-1], 2)
    if layout == "yolov5":
        scores = scores[:, :1] * scores[:, 1:]
    if layout in ("end-to-end", "rtdetr-best"):
        scores = scores[:, :1] * (scores[:, 1:] == np.arange(classes))
    return boxes if layout == "end-to-end" else sv.xcycwh_to_xyxy(boxes).astype(np.float32), scores
