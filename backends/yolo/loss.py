"""The three terms of the YOLO loss, under either way of assigning objects."""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as bce
from torch.nn.functional import one_hot

from backends.losses.box import complete
from backends.yolo.assignment import Pairs
from backends.yolo.head import OBJECTNESS

TERMS = ("box", "objectness", "class")
ALIGNED_GAINS = (2.0, 1.0, 1.0)
LEVEL_WEIGHTS = (4.0, 1.0, 0.25, 0.06)


def aligned_losses(raw: list[Tensor], pairs: Pairs, weight: Tensor, box_loss: nn.Module) -> Tensor:
    """Sum each term over all levels, and divide by the weight of all assigned predictions."""
    box = box_loss(pairs.boxes, pairs.target_boxes) * weight
    classes = _class_losses(pairs).sum(1) * weight
    terms = (box, _objectness_losses(raw, pairs, weight), classes)
    return torch.stack([term.sum() for term in terms]) / weight.sum().clamp(min=1)


def anchor_losses(raw: list[Tensor], pairs: Pairs, box_loss: nn.Module) -> Tensor:
    """Compute YOLOv5's terms: all pairs count, levels are averaged apart, objectness is CIoU."""
    penalty = 0 if pairs.is_oriented else complete(pairs.boxes.detach(), pairs.target_boxes)
    objectness = _objectness_losses(raw, pairs, pairs.overlap() - penalty)
    by_level = objectness.split([level.shape[:4].numel() for level in raw])
    terms = []
    for level, (background, weight) in enumerate(zip(by_level, LEVEL_WEIGHTS, strict=True)):
        own = pairs.where(pairs.level == level)
        count = max(len(own.place), 1)
        box = box_loss(own.boxes, own.target_boxes).sum() / count
        classes = _class_losses(own).mean(1).sum() / count
        terms.append(torch.stack([box, background.mean() * weight, classes]))
    # The gains were made for three levels.
    return torch.stack(terms).sum(0) * len(raw[0]) * 3 / len(raw)


def _objectness_losses(raw: list[Tensor], pairs: Pairs, wanted: Tensor) -> Tensor:
    logits = torch.cat([level[..., OBJECTNESS].flatten() for level in raw]).float()
    truth = torch.zeros_like(logits).scatter_reduce(0, pairs.place, wanted, "amax")
    return bce(logits, truth, reduction="none")


def _class_losses(pairs: Pairs) -> Tensor:
    logits = pairs.logits[:, OBJECTNESS + 1 :]
    return bce(logits, one_hot(pairs.class_id, logits.shape[1]).float(), reduction="none")
