"""The DETR family's entry in the registry."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from backends.card import Card
from backends.common.family import Family
from backends.detr.config import DetrConfig

if TYPE_CHECKING:
    from backends.common.network import Network


def build(config: DetrConfig, classes: int) -> "Network":
    from backends.detr.model import Detr

    return Detr(config, classes)


def load_published(folder: Path) -> tuple["Network", Card]:
    from backends.detr.published import import_rtdetr

    return import_rtdetr(folder)


def card_settings(size: int) -> dict[str, Any]:
    # Its boxes are shares of the input, so it must be run at the size that it learned.
    return {"tile": size, "shrinks_tiles": False, "nms_iou": 0.65}


# Its layers hand on boxes as shares of the tile, which bfloat16 would round to a pixel.
FAMILY = Family(
    DetrConfig, build, card_settings, tolerates_bfloat16=False, load_published=load_published
)
