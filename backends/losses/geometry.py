"""Measures of matched pairs of boxes. Each takes (N, 4) xyxy."""

import torch
from torch import Tensor

EPSILON = 1e-7


def sides(xyxy: Tensor) -> Tensor:
    # A saturated sigmoid can bring a side to zero, and several losses divide by it.
    return (xyxy[:, 2:] - xyxy[:, :2]).clamp(min=1e-3)


def centres(xyxy: Tensor) -> Tensor:
    return (xyxy[:, :2] + xyxy[:, 2:]) / 2


def enclosing_sides(a: Tensor, b: Tensor) -> Tensor:
    return (torch.maximum(a[:, 2:], b[:, 2:]) - torch.minimum(a[:, :2], b[:, :2])) + EPSILON


def iou_and_union(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    overlap = torch.minimum(a[:, 2:], b[:, 2:]) - torch.maximum(a[:, :2], b[:, :2])
    shared = overlap.clamp(min=0).prod(1)
    union = sides(a).prod(1) + sides(b).prod(1) - shared
    return shared / union, union


def iou(a: Tensor, b: Tensor) -> Tensor:
    return iou_and_union(a, b)[0]


def empty_share(a: Tensor, b: Tensor) -> Tensor:
    """GIoU's penalty: how much of the enclosing box neither box covers."""
    return 1 - iou_and_union(a, b)[1] / enclosing_sides(a, b).prod(1)


def scaled(xyxy: Tensor, ratio: float) -> Tensor:
    """Scale boxes about each box's own centre."""
    half = sides(xyxy) * ratio / 2
    return torch.cat([centres(xyxy) - half, centres(xyxy) + half], dim=1)
