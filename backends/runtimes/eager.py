"""A network in plain PyTorch, on CUDA or MPS where there is one. Only this can be explained."""

from collections.abc import Sequence
from threading import Lock

import supervision as sv
import torch
from torch import Tensor

from backends.card import Card
from backends.common.device import best_device
from backends.common.network import Readable
from backends.common.tiles import padded, select
from backends.detector import Pixels


def as_input(batch: Pixels, network: torch.nn.Module) -> Tensor:
    """(B, 3, H, W) in [0, 1], on the network's device."""
    device = next(network.parameters()).device
    return torch.from_numpy(batch).to(device).permute(0, 3, 1, 2) / 255


class EagerDetector:
    def __init__(self, network: Readable, card: Card):
        self.device, self.card, self.lock = best_device(), card, Lock()
        self.network = network.eval().to(self.device).requires_grad_(False)

    def detect(self, tiles: Sequence[Pixels], confidence: float) -> list[sv.Detections]:
        on_cuda = self.device.type == "cuda"
        # On a CPU one tile at a time is faster, since its maps stay in the cache.
        step = len(tiles) if on_cuda else 1
        found = []
        for start in range(0, len(tiles), step):
            images = as_input(padded(tiles[start : start + step], self.card), self.network)
            with self.lock, torch.no_grad(), torch.autocast("cuda", torch.half, enabled=on_cuda):
                xyxy, scores = self.network.decode(self.network(images))
            pairs = zip(xyxy.float().cpu().numpy(), scores.float().cpu().numpy(), strict=True)
            found += [select(*pair, confidence, self.card) for pair in pairs]
        return found
