"""The loss of oriented boxes, over a code in which like boxes always have like numbers.

An angle jumps where it wraps around, and where a box's sides swap. So a box is coded as:

- x and y of its centre
- its size, ln √(wh)
- its stretch, ln(w / h) · (cos 2θ, sin 2θ), which shrinks to nothing for a square
- its heading, (cos 4θ, sin 4θ), which is the same after a quarter turn and so holds a square's too
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

ANGLE_GAIN = 0.125
STRETCH_WEIGHT = 2.0
"""How much a box's stretch counts beside its heading, when its turn is read from both."""
MAX_LOG_ASPECT = 6.0


def encode(xywhr: Tensor) -> Tensor:
    """Return the (N, 7) codes of (N, 5) boxes."""
    x, y, width, height, turn = xywhr.unbind(-1)
    log_width = width.clamp(min=1).log()
    log_height = height.clamp(min=1).log()
    log_aspect = log_width - log_height
    stretch = log_aspect * (2 * turn).cos(), log_aspect * (2 * turn).sin()
    heading = (4 * turn).cos(), (4 * turn).sin()
    return torch.stack([x, y, (log_width + log_height) / 2, *stretch, *heading], dim=-1)


def decode(
    x: Tensor, y: Tensor, size: Tensor, cos2: Tensor, sin2: Tensor, cos4: Tensor, sin4: Tensor
) -> Tensor:
    """Return (..., 5) xywhr from the columns of codes. The turn is within 45° of upright."""
    # Squared as a complex number, the stretch is a heading too, and the surer the longer the box.
    cos4 = cos4 + STRETCH_WEIGHT * (cos2 * cos2 - sin2 * sin2)
    sin4 = sin4 + 2 * STRETCH_WEIGHT * cos2 * sin2
    twice = torch.atan2(sin4, cos4) / 2
    half_log_aspect = (cos2 * twice.cos() + sin2 * twice.sin()) / 2
    sides = (size + half_log_aspect).exp(), (size - half_log_aspect).exp()
    return torch.stack([x, y, *sides, twice / 2], dim=-1)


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
