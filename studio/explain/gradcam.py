"""One pass of a tile through a network, and the maps that its gradients give."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from backends.common.errors import NadirError
from backends.common.network import Depth, with_packed_gradient
from backends.common.outlines import outlines_from
from backends.common.tiles import padded
from backends.detector import Explainable, Pixels
from backends.runtimes.eager import as_input
from studio.explain.candidates import Match, TileCandidates
from studio.explain.canvas import Heat


def per_pixel(activations: Tensor, gradients: Tensor) -> Tensor:
    """Compute Grad-CAM++ with each position taken as a map of its own, from (C, H, W) inputs.

    Its weight g³ / (2g² + Ag³), times A, is then Ag / (2 + Ag). No sum over the tile is left, so
    the maps of all tiles and levels are on one scale. A negative activation counts as a positive
    one of the opposite channel.
    """
    evidence = (activations * gradients).relu_()
    return evidence.div_(evidence + 2).sum(0)


def layercam(activations: Tensor, gradients: Tensor) -> Tensor:
    from pytorch_grad_cam import LayerCAM

    return _from_library(LayerCAM, activations, gradients)


def pooled(activations: Tensor, gradients: Tensor) -> Tensor:
    """Compute textbook Grad-CAM++, which has one weight for each channel."""
    from pytorch_grad_cam import GradCAMPlusPlus

    # The method is derived for activations that are never negative, and diverges on others.
    return _from_library(GradCAMPlusPlus, activations.relu(), gradients.relu())


def _from_library(method: Any, activations: Tensor, gradients: Tensor) -> Tensor:
    """Use only the library's formula: its own pass would scale each level and tile alone."""
    formula = method(nn.Linear(1, 1), target_layers=[])
    arrays = (tensor[None].cpu().numpy() for tensor in (activations, gradients))
    [level] = formula.get_cam_image(None, None, None, *arrays, False)
    return torch.from_numpy(level).relu()


FORMULAS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "per-pixel": per_pixel,
    "layercam": layercam,
    "pooled": pooled,
}


class TilePass:
    """A tile's candidates and feature maps, with the graph between the two."""

    def __init__(self, detector: Explainable, tile: Pixels, depth: Depth):
        network = detector.network
        images = as_input(padded([tile], detector.card), network)
        self.tile_shape = tile.shape[:2]
        self.input_size = (images.shape[3], images.shape[2])
        self.features: list[Tensor] = []
        with ExitStack() as hooks:
            layers = network.heatmap_layers(depth)
            for norm in (each for each in network.modules() if isinstance(each, nn.BatchNorm2d)):
                hooks.enter_context(norm.register_forward_hook(_pack))
            for layer in layers:
                hooks.enter_context(layer.register_forward_hook(self._cut))
            raw = network(images)
        if not self.features:
            raise NadirError(f"{detector.card.name} has no maps at its {depth}; choose another.")
        self.logits = network.logits(raw)[0]
        with torch.no_grad():
            boxes, scores = network.decode(raw)
        self.candidates = TileCandidates(outlines_from(_array(boxes[0])), _array(scores[0]))

    def _cut(self, layer: nn.Module, inputs: Any, output: Tensor) -> Tensor:
        """Start the graph here, so that what one level passes to the next is counted once."""
        self.features.append(output.detach().requires_grad_())
        # The next layer may work in place.
        return self.features[-1].clone()

    def heat(self, matches: Sequence[Match], method: str) -> Heat:
        """Map the evidence for these candidates, unscaled, at the tile's size."""
        rows = [match.candidate for match in matches]
        columns = [match.class_id for match in matches]
        target = self.logits[rows, columns].sum()
        gradients = torch.autograd.grad(target, self.features, allow_unused=True)
        return self.joined(
            [
                FORMULAS[method](activations[0].detach(), gradient[0])
                for activations, gradient in zip(self.features, gradients, strict=True)
                if gradient is not None and gradient.any()
            ]
        )

    def joined(self, levels: Sequence[Tensor]) -> Heat:
        """Add up (H, W) maps of any strides, at the tile's size."""
        height, width = self.tile_shape
        total = np.zeros((height, width), dtype=np.float32)
        for level in levels:
            stride = self.stride_of(level)
            enlarged = cv2.resize(_array(level.nan_to_num()), None, fx=stride, fy=stride)
            total += enlarged[:height, :width]
        return total

    def stride_of(self, level: Tensor) -> float:
        """Return the pixels to a cell. A network of one oblong size pads the other axis itself."""
        width, height = self.input_size
        return max(height / level.shape[-2], width / level.shape[-1])


@contextmanager
def tile_pass(detector: Explainable, tile: Pixels, depth: Depth) -> Iterator[TilePass]:
    """Run a tile, and keep other callers off the network until the block ends."""
    with detector.lock, torch.enable_grad():
        yield TilePass(detector, tile, depth)


def _pack(layer: nn.Module, inputs: Any, output: Tensor) -> Tensor:
    return with_packed_gradient(output)


def _array(tensor: Tensor) -> Heat:
    return tensor.detach().float().cpu().numpy()
