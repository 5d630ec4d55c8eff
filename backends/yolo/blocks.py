"""Building blocks of the backbone, the neck and BPIM's modules."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from backends.common.layers import CBS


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
    """A dense convolution and a depthwise one of its output, with their channels interleaved."""

    def __init__(self, c_in: int, c_out: int):
        super().__init__()
        half = c_out // 2
        self.dense = CBS(c_in, half)
        self.depthwise = CBS(half, half, 5, groups=half)
        self.order = np.arange(c_out).reshape(2, half).T.ravel()

    def forward(self, x: Tensor) -> Tensor:
        dense = self.dense(x)
        halves = [dense, self.depthwise(dense)]
        if torch.jit.is_tracing():
            return _mix_channels(torch.cat(halves, dim=1), np.eye(self.order.size)[self.order])
        return interleave_channels(halves)


def interleave_channels(maps: list[Tensor]) -> Tensor:
    """Shuffle the channels of concatenated (B, C, H, W) maps, into channels-last memory.

    MPS has no kernel for PyTorch's own channel shuffle.
    """
    pixels = torch.stack([x.permute(0, 2, 3, 1) for x in maps], dim=-1)
    return pixels.flatten(3).permute(0, 3, 1, 2)


class Fuse(nn.Module):
    """Add to `x` a normalised concatenation of half of itself and a half-width `y`."""

    def __init__(self, channels: int):
        super().__init__()
        self.halve = nn.Conv2d(channels, channels // 2, 1, bias=False)
        self.norm = nn.GroupNorm(16, channels)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        both = torch.cat([self.halve(x), y], dim=1)
        return x + F.silu(
            group_norm_by_pooling(both, self.norm) if torch.jit.is_tracing() else self.norm(both)
        )


def group_norm_by_pooling(x: Tensor, norm: nn.GroupNorm) -> Tensor:
    size = norm.num_channels // norm.num_groups
    group_mean = np.kron(np.eye(norm.num_groups), np.full((size, size), 1 / size))
    centred = x - _mix_channels(F.adaptive_avg_pool2d(x, 1), group_mean)
    variance = _mix_channels(F.adaptive_avg_pool2d(centred * centred, 1), group_mean)
    # The exporter merges equal parameters, and loses one that it has also reshaped: so, constants.
    weight, bias = (torch.tensor(p.tolist()).view(-1, 1, 1) for p in (norm.weight, norm.bias))
    return centred * (weight * (variance + norm.eps).rsqrt()) + bias


def _mix_channels(x: Tensor, matrix: NDArray[np.float64]) -> Tensor:
    """Mix channels by a fixed matrix, as a convolution.

    An exported reshape makes the runtime copy the map out of its own layout and back, which takes
    longer than this does.
    """
    return F.conv2d(x, torch.from_numpy(matrix[:, :, None, None].astype(np.float32)))
