"""The sizes of RT-DETR and the switches of CBW-DETR."""

from typing import Literal, NamedTuple

from pydantic import PositiveFloat
from pydantic.dataclasses import dataclass

from backends.common.validation import NO_EXTRAS
from backends.losses.config import BoxLossConfig

LEVELS = 3
POINTS = 4
"""How many places each attention head samples on each level."""


class Size(NamedTuple):
    widths: tuple[int, ...]
    hidden: int
    feedforward: int
    heads: int
    layers: int
    queries: int
    denoising_queries: int


SIZES = {
    "r18": Size((64, 128, 256, 512), 256, 1024, 8, 3, 300, 100),
    "n": Size((24, 48, 96, 192), 64, 256, 4, 2, 100, 30),
}


@dataclass(frozen=True, config=NO_EXTRAS)
class DetrConfig:
    """With every switch off and GIoU this is RT-DETR; with all on and ASIoU, CBW-DETR."""

    family: Literal["detr"] = "detr"
    size: Literal["r18", "n"] = "r18"
    context_gfe: bool = False
    frequency: Literal["none", "fft", "haar"] = "haar"
    frequency_relu: bool = False
    """The paper's last ReLU on the coefficients, which forbids half of all detail."""
    safpn: bool = False
    compensation: Literal["equation", "prose"] = "equation"
    offset_gain: PositiveFloat = 1.0
    """Scales SAFPN's offsets, and so their rate of learning. A card without it trained at 1."""
    box_loss: BoxLossConfig = BoxLossConfig("giou")
    class_loss: Literal["focal", "varifocal"] = "varifocal"
    dropout: float = 0.0
    normalise: bool = True
    """ImageNet's mean and deviation, as in the paper. The published RT-DETR weights take none."""


@dataclass(frozen=True, kw_only=True)
class DetrTraining:
    """The values of a recipe that only this family reads."""

    dense_gain: float = 2.0
    """The weight of the training-only dense head. At 0 there is none."""
    detr_rate_share: float = 0.5
