"""The YOLO family's entry in the registry."""

from typing import TYPE_CHECKING, Any

from backends.common.family import Family
from backends.yolo.config import YoloConfig

if TYPE_CHECKING:
    from backends.common.network import Network


def build(config: YoloConfig, classes: int) -> "Network":
    from backends.yolo.model import Yolo

    return Yolo(config, classes)


def card_settings(size: int) -> dict[str, Any]:
    return {"tile": max(size, 640), "nms_iou": 0.4}


FAMILY = Family(YoloConfig, build, card_settings, tolerates_bfloat16=True, has_oriented_head=True)
