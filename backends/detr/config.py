"""The sizes of RT-DETR and the switches of CBW-DETR."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from backends.losses.config import BoxLossConfig

LEVELS, POINTS = 3, 4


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


@dataclass(frozen=True)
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
    box_loss: BoxLossConfig = BoxLossConfig("giou")
    class_loss: Literal["focal", "varifocal"] = "varifocal"
    dropout: float = 0.0
    normalise: bool = True
    """ImageNet's mean and deviation, as in the paper. The published RT-DETR weights take none."""
