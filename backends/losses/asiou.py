"""ASIoU, CBW-DETR's adaptive scale IoU loss.

As printed, R·RW·L pushes boxes away, because RW shrinks as a box moves off its target. Here R and
RW are weights without a gradient, and GIoU's penalty gives disjoint boxes a direction.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from backends.losses.config import BoxLossConfig
from backends.losses.geometry import centres, empty_share, iou, sides

AREA_LIMITS = (32.0**2, 96.0**2)
# For small, medium and large targets.
GAMMA = (2.0, 1.5, 1.0)
MOMENTUM = (0.10, 0.15, 0.20)
SIGMA = (0.5, 0.3, 0.2)
TEMPERATURE = 0.5
ASPECT_WEIGHT = 0.5
LEAST_NEARNESS = 0.3
"""A box that holds its target off centre has no GIoU penalty, so RW near 0 would strand it."""


def size_class(target: Tensor) -> Tensor:
    return torch.bucketize(sides(target).prod(1), target.new_tensor(AREA_LIMITS), right=True)


def certainty(passes: Tensor, target: Tensor) -> Tensor:
    """Return u, from the (passes, N, 4) boxes that dropout gives, in the target's own size."""
    relative = passes / sides(target).prod(1, keepdim=True).sqrt()
    variance = (relative - relative.mean(0)).square().sum(-1).mean(0)
    return (-variance / TEMPERATURE).exp()


class ASIoU(nn.Module):
    mean_loss: Tensor
    """M: the running mean of 1 − IoU in each size class."""
    progress: Tensor
    """The share of the run that is done."""

    def __init__(self, config: BoxLossConfig):
        super().__init__()
        self.config = config
        self.register_buffer("mean_loss", torch.ones(3))
        self.register_buffer("progress", torch.zeros(()))

    def forward(self, box: Tensor, target: Tensor) -> Tensor:
        """Return the loss of each pair, from (N, 4) xyxy in input pixels."""
        loss = 1 - iou(box, target)
        aspect, target_aspect = (sides(each).log().diff().squeeze(1) for each in (box, target))
        mismatch = F.smooth_l1_loss(aspect, target_aspect, reduction="none")
        weight = self.weight(box, target, loss)
        return weight * loss + empty_share(box, target) + ASPECT_WEIGHT * mismatch

    @torch.no_grad()
    def weight(self, box: Tensor, target: Tensor, loss: Tensor) -> Tensor:
        size = size_class(target)
        config = self.config
        gamma = box.new_tensor(GAMMA)[size] * (1 + config.growth * self.progress)
        ratio = (loss.clamp(min=0) / (self.mean_loss[size] + 1e-6)) ** gamma
        spread = sides(target).prod(1) * box.new_tensor(SIGMA)[size].square()
        nearness = (-(centres(box) - centres(target)).square().sum(1) / spread).exp()
        nearness = nearness.clamp(min=LEAST_NEARNESS)
        return ratio.clamp(max=config.ratio_cap) * (
            2 - nearness if config.favour_distant else nearness
        )

    @torch.no_grad()
    def observe(self, box: Tensor, target: Tensor, passes: Tensor | None = None) -> None:
        """Move the running means, once a step. Uncertain boxes move them less."""
        loss = 1 - iou(box, target)
        size = size_class(target)
        confidence = torch.ones_like(loss) if passes is None else certainty(passes, target)
        for i in size.unique().tolist():
            u = confidence[size == i]
            mean = (u * loss[size == i]).sum() / u.sum().clamp(min=1e-12)
            self.mean_loss[i] += MOMENTUM[i] * u.mean() * (mean - self.mean_loss[i])
