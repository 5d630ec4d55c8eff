"""Building blocks of the backbone, the neck and BPIM's modules."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from backends.layers import CBS


class Bottleneck(nn.Module):
    def __init__(self, channels: int, residual: bool):
        super().__init__()
        self.residual = residual
        self.body = nn.Sequential(CBS(channels, channels), CBS(channels, channels, 3))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.body(x) if self.residual else self.body(x)


class C3(nn.Module):
    """Two half-width branches, one through bottlenecks, joined by a 1×1."""

    def __init__(self, c_in: int, c_out: int, repeats: int, residual: bool = False):
        super().__init__()
        half = c_out // 2
        self.deep = nn.Sequential(
            CBS(c_in, half), *(Bottleneck(half, residual) for _ in range(repeats))
        )
        self.shallow = CBS(c_in, half)
        self.join = CBS(c_out, c_out)

    def forward(self, x: Tensor) -> Tensor:
        return self.join(torch.cat([self.deep(x), self.shallow(x)], dim=1))


class SPPF(nn.Module):
    """Context at three growing radii, from chained max-pools."""

    def __init__(self, channels: int):
        super().__init__()
        self.reduce = CBS(channels, channels // 2)
        self.join = CBS(channels * 2, channels)

    def forward(self, x: Tensor) -> Tensor:
        maps = [self.reduce(x)]
        for _ in range(3):
            maps.append(F.max_pool2d(maps[-1], 5, stride=1, padding=2))
        return self.join(torch.cat(maps, dim=1))


class GSConv(nn.Module):
    """A dense half and its depthwise echo, with their channels interleaved."""

    def __init__(self, c_in: int, c_out: int):
        super().__init__()
        half = c_out // 2
        self.dense = CBS(c_in, half)
        self.depthwise = CBS(half, half, 5, groups=half)

    def forward(self, x: Tensor) -> Tensor:
        dense = self.dense(x)
        if torch.jit.is_tracing():
            return torch.stack([dense, self.depthwise(dense)], dim=2).flatten(1, 2)
        # The same interleaving, which keeps a channels-last layout but does not export.
        return F.channel_shuffle(torch.cat([dense, self.depthwise(dense)], dim=1), 2)


class Fuse(nn.Module):
    """Add to `x` a normalised concatenation of half of itself and a half-width `y`."""

    def __init__(self, channels: int):
        super().__init__()
        self.halve = nn.Conv2d(channels, channels // 2, 1, bias=False)
        self.norm = nn.GroupNorm(16, channels)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return x + F.silu(self.norm(torch.cat([self.halve(x), y], dim=1)))
