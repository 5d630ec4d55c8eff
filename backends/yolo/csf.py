"""CSF, cross-scale fusion.

The paper stacks four scales at stride 4 and applies a 1×1×1 Conv3d, BatchNorm3d and SiLU. All
three act per pixel, so they commute with upsampling: here they run at each scale's own
resolution, on a third of the pixels, with the same result.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from backends.common.layers import CBS, upsample


class StackNorm(nn.BatchNorm2d):
    """BatchNorm over maps of unequal size, as if they were upsampled and stacked."""

    def normalise(self, maps: list[Tensor]) -> list[Tensor]:
        mean, variance = self._statistics(maps)
        gain = self.weight * (variance + self.eps).rsqrt()
        shift = self.bias - mean * gain
        return [torch.addcmul(shift[:, None, None], x, gain[:, None, None]) for x in maps]

    def _statistics(self, maps: list[Tensor]) -> tuple[Tensor, Tensor]:
        assert self.running_mean is not None and self.running_var is not None and self.momentum
        if not self.training:
            return self.running_mean, self.running_var
        mean = torch.stack([x.float().mean((0, 2, 3)) for x in maps]).mean(0)
        spreads = [(x - mean[:, None, None]).square().mean((0, 2, 3)) for x in maps]
        variance = torch.stack(spreads).mean(0)
        self.running_mean.lerp_(mean.detach(), self.momentum)
        self.running_var.lerp_(variance.detach(), self.momentum)
        return mean, variance


class CSF(nn.Module):
    """The strongest response over B2 to B5 at each pixel of level 2."""

    def __init__(self, widths: tuple[int, ...]):
        super().__init__()
        self.project = nn.ModuleList(CBS(width, widths[0]) for width in widths[1:])
        self.mix = nn.Conv2d(widths[0], widths[0], 1, bias=False)
        self.norm = StackNorm(widths[0], eps=1e-3, momentum=0.03)

    def forward(self, maps: list[Tensor]) -> Tensor:
        scales = [maps[0], *(project(x) for project, x in zip(self.project, maps[1:], strict=True))]
        *finer, strongest = map(F.silu, self.norm.normalise([self.mix(x) for x in scales]))
        for x in reversed(finer):
            strongest = torch.maximum(x, upsample(strongest, x))
        return strongest
