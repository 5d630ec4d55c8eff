"""CCFF, RT-DETR's neck: a top-down path and then a bottom-up one."""

import torch
from torch import Tensor, nn

from backends.common.layers import upsample
from backends.detr.blocks import RepVGG, cbs


class Fusion(nn.Module):
    def __init__(self, channels: int):
        super().__init__()
        half = channels // 2
        self.deep = nn.Sequential(cbs(2 * channels, half), *(RepVGG(half) for _ in range(3)))
        self.shallow = cbs(2 * channels, half)
        self.out = cbs(half, channels)

    def forward(self, arriving: Tensor, own: Tensor) -> Tensor:
        both = torch.cat([arriving, own], dim=1)
        return self.out(self.deep(both) + self.shallow(both))


class CCFF(nn.Module):
    def __init__(self, channels: int):
        super().__init__()
        self.lateral = nn.ModuleList(cbs(channels, channels) for _ in range(2))
        self.top_down = nn.ModuleList(Fusion(channels) for _ in range(2))
        self.down = nn.ModuleList(cbs(channels, channels, 3, stride=2) for _ in range(2))
        self.bottom_up = nn.ModuleList(Fusion(channels) for _ in range(2))

    def forward(self, maps: list[Tensor], t5: Tensor) -> list[Tensor]:
        """From the projected maps I3 to I5, and I5 after attention."""
        l5 = self.lateral[0](t5)
        l4 = self.lateral[1](self.top_down[0](upsample(l5, maps[1]), maps[1]))
        p3 = self.top_down[1](upsample(l4, maps[0]), maps[0])
        p4 = self.bottom_up[0](self.down[0](p3), l4)
        return [p3, p4, self.bottom_up[1](self.down[1](p4), l5)]
