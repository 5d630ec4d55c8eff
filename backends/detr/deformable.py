"""Multi-scale deformable attention: each query reads a few points around its own box."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from backends.detr.config import LEVELS, POINTS


class Memory(NamedTuple):
    """The pixels of all levels as (B, N, C) tokens, and each level's height and width."""

    tokens: Tensor
    shapes: list[tuple[int, int]]


class DeformableAttention(nn.Module):
    def __init__(self, channels: int, heads: int):
        super().__init__()
        self.heads = heads
        self.offsets = nn.Linear(channels, heads * LEVELS * POINTS * 2)
        self.weights = nn.Linear(channels, heads * LEVELS * POINTS)
        self.value = nn.Linear(channels, channels)
        self.out = nn.Linear(channels, channels)
        for value in (self.offsets.weight, self.weights.weight, self.weights.bias):
            nn.init.zeros_(value)
        self.offsets.bias = nn.Parameter(_spokes(heads).flatten())

    def forward(self, queries: Tensor, cxcywh: Tensor, memory: Memory) -> Tensor:
        """Queries are (B, Q, C), and their boxes (B, Q, 4) as shares of the input."""
        batch, count, channels = queries.shape
        offsets = self.offsets(queries).float().view(batch, count, self.heads, LEVELS * POINTS, 2)
        centre, size = cxcywh[:, :, None, None].chunk(2, dim=-1)
        grid = (2 * (centre + offsets / POINTS * size / 2) - 1).transpose(1, 2).flatten(0, 1)
        weights = self.weights(queries).view(batch, count, self.heads, -1).softmax(-1)

        values = self.value(memory.tokens).float().transpose(1, 2)
        levels = values.split([height * width for height, width in memory.shapes], dim=2)
        sampled = [
            F.grid_sample(
                level.reshape(batch * self.heads, -1, *shape), points, align_corners=False
            )
            for level, shape, points in zip(
                levels, memory.shapes, grid.chunk(LEVELS, 2), strict=True
            )
        ]
        mixed = (torch.cat(sampled, dim=3) * weights.transpose(1, 2).flatten(0, 1)[:, None]).sum(3)
        return self.out(mixed.view(batch, channels, count).transpose(1, 2))


def _spokes(heads: int) -> Tensor:
    """At first each head looks along one direction, with points out to the box's edge."""
    angle = torch.arange(heads) * (2 * math.pi / heads)
    direction = torch.stack([angle.cos(), angle.sin()], dim=1)
    direction = direction / direction.abs().amax(1, keepdim=True)
    return (direction[:, None, None] * torch.arange(1, POINTS + 1)[:, None]).repeat(1, LEVELS, 1, 1)
