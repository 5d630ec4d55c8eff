"""RT-DETR and CBW-DETR as one network."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torchvision.ops import box_convert

from backends.common.layers import AIFI, imagenet_normalise
from backends.common.network import (
    Candidates,
    Depth,
    Network,
    Target,
    TrainingSettings,
    with_packed_gradient,
)
from backends.detr.backbone import Backbone
from backends.detr.blocks import ConvNorm
from backends.detr.ccff import CCFF
from backends.detr.config import LEVELS, SIZES, DetrConfig
from backends.detr.decoder import Decoder, Guess, Heads, Queries, Selection
from backends.detr.deformable import DeformableAttention, Memory
from backends.detr.denoising import Objects, Pairs, attention_mask, noised_copies
from backends.detr.dense import DenseHead
from backends.detr.loss import corners, hungarian, paired, set_losses
from backends.detr.safpn import SAFPN, Alignment
from backends.losses.asiou import ASIoU
from backends.losses.box import build_box_loss

UNCERTAINTY_DROPOUT = 0.1


class Raw(NamedTuple):
    guess: Guess
    pixels: Tensor
    """The input's width, height, width and height."""


class Detr(Network):
    def __init__(self, config: DetrConfig, classes: int):
        super().__init__()
        size = SIZES[config.size]
        hidden = size.hidden
        self.config = config
        self.size = size
        self.classes = classes
        self.backbone = Backbone(size.widths, config)
        self.project = nn.ModuleList(ConvNorm(width, hidden) for width in size.widths[1:])
        self.aifi = AIFI(hidden, size.heads, size.feedforward)
        self.neck = SAFPN(hidden, config) if config.safpn else CCFF(hidden)
        # These only give a heatmap the neck's outputs to hook.
        self.fused = nn.ModuleList(nn.Identity() for _ in range(LEVELS))
        self.memory = nn.ModuleList(ConvNorm(hidden, hidden) for _ in range(LEVELS))
        self.selection = Selection(size, classes)
        self.decoder = Decoder(size, classes)
        self.denoising = nn.Embedding(classes + 1, hidden, padding_idx=classes)
        self.box_loss = build_box_loss(config.box_loss)
        self.dense: DenseHead | None = None

    def add_dense_head(self, gain: float) -> None:
        self.dense = DenseHead(self.size.hidden, self.classes, gain)

    def configure_training(self, settings: TrainingSettings) -> None:
        if settings.dense_gain:
            self.add_dense_head(settings.dense_gain)

    def rate_share(self, settings: TrainingSettings) -> float:
        return settings.detr_rate_share

    def encode(self, images: Tensor) -> Memory:
        images = imagenet_normalise(images) if self.config.normalise else images
        maps = [project(x) for project, x in zip(self.project, self.backbone(images), strict=True)]
        fused = self.neck(maps, self.aifi(maps[-1]))
        fused = [tap(x) for tap, x in zip(self.fused, fused, strict=True)]
        maps = [project(x) for project, x in zip(self.memory, fused, strict=True)]
        maps = list(map(with_packed_gradient, maps)) if self.training else maps
        tokens = torch.cat([x.flatten(2).transpose(1, 2) for x in maps], dim=1)
        return Memory(tokens, [(int(x.shape[2]), int(x.shape[3])) for x in maps])

    def forward(self, images: Tensor) -> Raw:
        memory = self.encode(images)
        queries, _ = self.selection(memory)
        return Raw(self.decoder(queries, memory)[-1], _pixels(images))

    def decode(self, raw: Raw) -> Candidates:
        return Candidates(corners(raw.guess.cxcywh) * raw.pixels, self.logits(raw).sigmoid())

    def logits(self, raw: Raw) -> Tensor:
        return raw.guess.logits.float()

    def losses(self, images: Tensor, targets: list[Target]) -> dict[str, Tensor]:
        """Summed over the chosen pixels, every decoder layer, and the denoising queries."""
        pixels = _pixels(images)
        memory = self.encode(images)
        objects = [
            Objects(box_convert(t.xyxy / pixels, "xyxy", "cxcywh"), t.class_id) for t in targets
        ]
        queries, proposals = self.selection(memory)
        guesses, supervised = self._decode_with_denoising(queries, memory, objects)
        supervised += [(guess, hungarian(guess, objects)) for guess in (proposals, *guesses)]
        focal = self.config.class_loss == "focal"
        terms = [set_losses(*each, objects, pixels, self.box_loss, focal) for each in supervised]
        if isinstance(self.box_loss, ASIoU):
            index, target = paired(supervised[-1][1], objects)
            boxes = [
                corners(b[index]) * pixels for b in self._repeats(guesses[-1], queries, memory)
            ]
            passes = torch.stack(boxes[1:]) if boxes[1:] else None
            self.box_loss.observe(boxes[0], corners(target.cxcywh) * pixels, passes)
        named = dict(zip(("class", "l1", "box"), torch.stack(terms).sum(0), strict=True))
        return named | ({"dense": self.dense(memory, targets)} if self.dense else {})

    def _decode_with_denoising(
        self, queries: Queries, memory: Memory, objects: list[Objects]
    ) -> tuple[list[Guess], list[tuple[Guess, Pairs]]]:
        """Each layer's guess from the ordinary queries; and from the copies, with their pairs."""
        noised = noised_copies(objects, self.classes, self.size.denoising_queries)
        if noised is None:
            return self.decoder(queries, memory, drop=self.config.dropout), []
        copies = Queries(self.denoising(noised.class_id), noised.cxcywh)
        joined = Queries(*(torch.cat(pair, dim=1) for pair in zip(copies, queries, strict=True)))
        count = len(noised.group)
        allowed = attention_mask(noised.group, queries.content.shape[1])
        guesses = self.decoder(joined, memory, allowed, self.config.dropout)
        ordinary = [Guess(*(part[:, count:] for part in guess)) for guess in guesses]
        return ordinary, [(Guess(*(part[:, :count] for part in g)), noised.pairs) for g in guesses]

    @torch.no_grad()
    def _repeats(self, final: Guess, queries: Queries, memory: Memory) -> list[Tensor]:
        """The final boxes, then those of ASIoU's dropout passes, which repeat only the decoder."""
        passes = range(self.config.box_loss.dropout_passes)
        again = (self.decoder(queries, memory, drop=UNCERTAINTY_DROPOUT)[-1] for _ in passes)
        return [guess.cxcywh.detach() for guess in (final, *again)]

    def output_layers(self) -> list[nn.Module]:
        layers: list[nn.Module] = [self.dense] if self.dense else []
        for module in self.modules():
            if isinstance(module, Heads):
                layers += [module.classify, module.locate[-1]]
            elif isinstance(module, DeformableAttention):
                layers += [module.offsets, module.weights]
            elif isinstance(module, Alignment):
                layers.append(module.offsets)
        return layers

    def class_rows(self) -> dict[str, Tensor]:
        names = [name for name in self.state_dict() if ".classify." in name]
        return dict.fromkeys([*names, "denoising.weight"], torch.arange(self.classes)[:, None])

    def heatmap_layers(self, depth: Depth = "neck") -> list[nn.Module]:
        layers = {"backbone": self.backbone.stages[1:], "neck": self.fused, "head": self.memory}
        return list(layers[depth])

    def fusion_weights(self, images: Tensor) -> dict[str, Tensor]:
        if not isinstance(self.neck, SAFPN):
            return {}
        names = ("w1, coarser level", "w2, own level", "w3, skip", "w4, finer level")
        return {
            f"SAFPN {name}": w for name, w in zip(names, self.neck.weights.detach(), strict=True)
        }


def _pixels(images: Tensor) -> Tensor:
    height, width = map(int, images.shape[-2:])
    return torch.tensor([width, height] * 2, dtype=torch.float32, device=images.device)
