"""The four more numbers that turn each of the head's upright boxes.

They start at no turn, so a network that takes upright weights begins with the same boxes.
"""

import torch
from torch import Tensor, nn

from backends.yolo.head import ANCHORS_PER_LEVEL, by_anchor

NO_TURN = (0.0, 0.0, 0.5, 0.0)
"""A stretch to add to that of the upright box, and a heading. See `backends.common.box_code`."""


class OrientedHead(nn.Module):
    """Gives (B, H, W, anchors, 4) for each level."""

    def __init__(self, widths: tuple[int, ...]):
        super().__init__()
        self.levels = nn.ModuleList(map(_predictor, widths))

    def forward(self, pyramid: list[Tensor]) -> list[Tensor]:
        return [by_anchor(predict(x)) for predict, x in zip(self.levels, pyramid, strict=True)]


def _predictor(width: int) -> nn.Conv2d:
    conv = nn.Conv2d(width, ANCHORS_PER_LEVEL * len(NO_TURN), 1)
    nn.init.zeros_(conv.weight)
    conv.bias = nn.Parameter(torch.tensor(NO_TURN).repeat(ANCHORS_PER_LEVEL))
    return conv
