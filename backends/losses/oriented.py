"""The loss of oriented boxes, which are given in the code of `backends.common.box_code`."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

ANGLE_GAIN = 0.125
MAX_LOG_ASPECT = 6.0


class Gaussian(NamedTuple):
    """The covariance of a box's area: `scale` times a matrix whose determinant is 1."""

    scale: Tensor
    xx: Tensor
    yy: Tensor
    xy: Tensor

    @classmethod
    def of(cls, code: Tensor) -> "Gaussian":
        stretch = code[:, 3:5]
        length = (stretch.square().sum(1) + 1e-8).sqrt()
        log_aspect = length.clamp(max=MAX_LOG_ASPECT)
        along, across = stretch.T * log_aspect.sinh() / length
        mean = log_aspect.cosh()
        return cls((2 * code[:, 2]).exp().clamp(min=1e-4) / 12, mean + along, mean - along, across)


def probiou(code: Tensor, target: Tensor) -> Tensor:
    """Return 1 − the Hellinger distance of each pair's Gaussians (Llerena et al., 2021)."""
    a = Gaussian.of(code)
    b = Gaussian.of(target)
    dx, dy = (code[:, :2] - target[:, :2]).T
    xx, yy, xy = (a.scale * p + b.scale * q for p, q in zip(a[1:], b[1:], strict=True))
    least = 4 * a.scale * b.scale
    determinant = torch.maximum(xx * yy - xy * xy, least)
    offset = (yy * dx * dx + xx * dy * dy - 2 * xy * dx * dy) / (4 * determinant)
    bhattacharyya = offset.clamp(min=0) + (determinant / least).log() / 2
    return 1 - (1 - (-bhattacharyya).exp() + 1e-6).sqrt()


class OrientedLoss(nn.Module):
    def forward(self, code: Tensor, target: Tensor) -> Tensor:
        """Return each pair's ProbIoU loss plus an angle term, which sees a square's turn."""
        angle = (code[:, 5:] - target[:, 5:]).square().sum(1)
        return 1 - probiou(code, target) + ANGLE_GAIN * angle
