"""ResNet-18-vd, with ContextGFE in place of each block's second convolution if it is on."""

from torch import Tensor, nn
from torch.nn import functional as F

from backends.detr.blocks import ConvNorm
from backends.detr.config import DetrConfig
from backends.detr.context_gfe import ContextGFE


class Block(nn.Module):
    def __init__(self, c_in: int, c_out: int, stride: int, first: bool, config: DetrConfig):
        super().__init__()
        self.enter = ConvNorm(c_in, c_out, 3, stride, nn.ReLU)
        self.refine = ContextGFE(c_out, config) if config.context_gfe else ConvNorm(c_out, c_out, 3)
        self.pool = nn.AvgPool2d(2, ceil_mode=True) if stride > 1 else nn.Identity()
        self.shortcut = ConvNorm(c_in, c_out) if first else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.shortcut(self.pool(x)) + self.refine(self.enter(x)))


class Backbone(nn.Module):
    """Gives the maps at strides 8, 16 and 32."""

    def __init__(self, widths: tuple[int, ...], config: DetrConfig):
        super().__init__()
        half = widths[0] // 2
        self.stem = nn.Sequential(
            ConvNorm(3, half, 3, 2, nn.ReLU),
            ConvNorm(half, half, 3, 1, nn.ReLU),
            ConvNorm(half, widths[0], 3, 1, nn.ReLU),
            nn.MaxPool2d(3, stride=2, padding=1),
        )
        self.stages = nn.ModuleList(
            nn.Sequential(
                Block(widths[max(i - 1, 0)], width, 2 if i else 1, True, config),
                Block(width, width, 1, False, config),
            )
            for i, width in enumerate(widths)
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        maps = [self.stem(images)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return maps[2:]
