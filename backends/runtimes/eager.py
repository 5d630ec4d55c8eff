"""A network in plain PyTorch, on CUDA or MPS where there is one. Only this can be explained."""

from collections.abc import Sequence

import supervision as sv
import torch
from torch import Tensor

from backends.card import Card
from backends.common.device import best_device, device_lock
from backends.common.network import Readable
from backends.common.tiles import padded, select
from backends.detector import Pixels


def as_input(batch: Pixels, network: torch.nn.Module) -> Tensor:
    """Convert pixels to (B, 3, H, W) in [0, 1], on the network's device."""
    device = next(network.parameters()).device
    return torch.from_numpy(batch).to(device).permute(0, 3, 1, 2) / 255


class EagerDetector:
    def __init__(self, network: Readable, card: Card):
        self.card = card
        self.device = best_device()
        self.lock = device_lock(self.device)
        """Held for all work on the device, copies to and from it included."""
        with self.lock:
            self.network = network.eval().to(self.device).requires_grad_(False)

    def detect(self, tiles: Sequence[Pixels], confidence: float) -> list[sv.Detections]:
        # On a CPU one tile at a time is faster, since its maps stay in the cache.
        step = max(len(tiles), 1) if self.device.type == "cuda" else 1
        found = []
        for start in range(0, len(tiles), step):
            boxes, scores = self._candidates(padded(tiles[start : start + step], self.card))
            pairs = zip(boxes.numpy(), scores.numpy(), strict=True)
            found += [select(*pair, confidence, self.card) for pair in pairs]
        return found

    def _candidates(self, batch: Pixels) -> tuple[Tensor, Tensor]:
        """Run the network, and bring its boxes and scores to the CPU."""
        on_cuda = self.device.type == "cuda"
        with self.lock, torch.no_grad(), torch.autocast("cuda", torch.half, enabled=on_cuda):
            boxes, scores = self.network.decode(self.network(as_input(batch, self.network)))
            return boxes.float().cpu(), scores.float().cpu()
