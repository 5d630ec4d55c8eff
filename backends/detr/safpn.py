"""SAFPN, CBW-DETR's neck: cross-scale attention going down, deformable alignment going up."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from backends.common.layers import upsample
from backends.detr.blocks import cbs
from backends.detr.config import DetrConfig

ATTENTION_WIDTH = 32


class Compensation(nn.Module):
    """A: a gain a little above 1, predicted for each pixel from a level and the one above."""

    def __init__(self, channels: int, level: int, by_prose: bool):
        super().__init__()
        self.beta = nn.Conv2d(2 * channels, 1, 3, padding=1)
        self.strength = 2.0 ** (3 - level) if by_prose else None

    def forward(self, own: Tensor, above: Tensor) -> Tensor:
        # In half precision, 1 + β/√(HW) would take only a few distinct values.
        beta = self.beta(torch.cat([own, upsample(above, own)], dim=1)).float().sigmoid()
        return 1 + beta * (self.strength or (int(own.shape[2] * own.shape[3]) + 1e-6) ** -0.5)


class CrossScaleAttention(nn.Module):
    """Each fine pixel attends to the coarser map. Upsampling that first would change nothing."""

    def __init__(self, channels: int):
        super().__init__()
        self.query, self.key, self.value = (
            nn.Conv2d(channels, ATTENTION_WIDTH, 1) for _ in range(3)
        )
        self.out = nn.Conv2d(ATTENTION_WIDTH, channels, 1)

    def forward(self, fine: Tensor, coarse: Tensor) -> Tensor:
        maps = (self.query(fine), self.key(coarse), self.value(coarse))
        q, k, v = (x.flatten(2).transpose(1, 2)[:, None].contiguous() for x in maps)
        mixed = F.scaled_dot_product_attention(q, k, v)[:, 0]
        return self.out(mixed.transpose(1, 2).reshape(maps[0].shape))


def deformable_conv(x: Tensor, offsets: Tensor, weight: Tensor) -> Tensor:
    """torchvision's `deform_conv2d` for a 3×3 kernel, as nine bilinear samplings.

    This form exports to ONNX, and is faster on a CPU. Offsets are (dy, dx) for each tap.
    """
    height, width = map(int, x.shape[-2:])
    rows = torch.arange(height, device=x.device)[:, None]
    columns = torch.arange(width, device=x.device)
    taps = []
    for tap in range(9):
        y = rows + (tap // 3 - 1) + offsets[:, 2 * tap].float()
        x_at = columns + (tap % 3 - 1) + offsets[:, 2 * tap + 1].float()
        grid = torch.stack([(2 * x_at + 1) / width - 1, (2 * y + 1) / height - 1], dim=-1)
        taps.append(F.grid_sample(x.float(), grid, align_corners=False))
    return F.conv2d(torch.cat(taps, dim=1), weight.permute(0, 2, 3, 1).flatten(1)[..., None, None])


class Alignment(nn.Module):
    """D: resample the fused map where it and the backbone's map disagree about positions."""

    def __init__(self, channels: int, offset_gain: float):
        super().__init__()
        self.offset_gain = offset_gain
        self.offsets = nn.Conv2d(2 * channels, 18, 3, padding=1)
        for value in self.offsets.parameters():
            nn.init.zeros_(value)
        self.kernel = nn.Conv2d(channels, channels, 3, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(channels)

    def forward(self, own: Tensor, fused: Tensor) -> Tensor:
        offsets = self.offset_gain * self.offsets(torch.cat([own, fused], dim=1))
        return F.silu(self.norm(deformable_conv(fused, offsets, self.kernel.weight)))


def _separable(channels: int) -> nn.Sequential:
    return nn.Sequential(cbs(channels, channels, 3, groups=channels), cbs(channels, channels))


class SAFPN(nn.Module):
    """Lists run from level 3 (index 0) to level 5 (index 2)."""

    def __init__(self, channels: int, config: DetrConfig):
        super().__init__()
        by_prose = config.compensation == "prose"
        self.weights = nn.Parameter(torch.ones(4))
        self.gains = nn.ModuleList(Compensation(channels, i, by_prose) for i in (3, 4, 5))
        self.attention = nn.ModuleList(CrossScaleAttention(channels) for _ in range(2))
        self.smooth = nn.ModuleList(_separable(channels) for _ in range(3))
        self.align = nn.ModuleList(Alignment(channels, config.offset_gain) for _ in range(2))
        self.down = nn.ModuleList(cbs(channels, channels, 3, stride=2) for _ in range(2))

    def forward(self, maps: list[Tensor], t5: Tensor) -> list[Tensor]:
        """From the projected maps I3 to I5, and I5 after attention."""
        w1, w2, w3, w4 = self.weights.unbind()
        above = [maps[1], maps[2], t5]
        gain = [predict(*pair) for predict, *pair in zip(self.gains, maps, above, strict=True)]
        fused = t5
        own = {}
        for i in (1, 0):
            mixed = self.attention[i](maps[i], fused) + w1 * upsample(fused, maps[i]) + w2 * maps[i]
            fused = self.smooth[i](gain[i] * mixed)
            own[i] = self.align[i](maps[i], fused) + w3 * gain[i] * maps[i]
        o4 = own[1] + w4 * self.down[0](own[0])
        o5 = self.smooth[2](gain[2] * (w3 * maps[2] + w4 * (t5 + self.down[1](o4))))
        return [own[0], o4, o5]
