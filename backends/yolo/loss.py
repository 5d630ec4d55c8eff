"""Anchor assignment and the three terms of the YOLO loss."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as bce
from torch.nn.functional import one_hot

from backends.losses.asiou import ASIoU
from backends.losses.box import complete
from backends.losses.geometry import iou
from backends.network import Target
from backends.yolo.config import STRIDES
from backends.yolo.head import OBJECTNESS, decode_xyxy

LEVEL_WEIGHTS = (4.0, 1.0, 0.25, 0.06)
MAX_SIDE_RATIO = 4.0


class Assignment(NamedTuple):
    """For each positive prediction of a level: its object, its anchor and its (column, row)."""

    target: Tensor
    anchor: Tensor
    cell: Tensor


def assign(xyxy: Tensor, anchors: Tensor, stride: int, grid_wh: Tensor) -> Assignment:
    """Give each box to the anchors of like shape, in its centre cell and the two nearest."""
    ratio = (xyxy[:, 2:] - xyxy[:, :2])[:, None] / anchors
    target, anchor = (torch.maximum(ratio, 1 / ratio).amax(-1) < MAX_SIDE_RATIO).nonzero().T
    centre = (xyxy[target, :2] + xyxy[target, 2:]) / (2 * stride)
    home = centre.long()
    toward = torch.where(centre - home < 0.5, -1, 1)
    steps = home.new_tensor([[0, 0], [1, 0], [0, 1]])
    cell = (home + toward * steps[:, None]).flatten(0, 1)
    inside = ((cell >= 0) & (cell < grid_wh)).all(1)
    return Assignment(target.repeat(3)[inside], anchor.repeat(3)[inside], cell[inside])


def yolo_losses(
    raw: list[Tensor], targets: list[Target], anchors: Tensor, box_loss: nn.Module
) -> Tensor:
    """The box, objectness and class losses of a batch, before their gains."""
    objects = Target(*(torch.cat(column) for column in zip(*targets, strict=True)))
    image = torch.cat([torch.full_like(t.class_id, i) for i, t in enumerate(targets)])
    terms, pairs = [], []
    for level, level_anchors, stride, weight in zip(
        raw, anchors, STRIDES, LEVEL_WEIGHTS, strict=True
    ):
        predictions = level.flatten(0, 3).float()
        index, xyxy, target = _positives(level, objects, image, level_anchors, stride)
        count = max(len(index), 1)
        box = box_loss(xyxy, target.xyxy).sum() / count
        objectness = _objectness(predictions, index, xyxy.detach(), target.xyxy) * weight
        logits = predictions[index, OBJECTNESS + 1 :]
        truth = one_hot(target.class_id, logits.shape[1]).float()
        classes = bce(logits, truth, reduction="none").mean(1).sum() / count
        terms.append(torch.stack([box, objectness, classes]))
        pairs.append((xyxy, target.xyxy))
    if isinstance(box_loss, ASIoU):
        box_loss.observe(*map(torch.cat, zip(*pairs, strict=True)))
    # The gains were made for three levels.
    return torch.stack(terms).sum(0) * len(targets) * 3 / len(raw)


def _positives(
    level: Tensor, objects: Target, image: Tensor, anchors: Tensor, stride: int
) -> tuple[Tensor, Tensor, Target]:
    """The flat index of each assigned prediction of a level, its box, and its object."""
    _, height, width, per_cell, _ = level.shape
    row, anchor, cell = assign(objects.xyxy, anchors, stride, image.new_tensor([width, height]))
    index = ((image[row] * height + cell[:, 1]) * width + cell[:, 0]) * per_cell + anchor
    xyxy = decode_xyxy(
        level[image[row], cell[:, 1], cell[:, 0], anchor], cell, anchors[anchor], stride
    )
    return index, xyxy, Target(objects.xyxy[row], objects.class_id[row])


def _objectness(predictions: Tensor, index: Tensor, xyxy: Tensor, target: Tensor) -> Tensor:
    """A prediction should be as confident as its box's CIoU is high, whatever the box loss."""
    quality = iou(xyxy, target) - complete(xyxy, target)
    truth = predictions.new_zeros(len(predictions)).scatter_reduce(0, index, quality, "amax")
    return bce(predictions[:, OBJECTNESS], truth)
