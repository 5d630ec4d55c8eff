"""The eleven box losses that CBW-DETR compares. Ten are 1 − IoU plus a penalty."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from backends.losses.asiou import ASIoU
from backends.losses.config import BoxLossConfig
from backends.losses.geometry import centres, empty_share, enclosing_sides, iou, scaled, sides


def distance(box: Tensor, target: Tensor, weights: Tensor | float = 1.0) -> Tensor:
    """DIoU's penalty: the squared distance of the centres over the enclosing box's diagonal."""
    offset = (centres(box) - centres(target)).square() * weights
    return offset.sum(1) / enclosing_sides(box, target).square().sum(1)


def complete(box: Tensor, target: Tensor) -> Tensor:
    angle, target_angle = (torch.atan2(*sides(each).T) for each in (box, target))
    mismatch = (2 / math.pi * (angle - target_angle)).square()
    share = mismatch / (1 - iou(box, target) + mismatch + 1e-7)
    return distance(box, target) + share.detach() * mismatch


def efficient(box: Tensor, target: Tensor) -> Tensor:
    error = (sides(box) - sides(target)) / enclosing_sides(box, target)
    return distance(box, target) + error.square().sum(1)


def shape(box: Tensor, target: Tensor, exponent: float) -> Tensor:
    """Shape-IoU: an error along the target's short side counts for more."""
    powers = sides(target) ** exponent
    weights = (2 * powers / powers.sum(1, keepdim=True)).flip(1)
    error = weights * (sides(box) - sides(target)).abs() / torch.maximum(sides(box), sides(target))
    return distance(box, target, weights) + (1 - (-error).exp()).pow(4).sum(1) / 2


class PenalisedIoU(nn.Module):
    def __init__(self, config: BoxLossConfig):
        super().__init__()
        *self.variants, base = config.name.split("-")
        penalties: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
            "giou": empty_share,
            "diou": distance,
            "ciou": complete,
            "eiou": efficient,
            "iou": lambda box, target: shape(box, target, config.shape_exponent),
        }
        self.penalty = penalties[base]
        self.ratio = config.inner_ratio if "inner" in self.variants else 1.0

    def forward(self, box: Tensor, target: Tensor) -> Tensor:
        """Return the loss of each pair, from (N, 4) xyxy in input pixels."""
        overlap = iou(scaled(box, self.ratio), scaled(target, self.ratio))
        loss = 1 - overlap + self.penalty(box, target)
        return loss * iou(box, target).detach().sqrt() if "focal" in self.variants else loss


def build_box_loss(config: BoxLossConfig) -> PenalisedIoU | ASIoU:
    return ASIoU(config) if config.name == "asiou" else PenalisedIoU(config)
