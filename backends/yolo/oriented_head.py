"""The four more numbers that turn each of the head's upright boxes.

They start at no turn, so a network that takes upright weights begins with the same boxes.
"""

import torch
from torch import Tensor, nn

from backends.yolo.head import ANCHORS_PER_LEVEL, by_anchor, decode_centre_and_sides

NO_TURN = (0.0, 0.0, 0.5, 0.0)
"""A stretch to add to that of the upright box, and a heading. See `backends.losses.oriented`."""


class OrientedHead(nn.Module):
    """Gives (B, H, W, anchors, 4) for each level."""

    def __init__(self, widths: tuple[int, ...]):
        super().__init__()
        self.levels = nn.ModuleList(map(_predictor, widths))

    def forward(self, pyramid: list[Tensor]) -> list[Tensor]:
        return [by_anchor(predict(x)) for predict, x in zip(self.levels, pyramid, strict=True)]


def code_columns(
    logits: Tensor, turns: Tensor, cell_xy: Tensor, anchor_wh: Tensor, stride: int
) -> list[Tensor]:
    """Return the seven columns of the codes of predictions, in input pixels."""
    centre, sides = decode_centre_and_sides(logits, cell_xy, anchor_wh, stride)
    x, y = centre.unbind(-1)
    log_width, log_height = (sides + 1e-6).log().unbind(-1)
    cos2, sin2, cos4, sin4 = turns.float().unbind(-1)
    return [x, y, (log_width + log_height) / 2, cos2 + log_width - log_height, sin2, cos4, sin4]


def _predictor(width: int) -> nn.Conv2d:
    conv = nn.Conv2d(width, ANCHORS_PER_LEVEL * len(NO_TURN), 1)
    nn.init.zeros_(conv.weight)
    conv.bias = nn.Parameter(torch.tensor(NO_TURN).repeat(ANCHORS_PER_LEVEL))
    return conv
