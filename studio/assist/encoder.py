"""The bundled detector, read for its feature maps and for its candidates of every class."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import product
from threading import RLock
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from backends.common.box_ops import Array, move_points, xyxy_centres
from backends.common.checkpoint import load_checkpoint
from backends.common.device import best_device, device_lock, has_fast_bfloat16
from backends.common.folding import folded
from backends.detector import GREY, STRIDE, Pixels
from backends.runtimes.eager import as_input
from studio.workspace.home import WEIGHTS

MODEL = "yolo-resnet18"
CELL = 8
"""Every map has a cell for each this many pixels. Cell i lies on pixel 8i."""
TILE = 1024
MARGIN = 64
LEAST_SCORE = 0.004


class Encoded(NamedTuple):
    maps: list[Tensor]
    """Each (rows, columns, channels): three of the backbone, two of the neck, and the colours."""
    xyxy: Array
    scores: Array
    """(N, classes)."""


@contextmanager
def inference(lock: RLock) -> Iterator[None]:
    """Run a network alone, without gradients, and in bfloat16 where that is fast."""
    device = best_device()
    is_fast = has_fast_bfloat16(device)
    with lock, torch.no_grad(), torch.autocast(device.type, torch.bfloat16, enabled=is_fast):
        yield


class Encoder:
    def __init__(self) -> None:
        network: Any = folded(load_checkpoint(WEIGHTS / f"{MODEL}.safetensors")[0])
        self.lock = device_lock(best_device())
        with self.lock:
            self.network = network.to(best_device(), memory_format=torch.channels_last)
        self._seen: list[Tensor] = []
        network.backbone.body.register_forward_hook(lambda _, __, maps: self._seen.extend(maps))
        network.neck.register_forward_hook(lambda _, __, maps: self._seen.extend(maps[1:3]))

    def encode(self, pixels: Pixels) -> Encoded:
        """Encode an image of any size, in overlapping tiles."""
        height, width = pixels.shape[:2]
        maps: list[Tensor] = []
        boxes = []
        scores = []
        for top, left in product(range(0, height, TILE), range(0, width, TILE)):
            start = np.maximum([left - MARGIN, top - MARGIN], 0)
            reach = TILE + MARGIN
            tile = self.encode_tile(pixels[start[1] : top + reach, start[0] : left + reach])
            shape = (-(-height // CELL), -(-width // CELL))
            maps = maps or [part.new_empty(*shape, part.shape[-1]) for part in tile.maps]
            for whole, part in zip(maps, tile.maps, strict=True):
                target = whole[_cells(top), _cells(left)]
                inner = part[(top - start[1]) // CELL :, (left - start[0]) // CELL :]
                target.copy_(inner[: target.shape[0], : target.shape[1]])
            xyxy = move_points(tile.xyxy, offset=start)
            is_own = (xyxy_centres(xyxy) // TILE * TILE == (left, top)).all(1)
            boxes.append(xyxy[is_own])
            scores.append(tile.scores[is_own])
        return Encoded(maps, np.concatenate(boxes), np.concatenate(scores))

    def encode_tile(self, pixels: Pixels) -> Encoded:
        padding = [(0, -side % STRIDE) for side in pixels.shape[:2]]
        batch = np.pad(pixels, [*padding, (0, 0)], constant_values=GREY)[None]
        with inference(self.lock):
            self._seen.clear()
            images = as_input(batch, self.network)
            xyxy, scores = (part[0].float() for part in self.network.decode(self.network(images)))
            maps = [_on_cells(level, images.shape[2]) for level in [*self._seen, images]]
            kept = scores.sum(1) > LEAST_SCORE
            return Encoded(maps, xyxy[kept].cpu().numpy(), scores[kept].cpu().numpy())


@cache
def encoder() -> Encoder:
    return Encoder()


def _cells(start: int) -> slice:
    return slice(start // CELL, (start + TILE) // CELL)


def _on_cells(level: Tensor, height: int) -> Tensor:
    """Resample a (1, C, H, W) map to (rows, columns, C), keeping its first cell in place."""
    stride = height // level.shape[2]
    if stride < CELL:
        step = CELL // stride
        level = F.avg_pool2d(level, step + 1, step, step // 2, count_include_pad=False)
    elif stride > CELL:
        size = [2 * side + 1 for side in level.shape[2:]]
        padded = F.pad(level, (0, 1, 0, 1), "replicate")
        level = F.interpolate(padded, size, mode="bilinear", align_corners=True)[..., :-1, :-1]
    return level[0].permute(1, 2, 0).to("cpu", torch.bfloat16)
