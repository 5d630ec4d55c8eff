"""AWF, adaptive weight fusion."""

import torch
from torch import Tensor, nn

from backends.common.layers import CBS


def _align(widths: tuple[int, ...], source: int, level: int) -> nn.Module:
    if source < level:
        return nn.Sequential(nn.MaxPool2d(2), CBS(widths[source], widths[level]))
    if source > level:
        return nn.Sequential(CBS(widths[source], widths[level]), nn.Upsample(scale_factor=2))
    return nn.Identity()


class AWF(nn.Module):
    """Blend one level with its neighbours, by weights that it predicts for each pixel."""

    def __init__(self, widths: tuple[int, ...], level: int):
        super().__init__()
        self.sources = [i for i in (level - 1, level, level + 1) if 0 <= i < len(widths)]
        self.align = nn.ModuleList(_align(widths, source, level) for source in self.sources)
        self.reduce = nn.ModuleList(CBS(widths[level], 8) for _ in self.sources)
        self.vote = nn.Conv2d(8 * len(self.sources), len(self.sources), 1)
        self.out = CBS(widths[level], widths[level])

    def weigh(self, pyramid: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        """Return the aligned inputs, and a (B, 1, H, W) weight for each. The weights sum to 1."""
        inputs = [align(pyramid[i]) for align, i in zip(self.align, self.sources, strict=True)]
        summary = torch.cat([cut(x) for cut, x in zip(self.reduce, inputs, strict=True)], dim=1)
        return inputs, self.vote(summary).softmax(1).split(1, dim=1)

    def forward(self, pyramid: list[Tensor]) -> Tensor:
        inputs, weights = self.weigh(pyramid)
        blend = inputs[0] * weights[0]
        for x, weight in zip(inputs[1:], weights[1:], strict=True):
            blend = torch.addcmul(blend, x, weight)
        return self.out(blend)
