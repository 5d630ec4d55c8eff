"""Building blocks of the backbone and both necks."""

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


def cbs(c_in: int, c_out: int, kernel: int = 1, stride: int = 1, groups: int = 1) -> ConvNorm:
    return ConvNorm(c_in, c_out, kernel, stride, nn.SiLU, groups)


class RepVGG(nn.Module):
    """A 3×3 and a 1×1 branch in training, which are one 3×3 at inference."""

    def __init__(self, channels: int):
        super().__init__()
        self.wide, self.point = ConvNorm(channels, channels, 3), ConvNorm(channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        return F.silu(self.wide(x) + self.point(x))

    @torch.no_grad()
    def for_inference(self) -> nn.Module:
        wide, point = (fuse_conv_bn_eval(*branch[:2]) for branch in (self.wide, self.point))  # type: ignore[misc]
        wide.weight += F.pad(point.weight, (1, 1, 1, 1))
        wide.bias += point.bias
        return nn.Sequential(wide, nn.SiLU())


def mlp(*widths: int) -> nn.Sequential:
    """Linear layers with a ReLU between each two."""
    layers: list[nn.Module] = []
    for c_in, c_out in zip(widths, widths[1:], strict=False):
        layers += [nn.Linear(c_in, c_out), nn.ReLU()]
    return nn.Sequential(*layers[:-1])
