"""The top-down and bottom-up paths, and where each BPIM module joins them.

Lists run from level 2 (index 0) to level 5 (index 3).
"""

import torch
from torch import Tensor, nn

from backends.common.layers import CBS, upsample
from backends.yolo.awf import AWF
from backends.yolo.big import BIG
from backends.yolo.blocks import C3
from backends.yolo.config import STRIDES, Size, YoloConfig
from backends.yolo.csf import CSF
from backends.yolo.pig import PIG, guide_widths
from backends.yolo.tff import TFF


class Merge(nn.Module):
    """The baseline's counterpart of TFF: a strided finer map beside the level's own."""

    def __init__(self, finer: int, own: int):
        super().__init__()
        self.channels = finer + own
        self.finer = CBS(finer, finer, 3, stride=2) if finer else None

    def forward(self, finer: Tensor | None, own: Tensor, guide: None) -> Tensor:
        return torch.cat([self.finer(finer), own], dim=1) if self.finer else own


class TopDown(nn.Module):
    """Gives what each level brings to the bottom-up path: X2, then L2, L3 and L4."""

    def __init__(self, size: Size, big: bool):
        super().__init__()
        widths = size.widths
        self.big = nn.ModuleList(map(BIG, widths, STRIDES)) if big else None
        self.lateral = nn.ModuleList(CBS(widths[i + 1], widths[i]) for i in range(3))
        self.blocks = nn.ModuleList(C3(2 * c, c, size.neck_repeats) for c in widths[1:3])

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        x = self._guided(3, maps[3], maps[3])
        laterals: list[Tensor] = []
        for i in (2, 1, 0):
            laterals.insert(0, self.lateral[i](x))
            above = upsample(laterals[0], maps[i])
            x = torch.cat([above, self._guided(i, maps[i], above)], dim=1)
            if i:
                x = self.blocks[i - 1](x)
        return [x, *laterals]

    def _guided(self, level: int, backbone: Tensor, neck: Tensor) -> Tensor:
        return self.big[level](backbone, neck) if self.big else backbone


def _merges(widths: tuple[int, ...], pig: bool) -> list[Merge | TFF]:
    finer = (0, *widths[:3])
    own = (2 * widths[0], *widths[:3])
    if pig:
        return [TFF(*parts) for parts in zip(finer, own, (*guide_widths(widths), 0), strict=True)]
    return [Merge(*parts) for parts in zip(finer, own, strict=True)]


class Neck(nn.Module):
    """B2 to B5 in, P2 to P5 out."""

    def __init__(self, size: Size, config: YoloConfig):
        super().__init__()
        widths = size.widths
        merges = _merges(widths, config.pig)
        self.top_down = TopDown(size, config.big)
        self.pig = PIG(widths) if config.pig else None
        self.csf = CSF(widths) if config.csf else None
        self.merges = nn.ModuleList(merges)
        self.blocks = nn.ModuleList(
            C3(merge.channels, width, size.neck_repeats)
            for merge, width in zip(merges, widths, strict=True)
        )
        self.awf = nn.ModuleList(AWF(widths, i) for i in range(4)) if config.awf else None

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        pyramid = self.pyramid(maps)
        return [awf(pyramid) for awf in self.awf] if self.awf else pyramid

    def pyramid(self, maps: list[Tensor]) -> list[Tensor]:
        guides = [*self.pig(maps[3]), None] if self.pig else [None] * 4
        pyramid = []
        x = None
        for i, own in enumerate(self.top_down(maps)):
            x = self.blocks[i](self.merges[i](x, own, guides[i]))
            if i == 0 and self.csf:
                x = x + self.csf(maps)
            pyramid.append(x)
        return pyramid
