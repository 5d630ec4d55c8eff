"""A `transformers` detector as a network that Nadir can run and heatmaps can read."""

import math
from collections import Counter
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import box_convert

from backends.common.network import Candidates, Depth, Readable
from backends.detector import GREY
from backends.runtimes.autograd.feature_maps import BACKBONE_STRIDE, stride_of

PROBE_SIDE = 256
"""Of the image on which a model that takes any size shows its feature maps."""


def fixed_size(config: Any, processor: Any) -> tuple[int, int] | None:
    """Return the height and width of a model that takes one size only."""
    if anchored := getattr(config, "anchor_image_size", None):
        return (anchored, anchored) if isinstance(anchored, int) else tuple(anchored)
    size = dict(processor.size)
    if size.get("shortest_edge"):
        return None
    height, width = (size.get(side) or size.get(f"max_{side}") for side in ("height", "width"))
    return (height, width) if height and width else None


def _self_attention(model: nn.Module) -> list[nn.Module]:
    """Find the attention among a DETR's positions or queries, without any residual around it."""
    return [
        layer
        for name, layer in model.named_modules()
        if name.endswith(".self_attn") and "backbone" not in name
        if not hasattr(layer, "self_attn")
    ]


def _without_gradient(_layer: nn.Module, _inputs: Any, output: Any) -> Any:
    return output.detach() if isinstance(output, Tensor) else (output[0].detach(), *output[1:])


class HubNetwork(Readable):
    mean: Tensor
    deviation: Tensor

    def __init__(self, model: Any, processor: Any):
        super().__init__()
        self.model = model
        # A heatmap that followed this attention would light up other objects and the background.
        for layer in _self_attention(model):
            layer.register_forward_hook(_without_gradient)
        self.size = fixed_size(model.config, processor)
        # Windowed attention, as in RF-DETR, needs a whole number of patches in each window.
        backbone = getattr(model.config, "backbone_config", None)
        windows = getattr(backbone, "num_windows", 0)
        self.multiple = windows * getattr(backbone, "patch_size", 1) if windows else 1
        normalises = getattr(processor, "do_normalize", False)
        white = 255 * (processor.rescale_factor if processor.do_rescale else 1)
        mean, deviation = (processor.image_mean, processor.image_std) if normalises else (0, 1)
        self.register_buffer("mean", torch.tensor(mean).view(-1, 1, 1) / white)
        self.register_buffer("deviation", torch.tensor(deviation).view(-1, 1, 1) / white)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Return class logits, and boxes as xyxy in pixels."""
        images = self._filled(images)
        output = self.model(pixel_values=(images - self.mean) / self.deviation)
        pixels = torch.tensor([images.shape[3], images.shape[2]] * 2, device=images.device)
        xyxy = box_convert(output.pred_boxes.float(), "cxcywh", "xyxy") * pixels
        return output.logits.float(), xyxy

    def _filled(self, images: Tensor) -> Tensor:
        """Pad images to a size that the model takes."""
        sides = self.size or images.shape[2:]
        height, width = (math.ceil(side / self.multiple) * self.multiple for side in sides)
        room = (0, max(0, width - images.shape[3]), 0, max(0, height - images.shape[2]))
        return F.pad(images, room, value=GREY / 255) if any(room) else images

    def _has_background(self, logits: Tensor) -> bool:
        return bool(logits.shape[-1] > self.model.config.num_labels)

    def decode(self, raw: tuple[Tensor, Tensor]) -> Candidates:
        logits, xyxy = raw
        chances = logits.softmax(-1)[..., :-1] if self._has_background(logits) else logits.sigmoid()
        return Candidates(xyxy, chances)

    def logits(self, raw: tuple[Tensor, Tensor]) -> Tensor:
        logits = raw[0]
        return logits[..., :-1] - logits[..., -1:] if self._has_background(logits) else logits

    def heatmap_layers(self, depth: Depth = "neck") -> list[nn.Module]:
        names = self._layer_names[depth]
        return [self.model.get_submodule(names[stride]) for stride in sorted(names)]

    @cached_property
    def _layer_names(self) -> dict[Depth, dict[int, str]]:
        """Name the last layer at each stride of each depth. A missing part takes the one before."""
        maps = self._feature_maps()
        body = [name for name in maps if "backbone" in name and "projector" not in name]
        later = [name for name in maps if name not in body]
        if len({maps[name] for name in body}) < 2:
            # A vision transformer works on tokens, which are a map again only after it.
            body = later[:1] or body
        fusing = [name for name in later if "input_proj" not in name]
        backbone, neck, head = ({maps[n]: n for n in names} for names in (body, fusing, later))
        return {"backbone": backbone, "neck": neck or backbone, "head": head or backbone}

    def _feature_maps(self) -> dict[str, int]:
        """Run once, and give the stride of each layer that makes a map, in the order they end."""
        size = self.size or (PROBE_SIDE, PROBE_SIDE)
        probe = self._filled(self.mean.new_zeros(1, 3, *size)).requires_grad_()
        strides: dict[str, int] = {}
        calls = Counter[str]()

        def note(name: str, _layer: nn.Module, _inputs: Any, output: Any) -> None:
            calls[name] += 1
            # Position encodings have the shape of maps too, but no gradient.
            if isinstance(output, Tensor) and output.requires_grad:
                strides[name] = stride_of(output.shape, probe.shape) or 0

        layers = self.model.named_modules()
        hooks = [layer.register_forward_hook(partial(note, name)) for name, layer in layers]
        try:
            with torch.enable_grad():
                self(probe)
        finally:
            for hook in hooks:
                hook.remove()
        return {n: s for n, s in strides.items() if s >= BACKBONE_STRIDE and calls[n] == 1}
