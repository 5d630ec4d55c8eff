"""One model's boxes on a set of images, whoever made them."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from backends.card import Card
from studio.common.scales import ChosenScale

if TYPE_CHECKING:
    import supervision as sv


@dataclass(frozen=True)
class Predictions:
    name: str
    classes: list[str]
    by_image: dict[str, "sv.Detections"]
    """By the sample's name. An image that is absent has no detections."""
    card: Card | None = None
    """The model that made them, with the tile and scale used, where that is known."""
    notes: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    """Why an image could not be detected, by its name."""
    scales: dict[str, ChosenScale] = field(default_factory=dict)
    """The scale at which each image was detected, by its name, where that is known."""
    thorough: bool = False
