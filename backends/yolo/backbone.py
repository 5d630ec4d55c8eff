"""The CSP backbone of YOLOv5."""

from torch import Tensor, nn

from backends.common.layers import CBS
from backends.yolo.blocks import C3, SPPF
from backends.yolo.config import Size


class Backbone(nn.Module):
    """Gives B2 to B5, at strides 4 to 32."""

    def __init__(self, size: Size):
        super().__init__()
        self.stem = CBS(3, size.stem, 6, stride=2)
        inputs = (size.stem, *size.widths[:-1])
        stages = [
            nn.Sequential(CBS(c_in, c_out, 3, stride=2), C3(c_out, c_out, repeats, residual=True))
            for c_in, c_out, repeats in zip(inputs, size.widths, size.backbone_repeats, strict=True)
        ]
        stages[-1].append(SPPF(size.widths[-1]))
        self.stages = nn.ModuleList(stages)

    def forward(self, images: Tensor) -> list[Tensor]:
        x = self.stem(images)
        maps = []
        for stage in self.stages:
            x = stage(x)
            maps.append(x)
        return maps
