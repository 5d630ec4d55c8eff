"""Building blocks of the backbone and both necks."""

from itertools import pairwise
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import fuse_conv_bn_eval


class ConvNorm(nn.Sequential):
    """Convolution, BatchNorm with RT-DETR's settings, and an activation if one is given."""

    def __init__(
        self,
        c_in: int,
        c_out: int,
        kernel: int = 1,
        stride: int = 1,
        activation: type[nn.Module] = nn.Identity,
        groups: int = 1,
    ):
        super().__init__(
            nn.Conv2d(c_in, c_out, kernel, stride, kernel // 2, groups=groups, bias=False),
            nn.BatchNorm2d(c_out),
            activation(),
        )

    def folded(self) -> Any:
        """Return the convolution and its BatchNorm as one convolution."""
        conv = cast(nn.Conv2d, self[0])
        norm = cast(nn.BatchNorm2d, self[1])
        return fuse_conv_bn_eval(conv, norm)


def cbs(c_in: int, c_out: int, kernel: int = 1, stride: int = 1, groups: int = 1) -> ConvNorm:
    return ConvNorm(c_in, c_out, kernel, stride, nn.SiLU, groups)


class RepVGG(nn.Module):
    """A 3×3 and a 1×1 branch in training, which are one 3×3 at inference."""

    def __init__(self, channels: int):
        super().__init__()
        self.wide = ConvNorm(channels, channels, 3)
        self.point = ConvNorm(channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        return F.silu(self.wide(x) + self.point(x))

    @torch.no_grad()
    def for_inference(self) -> nn.Module:
        wide = self.wide.folded()
        point = self.point.folded()
        wide.weight += F.pad(point.weight, (1, 1, 1, 1))
        wide.bias += point.bias
        return nn.Sequential(wide, nn.SiLU())


def mlp(*widths: int) -> nn.Sequential:
    """Linear layers with a ReLU between each two."""
    layers: list[nn.Module] = []
    for c_in, c_out in pairwise(widths):
        layers += [nn.Linear(c_in, c_out), nn.ReLU()]
    return nn.Sequential(*layers[:-1])
