"""A YOLO head on a DETR's neck, for training only.

Hungarian matching teaches one query for each object, which is too little for a short run. This head
teaches many pixels for each, as in RT-DETRv3 (Wang et al., 2024), and is not saved.
"""

from torch import Tensor, nn

from backends.common.network import Target
from backends.detr.deformable import Memory
from backends.losses.box import build_box_loss
from backends.losses.config import BoxLossConfig
from backends.yolo.assignment import best_aligned, pair_by_shape
from backends.yolo.head import Head
from backends.yolo.loss import ALIGNED_GAINS, aligned_losses

STRIDES = (8, 16, 32)


class DenseHead(nn.Module):
    def __init__(self, channels: int, classes: int, gain: float):
        super().__init__()
        self.head = Head((channels,) * len(STRIDES), classes)
        self.gain = gain
        self.box_loss = build_box_loss(BoxLossConfig("ciou"))

    def forward(self, memory: Memory, targets: list[Target]) -> Tensor:
        """Return the weighted loss."""
        levels = memory.tokens.mT.split([height * width for height, width in memory.shapes], dim=2)
        raw = self.head([x.unflatten(2, s) for x, s in zip(levels, memory.shapes, strict=True)])
        pairs, weight = best_aligned(pair_by_shape(raw, targets, self.head.anchors, STRIDES))
        terms = aligned_losses(raw, pairs, weight, self.box_loss)
        return self.gain * (terms * terms.new_tensor(ALIGNED_GAINS)).sum()
