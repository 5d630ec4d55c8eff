"""Choosing queries among the neck's pixels, and refining their boxes layer by layer."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from backends.common.layers import Attention
from backends.detr.blocks import mlp
from backends.detr.config import Size
from backends.detr.deformable import DeformableAttention, Memory

ANCHOR_SIDE = 0.05
BORDER = 0.01
FAR = 1e4
"""A logit whose sigmoid is exactly 1."""


class Guess(NamedTuple):
    """Class logits (B, Q, classes), and boxes (B, Q, 4) as shares of the input."""

    logits: Tensor
    cxcywh: Tensor


class Queries(NamedTuple):
    content: Tensor
    cxcywh: Tensor


def logit(share: Tensor) -> Tensor:
    return (share.clamp(min=1e-5) / (1 - share).clamp(min=1e-5)).log()


class Heads(nn.Module):
    def __init__(self, channels: int, classes: int):
        super().__init__()
        self.classify = nn.Linear(channels, classes)
        self.locate = mlp(channels, channels, channels, 4)
        # At first every query says "1% sure" and leaves its box where it is.
        nn.init.constant_(self.classify.bias, -4.6)
        for value in self.locate[-1].parameters():
            nn.init.zeros_(value)


class Selection(nn.Module):
    """The most object-like pixels become the queries."""

    def __init__(self, size: Size, classes: int):
        super().__init__()
        self.count = size.queries
        self.embed = nn.Sequential(nn.Linear(size.hidden, size.hidden), nn.LayerNorm(size.hidden))
        self.heads = Heads(size.hidden, classes)

    def forward(self, memory: Memory) -> tuple[Queries, Guess]:
        anchors = _anchors(memory.shapes, memory.tokens.device)
        inside = ((anchors > BORDER) & (anchors < 1 - BORDER)).all(1, keepdim=True)
        tokens = self.embed(memory.tokens * inside)
        logits = self.heads.classify(tokens)
        best = logits.amax(2).topk(min(self.count, len(anchors))).indices
        content, logits = (
            x.gather(1, best[..., None].expand(-1, -1, x.shape[2])) for x in (tokens, logits)
        )
        # Locating only the chosen tokens gives the same boxes for far less work.
        start = torch.where(inside, logit(anchors), FAR)[best]
        boxes = (self.heads.locate(content).float() + start).sigmoid()
        # Grad-CAM++ follows the query back to its pixel; training does not.
        content = content.detach() if self.training else content
        return Queries(content, boxes.detach()), Guess(logits, boxes)


def _anchors(shapes: list[tuple[int, int]], device: torch.device) -> Tensor:
    anchors = []
    for level, (height, width) in enumerate(shapes):
        ys, xs = ((torch.arange(n, device=device) + 0.5) / n for n in (height, width))
        y, x = torch.meshgrid(ys, xs, indexing="ij")
        side = torch.full_like(x, ANCHOR_SIDE * 2**level)
        anchors.append(torch.stack([x, y, side, side], dim=-1).flatten(0, 1))
    return torch.cat(anchors)


class Layer(nn.Module):
    def __init__(self, size: Size):
        super().__init__()
        self.attention = Attention(size.hidden, size.heads)
        self.sampling = DeformableAttention(size.hidden, size.heads)
        self.mlp = mlp(size.hidden, size.feedforward, size.hidden)
        self.norms = nn.ModuleList(nn.LayerNorm(size.hidden) for _ in range(3))

    def forward(
        self,
        queries: Queries,
        positions: Tensor,
        memory: Memory,
        allowed: Tensor | None,
        drop: float,
    ) -> Tensor:
        def add(step: int, x: Tensor, change: Tensor) -> Tensor:
            return self.norms[step](x + (F.dropout(change, drop) if drop else change))

        # A heatmap that followed this attention would light up the other queries' objects.
        peers = queries.content if self.training else queries.content.detach()
        x = add(0, queries.content, self.attention(peers, positions, allowed))
        x = add(1, x, self.sampling(x + positions, queries.cxcywh, memory))
        return add(2, x, self.mlp(x))


class Decoder(nn.Module):
    def __init__(self, size: Size, classes: int):
        super().__init__()
        self.position = mlp(4, 2 * size.hidden, size.hidden)
        self.layers = nn.ModuleList(Layer(size) for _ in range(size.layers))
        self.heads = nn.ModuleList(Heads(size.hidden, classes) for _ in range(size.layers))

    def forward(
        self, queries: Queries, memory: Memory, allowed: Tensor | None = None, drop: float = 0.0
    ) -> list[Guess]:
        """A guess from each layer. `drop` is the dropout rate, whatever the module's mode."""
        guesses = []
        for layer, heads in zip(self.layers, self.heads, strict=True):
            content = layer(queries, self.position(queries.cxcywh), memory, allowed, drop)
            boxes = (heads.locate(content).float() + logit(queries.cxcywh)).sigmoid()  # type: ignore[operator]
            guesses.append(Guess(heads.classify(content), boxes))  # type: ignore[operator]
            queries = Queries(content, boxes.detach())
        return guesses
