"""The four 1×1 heads, and how their outputs become boxes."""

import torch
from torch import Tensor, nn

from backends.yolo.anchors import default_anchors

ANCHORS_PER_LEVEL = 3
OBJECTNESS = 4
"""A prediction's columns are x, y, w, h, objectness, then one for each class."""


def decode_xyxy(logits: Tensor, cell_xy: Tensor, anchor_wh: Tensor, stride: int) -> Tensor:
    """Return boxes in input pixels from the first four columns of predictions."""
    doubled = 2 * logits[..., :OBJECTNESS].float().sigmoid()
    centre = (doubled[..., :2] - 0.5 + cell_xy) * stride
    half = doubled[..., 2:].square() * anchor_wh / 2
    return torch.cat([centre - half, centre + half], dim=-1)


def by_anchor(maps: Tensor) -> Tensor:
    """Turn (B, anchors × columns, H, W) into (B, H, W, anchors, columns)."""
    return maps.permute(0, 2, 3, 1).reshape(maps.shape[0], *maps.shape[2:], ANCHORS_PER_LEVEL, -1)


def cell_grid(level: Tensor) -> Tensor:
    """Return the (H, W, 1, 2) column and row of each cell of one level's predictions."""
    columns, rows = (torch.arange(level.shape[dim], device=level.device) for dim in (2, 1))
    return torch.stack(torch.meshgrid(columns, rows, indexing="xy"), dim=-1)[:, :, None]


class Head(nn.Module):
    """Gives (B, H, W, anchors, 5 + classes) logits for each level."""

    anchors: Tensor

    def __init__(self, widths: tuple[int, ...], classes: int):
        super().__init__()
        anchors = default_anchors(len(widths) * ANCHORS_PER_LEVEL)
        self.register_buffer("anchors", anchors.view(len(widths), ANCHORS_PER_LEVEL, 2))
        self.levels = nn.ModuleList(_predictor(width, classes) for width in widths)

    def forward(self, pyramid: list[Tensor]) -> list[Tensor]:
        return [by_anchor(predict(x)) for predict, x in zip(self.levels, pyramid, strict=True)]


def _predictor(width: int, classes: int) -> nn.Conv2d:
    conv = nn.Conv2d(width, ANCHORS_PER_LEVEL * (5 + classes), 1)
    # Nearly every cell is background; starting there spares the first steps a huge loss.
    prior = torch.tensor([0.0] * 4 + [-5.0] + [-2.2] * classes)
    conv.bias = nn.Parameter(prior.repeat(ANCHORS_PER_LEVEL))
    return conv
