"""What the studio needs from a detector, wherever it comes from."""

from collections.abc import Sequence
from threading import RLock
from typing import TYPE_CHECKING, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from backends.card import Card

if TYPE_CHECKING:
    import supervision as sv

    from backends.common.network import Readable

Pixels = NDArray[np.uint8]
"""An RGB image, (height, width, 3)."""
GREY = 114
"""The level of padding, and of pixels without data."""
STRIDE = 32
"""Inputs are padded to a multiple of the coarsest feature map's stride."""
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)


@runtime_checkable
class Detector(Protocol):
    card: Card

    def detect(self, tiles: Sequence[Pixels], confidence: float) -> list["sv.Detections"]:
        """Boxes in each tile's own pixels, with `confidence` and `class_id`.

        The tiles of one call have one size, with sides of at most `card.tile`.
        """
        ...


class Framing(NamedTuple):
    """How a whole image enters a network. Each size is a width and a height."""

    content: tuple[int, int]
    """The size to which the image is resized."""
    frame: tuple[int, int]
    """The size of the input, in the middle of which it lies."""
    via: tuple[int, int] | None = None
    """A size to which the image is resized first."""


@runtime_checkable
class Validating(Detector, Protocol):
    """A detector from a tool that has its own way to validate on whole images."""

    def framing(self, width: int, height: int) -> Framing:
        """Say how that tool fits an image of this size into the network."""
        ...

    def detect_frame(self, frame: Pixels, confidence: float) -> "sv.Detections":
        """Detect in one framed image, with that tool's suppression and limits."""
        ...


@runtime_checkable
class Explainable(Detector, Protocol):
    """A detector whose gradients Grad-CAM++ can follow."""

    network: "Readable"
    lock: RLock
    """Held while the network runs, because Grad-CAM++'s hooks would see any other caller."""
