"""ONNX files as detectors: Nadir's own exports, and those of other tools."""

import ast
import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import supervision as sv
from pydantic import BaseModel, Field, ValidationError

from backends.card import Card
from backends.common.errors import NadirError
from backends.common.tiles import select
from backends.detector import GREY, STRIDE, Framing, Pixels
from backends.runtimes.compiled import CompiledDetector
from backends.runtimes.engines import CARD_KEY, Engine
from backends.runtimes.onnx_header import Header, read_header
from backends.runtimes.onnx_layouts import find_layout

DEFAULT_SIDE = 640
"""A YOLOv5 export with free axes states no size, and is trained at this one by default."""
VALIDATION_IOU = {"yolov5": 0.6, "columns": 0.7}
VALIDATION_CANDIDATES = 30_000
VALIDATION_DETECTIONS = 300
"""These three are the defaults with which Ultralytics' tools validate."""


class ClassNames(BaseModel):
    """`NAME.json` beside a file whose exporter stores no names. A card has this form too."""

    classes: list[str] = Field(min_length=1)


def onnx_card(path: Path) -> Card:
    header = read_header(path)
    if header.is_own:
        return Card.from_dict(json.loads(header.metadata[CARD_KEY]))
    task = header.rfdetr.task if header.rfdetr else header.metadata.get("task", "detect")
    if task not in ("detect", "obb"):
        raise NadirError(f"{path.name} is a model for the task {task}; export one that detects.")
    classes = _stored_classes(header) or _classes_beside(path)
    return Card(path.stem, classes, tile=min(_trained_size(header)), shrinks_tiles=False)


def _trained_size(header: Header) -> tuple[int, int]:
    try:
        height, width = ast.literal_eval(header.metadata["imgsz"])
    except (ValueError, SyntaxError, TypeError, KeyError):
        height = width = DEFAULT_SIDE
    return header.input_size(height, width)


def _stored_classes(header: Header) -> list[str]:
    if header.rfdetr:
        return [name for _, name in sorted(header.rfdetr.class_id_to_name.items())]
    try:
        names = ast.literal_eval(header.metadata["names"])
        return [str(names[i]) for i in range(len(names))]
    except (ValueError, SyntaxError, TypeError, KeyError):
        return []


def _classes_beside(path: Path) -> list[str]:
    beside = path.with_suffix(".json")
    try:
        return ClassNames.model_validate_json(beside.read_text(encoding="utf-8-sig")).classes
    except (FileNotFoundError, UnicodeError, ValidationError):
        raise NadirError(
            f"{path.name} has no class names in its metadata; put {beside.name} beside it, holding "
            '{"classes": ["first", "second"]} in the order of its class numbers.'
        ) from None


class ImportedDetector(CompiledDetector):
    """Another tool's export, which can also see a whole image as that tool's validation does."""

    def __init__(self, engine: Engine, card: Card, header: Header):
        self.header = header
        probe = engine(np.full((1, card.tile, card.tile, 3), GREY, dtype=np.uint8))
        self.layout = find_layout(header, probe, len(card.classes))
        size = header.input_size(card.tile, card.tile)
        super().__init__(
            engine, self.layout.running_card(card), lambda out: self.layout.decode(out, *size)
        )

    def framing(self, width: int, height: int) -> Framing:
        frame = _trained_size(self.header)[::-1]
        if self.layout.is_detr:
            return Framing(frame, frame)
        longest = max(frame)
        scaled = [side * (longest / max(width, height)) for side in (width, height)]
        wide, high = (min(math.ceil(side), longest) for side in scaled)
        if self.header.sides == (None, None):
            # With free axes, the frame follows the image and adds at least half a stride.
            stride = int(self.header.metadata.get("stride", STRIDE))
            across, down = (math.ceil(side / stride + 0.5) * stride for side in scaled)
            frame = (across, down)
        if (shrink := min(frame[0] / wide, frame[1] / high)) >= 1:
            return Framing((wide, high), frame)
        across, down = (max(1, round(side * shrink)) for side in (wide, high))
        return Framing((across, down), frame, via=(wide, high))

    def detect_frame(self, frame: Pixels, confidence: float) -> sv.Detections:
        boxes, scores = self.layout.decode(self.engine(frame[None]), *frame.shape[:2])
        iou = VALIDATION_IOU.get(self.layout.form)
        card = replace(self.card, nms_iou=iou, candidates=VALIDATION_CANDIDATES)
        return select(boxes, scores, confidence, card, VALIDATION_DETECTIONS)
