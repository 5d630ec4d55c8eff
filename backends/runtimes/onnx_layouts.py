"""How each exporter lays out its boxes and scores.

| Form    | Outputs                         | Written by                                 |
|---------|---------------------------------|--------------------------------------------|
| own     | xyxy (1, N, 4), scores          | Nadir                                      |
| yolov5  | (1, N, 5 + C), with objectness  | YOLOv5                                     |
| columns | (1, 4 + C, N)                   | YOLOv8 and later                           |
| rows    | (1, N, 4 + C)                   | Ultralytics' RT-DETR                       |
| best    | (1, N, 6): box, score, class    | End-to-end, nms=True, newer RT-DETR        |
| logits  | dets (1, N, 4), labels (logits) | RF-DETR                                    |
| triple  | labels, boxes, scores           | D-FINE, and the RT-DETR of its own authors |
| cut     | boxes, scores                   | `best` or `triple`, before they select     |

With oriented boxes, `own` gives xywhr (1, N, 5). Ultralytics' `columns` and `best` give a centre
and size, and the angle after all else.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import mul
from typing import Any, Literal

import numpy as np

from backends.card import Card
from backends.common.box_ops import Array, cxcywh_to_xyxy
from backends.common.errors import NadirError
from backends.runtimes.onnx_header import Header

Form = Literal["own", "yolov5", "columns", "rows", "best", "logits", "triple", "cut"]
DFINE_OUTPUTS = ["labels", "boxes", "scores"]
WITH_ANGLE = [0, 1, 2, 3, -1]
NOTABLE = 0.25
"""A class without a name is an error from this confidence. An unused class stays far below."""


@dataclass(frozen=True)
class Layout:
    form: Form
    boxes: Literal["xyxy", "cxcywh", "shares", "xywhr"]
    """In pixels, but for `shares`: a centre and size as shares of the input."""
    classes: int
    columns: tuple[int, ...] = ()
    """The column of each class's score, where some columns stand for no class."""

    @property
    def selects(self) -> bool:
        """Whether the graph gives only its best boxes, each with one class."""
        return self.form in ("best", "triple")

    @property
    def is_detr(self) -> bool:
        return self.boxes == "shares" or self.form == "triple"

    @property
    def is_oriented(self) -> bool:
        return self.boxes == "xywhr"

    def running_card(self, card: Card) -> Card:
        """Switch suppression off for a graph that needs none."""
        return replace(card, nms_iou=None) if self.selects or self.is_detr else card

    def to_pixels(self, height: int, width: int) -> Array:
        """Return the matrix that takes a row of box numbers to xyxy or xywhr in pixels."""
        if self.is_oriented:
            return np.eye(5, dtype=np.float32)
        matrix = np.eye(4) if self.boxes == "xyxy" else cxcywh_to_xyxy(np.eye(4))
        scale = [width, height, width, height] if self.boxes == "shares" else 1
        return np.asarray(matrix * scale, np.float32)

    def decode(self, outputs: Sequence[Array], height: int, width: int) -> tuple[Array, Array]:
        """Return xyxy or xywhr in pixels and (N, classes) scores, of the batch's first image."""
        floats = [output.astype(np.float32, copy=False) for output in outputs]
        boxes, *factors = self._best(floats) if self.selects else self.split(floats, _sigmoid)
        return boxes @ self.to_pixels(height, width), reduce(mul, factors)

    def split(self, outputs: Sequence[Any], sigmoid: Callable[[Any], Any]) -> list[Any]:
        """Return the first image's box numbers, then the chances whose product is its scores.

        The outputs are NumPy's arrays or PyTorch's.
        """
        if self.form == "own":
            return [output[0] for output in outputs]
        if self.form == "logits":
            return [outputs[0][0], sigmoid(outputs[1][0][:, list(self.columns)])]
        if self.form == "cut":
            boxes, scores, *angle = (each.reshape(-1, *each.shape[-2:])[0] for each in outputs)
            if angle:
                boxes = boxes[:, [0, 1, 2, 3, 3]]
                boxes[:, 4:] = angle[0]
            return [boxes, (scores if len(scores) == len(boxes) else scores.T)[:, : self.classes]]
        rows = outputs[0][0].T if self.form == "columns" else outputs[0][0]
        if self.form == "yolov5":
            return [rows[:, :4], rows[:, 4:5], rows[:, 5:]]
        if self.is_oriented:
            return [rows[:, WITH_ANGLE], rows[:, 4:-1]]
        return [rows[:, :4], rows[:, 4:]]

    def _best(self, outputs: Sequence[Array]) -> tuple[Array, Array]:
        if self.form == "triple":
            labels, boxes, scores = (output[0] for output in outputs)
        else:
            rows = outputs[0][0]
            boxes = rows[:, WITH_ANGLE] if self.is_oriented else rows[:, :4]
            scores, labels = rows[:, 4:6].T
        if (unnamed := labels[(labels >= self.classes) & (scores >= NOTABLE)]).size:
            raise NadirError(
                f"The model finds class {unnamed.max():.0f}, but its names end at "
                f"{self.classes - 1}; name all of its classes, from number 0."
            )
        return boxes, scores[:, None] * (labels[:, None] == np.arange(self.classes))


def _sigmoid(logits: Array) -> Array:
    return np.asarray(np.exp(-np.logaddexp(0, -logits)))


def find_layout(header: Header, probe: Sequence[Array], classes: int) -> Layout:
    """Tell the layout from any image's outputs: with one or two classes, shapes coincide."""
    if header.is_own:
        return Layout("own", "xywhr" if "xywhr" in header.outputs else "xyxy", classes)
    if header.outputs == DFINE_OUTPUTS:
        return Layout("triple", "xyxy", classes)
    if header.is_rfdetr:
        return Layout("logits", "shares", classes, _rfdetr_columns(header, probe[1], classes))
    output = probe[0]
    rows, columns = output.shape[1:] if output.ndim == 3 else (0, 0)
    if header.metadata.get("task") == "obb":
        return _oriented_layout(header, rows, columns, classes)
    if rows == 4 + classes and columns > max(rows, 6):
        return Layout("columns", "cxcywh", classes)
    relative = columns >= 5 and 0 < output[..., :4].max() <= 1
    if columns == 5 + classes and not ("task" in header.metadata or relative):
        return Layout("yolov5", "cxcywh", classes)
    if columns == 6 and (output[..., 5] % 1 == 0).all():
        return Layout("best", "shares" if relative else "xyxy", classes)
    if relative and columns == 4 + classes:
        return Layout("rows", "shares", classes)
    raise NadirError(
        f"{header.name} gives {output.shape} for {classes} classes, which is no YOLOv5, YOLOv8, "
        "end-to-end, RT-DETR, RF-DETR or D-FINE export."
    )


def _oriented_layout(header: Header, rows: int, columns: int, classes: int) -> Layout:
    if columns == 7:
        return Layout("best", "xywhr", classes)
    if rows == 5 + classes:
        return Layout("columns", "xywhr", classes)
    raise NadirError(
        f"{header.name} gives {rows} × {columns} numbers for {classes} classes, which is no OBB "
        "export of Ultralytics; export it again with `yolo export format=onnx`."
    )


def _rfdetr_columns(header: Header, logits: Array, classes: int) -> tuple[int, ...]:
    if header.rfdetr:
        return tuple(sorted(header.rfdetr.class_id_to_name))
    if logits.shape[-1] != classes:
        raise NadirError(
            f"{header.name} scores {logits.shape[-1]} classes, and {classes} are named; name "
            "every class number from 0, also those that are unused."
        )
    return tuple(range(classes))
