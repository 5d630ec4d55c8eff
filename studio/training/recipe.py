"""How a model is trained. The defaults are the quick recipe, made for little data and a CPU."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from backends.common.errors import NadirError
from backends.yolo.config import YoloLoss


@dataclass(frozen=True)
class Recipe:
    steps: int = 3000
    epochs: float = 0
    """If given, this and `warmup_epochs` set the steps, from the number of training inputs."""
    batch: int = 8
    size: int = 256
    """The side of a training input, in pixels."""

    yolo_loss: YoloLoss = "aligned"
    dense_gain: float = 2.0
    """The weight of a DETR's training-only dense head. At 0 it has none."""
    optimiser: Literal["muon", "adamw", "sgd"] = "muon"
    rate: float = 0.003
    detr_rate_share: float = 0.5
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
    average_horizon: int = 1000
    """The saved weights are a moving average over at most this many steps."""
    deterministic: bool = False

    inputs: Literal["crops", "letterbox"] = "crops"
    """Crops at native resolution, or whole images shrunk to `size`."""
    source_tile: int = 0
    source_overlap: int = 200
    """For letterboxing, images are first cut into tiles of `source_tile` pixels, if that is set."""
    min_zoom: float = 0.66
    max_zoom: float = 1.41
    translate: float = 0.0
    degrees: float = 0.0
    mosaic: float = 0.0
    mosaic_share: float = 1.0
    """Mosaics stop after this share of the run."""
    mixup: float = 0.0
    flip: float = 0.5
    hue: float = 0.0
    saturation: float = 0.4
    brightness: float = 0.35

    def __post_init__(self) -> None:
        if min(self.steps, self.batch, self.rate, self.average_horizon, self.min_zoom) <= 0:
            raise NadirError("The steps, batch, rate, zoom and average horizon must be above zero.")
        if self.size < 64 or self.size % 32:
            raise NadirError(f"The size must be a multiple of 32 from 64 up, not {self.size}.")

    def counted(self, inputs: int) -> "Recipe":
        """With epochs turned into steps."""
        if not self.epochs:
            return self
        per_epoch = math.ceil(inputs / self.batch)
        steps, warmup = (math.ceil(n * per_epoch) for n in (self.epochs, self.warmup_epochs))
        return replace(self, steps=steps, warmup_steps=warmup, epochs=0)

    def warmth(self, step: int) -> float:
        """How far the warm-up has come. It never takes more than a quarter of a short run."""
        return min(1.0, (step + 1) / max(min(self.warmup_steps, self.steps / 4), 1))

    def decay_share(self, step: int) -> float:
        """The learning rate at a step as a share of its peak, before the warm-up."""
        gone = max(0.0, step / self.steps - self.flat_share) / max(1 - self.flat_share, 1e-9)
        gone = (1 - math.cos(math.pi * gone)) / 2 if self.decay == "cosine" else gone
        return 1 - gone * (1 - self.final_rate_share)
