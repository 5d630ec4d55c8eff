"""Which box loss a model trains with, and the values that the papers leave open."""

from pydantic.dataclasses import dataclass

from backends.common.errors import NadirError
from backends.common.validation import NO_EXTRAS

BOX_LOSSES = (
    "giou",
    "diou",
    "ciou",
    "eiou",
    "focal-eiou",
    "inner-focal-eiou",
    "shape-iou",
    "inner-diou",
    "inner-ciou",
    "inner-eiou",
    "asiou",
)


@dataclass(frozen=True, config=NO_EXTRAS)
class BoxLossConfig:
    name: str
    inner_ratio: float = 1.2
    shape_exponent: float = 1.0

    ratio_cap: float = 4.0
    """ASIoU's focusing ratio R passes 10⁴ without one."""
    growth: float = 0.5
    """λ: how much ASIoU's exponent grows over the run."""
    dropout_passes: int = 5
    favour_distant: bool = False
    """Use 2 − RW for ASIoU's RW, so that distant boxes weigh more and not less."""

    def __post_init__(self) -> None:
        if self.name not in BOX_LOSSES:
            raise NadirError(f"No box loss is called {self.name}; choose {', '.join(BOX_LOSSES)}.")
