"""The sizes of YOLOv5-P2 and the switches of BPIM."""

from typing import Literal, NamedTuple

from pydantic.dataclasses import dataclass

from backends.common.errors import NadirError
from backends.common.validation import NO_EXTRAS
from backends.losses.config import BoxLossConfig

STRIDES = (4, 8, 16, 32)
YoloLoss = Literal["aligned", "anchors", "yolov5"]
"""Task-aligned assignment, or YOLOv5's, with gains for small crops or with its own."""


class Size(NamedTuple):
    """Widths and repeats. The tuples run from level 2 to level 5."""

    stem: int
    widths: tuple[int, ...]
    backbone_repeats: tuple[int, ...]
    neck_repeats: int


SIZES = {
    "n": Size(16, (32, 64, 128, 256), (1, 2, 2, 1), 1),
    "l": Size(64, (128, 256, 512, 1024), (3, 6, 9, 3), 3),
}


@dataclass(frozen=True, config=NO_EXTRAS)
class YoloConfig:
    """With every switch off this is the baseline; with all on, BPIM. `pig` brings TFF with it."""

    family: Literal["yolo"] = "yolo"
    size: Literal["n", "l"] = "n"
    big: bool = False
    awf: bool = False
    pig: bool = False
    csf: bool = False
    backbone: str | None = None
    """A timm model's name, whose ImageNet weights a new run starts from."""
    box_loss: BoxLossConfig = BoxLossConfig("ciou")
    oriented: bool = False
    """Whether the head also turns its boxes. ProbIoU and an angle term then stand in for CIoU."""

    def __post_init__(self) -> None:
        if self.oriented and self.box_loss.name != "ciou":
            raise NadirError(
                f"The box loss {self.box_loss.name} is for upright boxes; "
                "leave it out, or set oriented=false."
            )


@dataclass(frozen=True, kw_only=True)
class YoloTraining:
    """The values of a recipe that only this family reads."""

    yolo_loss: YoloLoss = "aligned"
