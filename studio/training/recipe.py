"""How a model is trained. The defaults are the quick recipe, made for little data and a CPU."""

import math
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from pydantic.dataclasses import dataclass

from backends.common.errors import NadirError
from backends.common.validation import NO_EXTRAS
from backends.registry import FamilyTraining

Share = Annotated[float, Field(ge=0, le=1)]


@dataclass(frozen=True, config=NO_EXTRAS)
class Recipe(FamilyTraining):
    steps: PositiveInt = 3000
    epochs: float = 0
    """If given, this and `warmup_epochs` set the steps, from the number of training inputs."""
    batch: PositiveInt = 8
    size: int = 256
    """The side of a training input, in pixels."""

    optimiser: Literal["muon", "adamw", "sgd"] = "muon"
    rate: PositiveFloat = 0.003
    pretrained_rate_share: float = 0.3
    momentum: float = 0.9
    weight_decay: float = 0.05
    gradient_clip: float = 10.0
    warmup_steps: int = 100
    warmup_epochs: float = 0
    flat_share: float = 0.4
    """The rate stays at its peak for this share of the run, then decays."""
    decay: Literal["linear", "cosine"] = "linear"
    final_rate_share: float = 0.01
    average_horizon: PositiveInt = 1000
    """The saved weights are a moving average over at most this many steps."""
    deterministic: bool = False
    teacher_gain: PositiveFloat = 8.0
    """The weight of imitating the teacher, if the run has one."""

    inputs: Literal["crops", "letterbox"] = "crops"
    """Crops at `scale`, or whole images shrunk to `size`."""
    source_tile: int = 0
    source_overlap: int = 200
    """For letterboxing, images are first cut into tiles of `source_tile` pixels, if that is set."""
    scale: PositiveFloat | None = None
    """Crops are cut from images resized by this, and then zoomed. None takes it from the labels."""
    min_zoom: PositiveFloat = 0.66
    max_zoom: float = 1.41
    translate: float = 0.0
    degrees: float = 0.0
    mosaic: float = 0.0
    mosaic_share: float = 1.0
    """Mosaics stop after this share of the run."""
    mixup: float = 0.0
    flip: float = 0.5
    """The share of the inputs that are mirrored."""
    quarter_turns: Share = 0.0
    """The share of the crops that face any of the four ways. With `flip` that makes all eight."""
    free_turns: Share = 0.0
    """The share of the crops that are turned by any angle. A run of oriented models raises it."""
    background: Share = 0.1
    """The share of the crops that are cut anywhere, and not around an object."""
    balance: Share = 0.5
    """How crops favour rare classes. At 0 each object is as likely as any, and at 1 each class."""
    min_visible: Annotated[float, Field(gt=0, lt=1)] = 0.4
    """An object that a crop shows less of than this share counts as background."""
    paste: NonNegativeInt = 0
    """How many objects, rejected proposals or pieces of background are pasted into each crop."""
    hue: float = 0.0
    saturation: float = 0.4
    brightness: float = 0.35

    def __post_init__(self) -> None:
        if self.size < 64 or self.size % 32:
            raise NadirError(f"The size must be a multiple of 32 from 64 up, not {self.size}.")

    def in_steps(self, inputs: int) -> "Recipe":
        """Turn epochs over so many training inputs into steps."""
        if not self.epochs:
            return self
        per_epoch = math.ceil(inputs / self.batch)
        steps = max(math.ceil(self.epochs * per_epoch), 1)
        warmup_steps = math.ceil(self.warmup_epochs * per_epoch)
        return replace(self, steps=steps, warmup_steps=warmup_steps, epochs=0)

    def warmup_share(self, step: int) -> float:
        """Return how far the warm-up has come. It takes at most a quarter of a short run."""
        warmup_steps = max(min(self.warmup_steps, self.steps / 4), 1)
        return min(1.0, (step + 1) / warmup_steps)

    def decay_share(self, step: int) -> float:
        """Return the learning rate at a step as a share of its peak, leaving out the warm-up."""
        decayed = max(0.0, step / self.steps - self.flat_share) / max(1 - self.flat_share, 1e-9)
        if self.decay == "cosine":
            decayed = (1 - math.cos(math.pi * decayed)) / 2
        return 1 - decayed * (1 - self.final_rate_share)
