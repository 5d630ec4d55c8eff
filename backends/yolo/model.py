"""YOLOv5-P2 and BPIM as one network."""

from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from backends.common.network import Candidates, Depth, Network, Target, TrainingSettings
from backends.losses.asiou import ASIoU
from backends.losses.box import build_box_loss
from backends.losses.oriented import OrientedLoss
from backends.yolo.anchors import fit_anchors
from backends.yolo.assignment import best_aligned, pair_by_shape
from backends.yolo.awf import AWF
from backends.yolo.backbone import Backbone
from backends.yolo.config import SIZES, STRIDES, YoloConfig, YoloLoss
from backends.yolo.head import ANCHORS_PER_LEVEL, OBJECTNESS, Head, cell_grid, decode_xyxy
from backends.yolo.loss import ALIGNED_GAINS, TERMS, aligned_losses, anchor_losses
from backends.yolo.neck import Neck
from backends.yolo.oriented_head import OrientedHead


class Raw(NamedTuple):
    levels: list[Tensor]
    turns: list[Tensor]
    """The oriented head's outputs for each level, if there is one."""


class Yolo(Network):
    loss: YoloLoss = "aligned"
    """A recipe chooses this, so the same weights can go on training under another."""

    def __init__(self, config: YoloConfig, classes: int):
        super().__init__()
        size = SIZES[config.size]
        self.config = config
        self.classes = classes
        self.backbone = _backbone(config)
        self.neck = Neck(size, config)
        self.head = Head(size.widths, classes)
        self.oriented_head = OrientedHead(size.widths) if config.oriented else None
        self.box_loss = OrientedLoss() if config.oriented else build_box_loss(config.box_loss)

    def forward(self, images: Tensor) -> Raw:
        pyramid = self.neck(self.backbone(images))
        return Raw(self.head(pyramid), self.oriented_head(pyramid) if self.oriented_head else [])

    def decode(self, raw: Raw) -> Candidates:
        boxes = [self._boxes(raw, level).flatten(1, 3) for level in range(len(STRIDES))]
        chances = _score_logits(raw.levels).sigmoid()
        return Candidates(torch.cat(boxes, dim=1), chances[..., :1] * chances[..., 1:])

    def _boxes(self, raw: Raw, level: int) -> Tensor:
        logits = raw.levels[level]
        xyxy = decode_xyxy(logits, cell_grid(logits), self.head.anchors[level], STRIDES[level])
        return torch.cat([xyxy, raw.turns[level].float()], dim=-1) if raw.turns else xyxy

    def configure_training(self, settings: TrainingSettings) -> None:
        self.loss = settings.yolo_loss

    def losses(self, images: Tensor, targets: list[Target]) -> dict[str, Tensor]:
        raw, turns = self(images)
        pairs = pair_by_shape(raw, targets, self.head.anchors, turns=turns)
        if self.loss == "aligned":
            pairs, weight = best_aligned(pairs)
            terms = aligned_losses(raw, pairs, weight, self.box_loss)
        else:
            terms = anchor_losses(raw, pairs, self.box_loss)
        if isinstance(self.box_loss, ASIoU):
            self.box_loss.observe(pairs.boxes, pairs.target_boxes)
        gains = {
            "aligned": ALIGNED_GAINS,
            "anchors": (0.05, 0.5, 0.25),
            "yolov5": (0.05, images.shape[2:].numel() / 640**2, 0.5 * self.classes / 80),
        }[self.loss]
        return dict(zip(TERMS, terms * terms.new_tensor(gains), strict=True))

    def logits(self, raw: Raw) -> Tensor:
        logits = _score_logits(raw.levels)
        return logits[..., :1] + logits[..., 1:]

    def output_layers(self) -> list[nn.Module]:
        return [self.head, self.oriented_head] if self.oriented_head else [self.head]

    def pretrained_layers(self) -> list[nn.Module]:
        return [self.backbone.get_submodule("body")] if self.config.backbone else []

    def class_rows(self) -> dict[str, Tensor]:
        rows = torch.arange(ANCHORS_PER_LEVEL * (5 + self.classes)).view(ANCHORS_PER_LEVEL, -1)
        names = (f"head.{name}" for name, _ in self.head.named_parameters())
        return dict.fromkeys(names, rows[:, OBJECTNESS + 1 :].T)

    def heatmap_layers(self, depth: Depth = "neck") -> list[nn.Module]:
        if depth == "head":
            return list(self.neck.awf or self.neck.blocks)
        if depth == "neck":
            return list(self.neck.merges)
        if self.config.backbone:
            projections = self.backbone.get_submodule("project").children()
            return [*projections, self.backbone.get_submodule("last")]
        return list(self.backbone.get_submodule("stages").children())

    def fusion_weights(self, images: Tensor) -> dict[str, Tensor]:
        if not self.neck.awf:
            return {}
        pyramid = self.neck.pyramid(self.backbone(images))
        maps = {}
        for level, awf in enumerate(cast(list[AWF], self.neck.awf)):
            for source, weight in zip(awf.sources, awf.weigh(pyramid)[1], strict=True):
                maps[f"AWF: share of P{source + 2} in P{level + 2}"] = weight[0, 0]
        return maps

    def prepare(self, sizes: Tensor) -> None:
        if self.config.backbone:
            self.backbone.download()  # type: ignore[operator]
        anchors = self.head.anchors
        anchors.copy_(fit_anchors(sizes, anchors.shape[:2].numel()).view_as(anchors))


def _backbone(config: YoloConfig) -> nn.Module:
    if not config.backbone:
        return Backbone(SIZES[config.size])
    from backends.yolo.pretrained import PretrainedBackbone

    return PretrainedBackbone(config.backbone, SIZES[config.size])


def _score_logits(raw: list[Tensor]) -> Tensor:
    """(B, N, 1 + classes): objectness, then the classes."""
    return torch.cat([level[..., OBJECTNESS:].flatten(1, 3) for level in raw], dim=1).float()
