"""An ImageNet backbone from timm, in place of the CSP one."""

import timm
from torch import Tensor, nn

from backends.common.errors import NadirError
from backends.common.layers import CBS, imagenet_normalise
from backends.yolo.blocks import SPPF
from backends.yolo.config import STRIDES, Size


class PretrainedBackbone(nn.Module):
    """Its maps at strides 4 to 16 become B2 to B4. Its last stage is heavy, so B5 is our own."""

    def __init__(self, name: str, size: Size):
        super().__init__()
        # A name with a hub prefix could make a card fetch anything.
        if ":" in name or not timm.is_model(name):
            raise NadirError(f"timm has no model called {name}.")
        levels = timm.create_model(name, features_only=True).feature_info.reduction()  # type: ignore[operator,union-attr]
        self.name = name
        self.levels = [levels.index(stride) for stride in STRIDES[:3]]
        self.body = self._body(pretrained=False)
        channels = self.body.feature_info.channels()  # type: ignore[operator,union-attr]
        self.project = nn.ModuleList(map(CBS, channels, size.widths))
        self.last = nn.Sequential(CBS(size.widths[2], size.widths[3], 3, 2), SPPF(size.widths[3]))

    def _body(self, pretrained: bool) -> nn.Module:
        return timm.create_model(self.name, pretrained, features_only=True, out_indices=self.levels)

    def download(self) -> None:
        """Fetch the ImageNet weights for a new run. A checkpoint holds all of its own."""
        self.body = self._body(pretrained=True)

    def forward(self, images: Tensor) -> list[Tensor]:
        features = self.body(imagenet_normalise(images))
        maps = [project(x) for project, x in zip(self.project, features, strict=True)]
        return [*maps, self.last(maps[-1])]
