"""Where an image's tiles lie."""

import math
from dataclasses import dataclass
from itertools import pairwise, product
from typing import NamedTuple

from backends.card import Card
from backends.common.errors import NadirError
from backends.detector import STRIDE
from studio.common.scales import AUTO, ScaleSetting
from studio.media.window import Window

OVERLAP = 48
"""The least that neighbouring tiles share, in the network's pixels."""
MIN_SCALE = 0.05
MAX_SCALE = 8.0
MAX_TILES = 200_000
"""Of one image, after scaling."""


class Span(NamedTuple):
    """A tile's extent along one axis, and the part of it that is nearer to no other tile."""

    start: int
    end: int
    share_start: float
    share_end: float


@dataclass(frozen=True)
class Tile:
    window: Window
    share: tuple[float, float, float, float]
    """As xyxy, infinite at the image's border. The shares of all tiles partition the plane."""


def check_scale(scale: ScaleSetting) -> None:
    if scale is None or scale == AUTO:
        return
    if isinstance(scale, str):
        raise NadirError(f"{scale} is no scale; give auto or a number.")
    if not MIN_SCALE <= scale <= MAX_SCALE:
        raise NadirError(f"The scale must be between {MIN_SCALE:g} and {MAX_SCALE:g}.")


def check_tile_count(size: tuple[int, int], card: Card, name: str = "The image") -> None:
    scale = scale_for(size, card)
    if math.prod(_count(length, card, scale) for length in size) > MAX_TILES:
        raise NadirError(
            f"{name} at scale {scale:g} is over the limit of {MAX_TILES:,} tiles; "
            "choose a smaller scale or cut it into parts."
        )


def scale_for(size: tuple[int, int], card: Card) -> float:
    check_scale(card.scale)
    return card.scale or card.tile / max(size)


def tile_grid(size: tuple[int, int], card: Card) -> list[Tile]:
    """Lay out equal tiles that cover the image, by rows."""
    check_tile_count(size, card)
    scale = scale_for(size, card)
    columns, rows = (_spans(length, card, scale) for length in size)
    return [
        Tile(
            Window.scaled(x.start, y.start, x.end, y.end, scale),
            (x.share_start, y.share_start, x.share_end, y.share_end),
        )
        for y, x in product(rows, columns)
    ]


def _overlap(card: Card) -> int:
    return min(OVERLAP, card.tile // 4)


def _count(length: int, card: Card, scale: float) -> int:
    overlap = _overlap(card)
    return max(1, math.ceil((round(length * scale, 6) - overlap) / (card.tile - overlap)))


def _spans(length: int, card: Card, scale: float) -> list[Span]:
    count = _count(length, card, scale)
    covered = round(length * scale, 6) + (count - 1) * _overlap(card)
    # Tiles that are no larger than they must be halve the work on a typical drone frame.
    enough = math.ceil(covered / count / STRIDE) * STRIDE
    side = int((min(enough, card.tile) if card.shrinks_tiles else card.tile) / scale)
    side = length if count == 1 else side
    starts = [round(i * (length - side) / max(count - 1, 1)) for i in range(count)]
    seams = [-math.inf, *((a + side + b) / 2 for a, b in pairwise(starts)), math.inf]
    return [Span(s, s + side, *share) for s, share in zip(starts, pairwise(seams), strict=True)]
