"""TFF, triple feature fusion: how PIG's guides enter the bottom-up path."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from backends.common.layers import CBS, upsample


class PoolDownsample(nn.Module):
    """Halve the resolution by maximum and mean pooling, in place of a strided convolution."""

    def __init__(self, channels: int):
        super().__init__()
        self.before = CBS(channels, channels)
        self.join = CBS(channels * 2, channels)

    def forward(self, x: Tensor) -> Tensor:
        y = self.before(x)
        return self.join(torch.cat([F.max_pool2d(y, 2), F.avg_pool2d(y, 2)], dim=1))


class TFF(nn.Module):
    """Concatenate one level's pooled finer map, own map and guide. A width of 0 omits a part."""

    def __init__(self, finer: int, own: int, guide: int):
        super().__init__()
        self.channels = finer + own + guide
        self.finer = PoolDownsample(finer) if finer else None
        self.own = CBS(own, own)
        self.guide = CBS(guide, guide) if guide else None

    def forward(self, finer: Tensor | None, own: Tensor, guide: Tensor | None) -> Tensor:
        parts = [self.own(own)]
        if self.finer:
            parts.insert(0, self.finer(finer))
        if self.guide:
            parts.append(upsample(self.guide(guide), own))
        return torch.cat(parts, dim=1)
