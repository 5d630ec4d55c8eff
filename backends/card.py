"""A checkpoint's card: what it is, how to run it, what it learned from and how well it scores."""

import json
import math
from dataclasses import asdict, field, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import PositiveFloat, StringConstraints
from pydantic.dataclasses import dataclass

from backends.common.errors import NadirError
from backends.common.files import write_text
from backends.common.validation import NO_EXTRAS, Curve, InvalidValue, parse_stored

FORMAT_VERSION = 2
PictureHash = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]


@dataclass(frozen=True, config=NO_EXTRAS)
class Teacher:
    """A model that another learned to imitate."""

    name: str = field(compare=False)
    steps: int
    weights_hash: str
    """The content hash of its weights, which finds it under any name."""
    terms: list[str]
    """Those of the data behind it, which may bind its student too."""


@dataclass(frozen=True, config=NO_EXTRAS)
class Stage:
    """One training run. A model that was continued or fine-tuned has several."""

    data: list[dict[str, Any]]
    """For each dataset its `name`, its `terms` and the number of `images` trained on."""
    recipe: dict[str, Any]
    steps: int
    validation_clips: list[str] = field(default_factory=list)
    loss_curve: Curve = field(default_factory=list)
    """Pairs of step and mean loss."""
    teacher: Teacher | None = None


@dataclass(frozen=True, config=NO_EXTRAS)
class ObjectSize:
    """The longer sides of one class's boxes: their 10th, 50th and 90th percentile, in pixels."""

    small: PositiveFloat
    median: PositiveFloat
    large: PositiveFloat

    @property
    def spread(self) -> float:
        """The standard deviation in octaves, were the sizes log-normal."""
        return math.log2(self.large / self.small) / 2.56


@dataclass(frozen=True, config=NO_EXTRAS)
class Card:
    name: str
    classes: list[str]
    architecture: dict[str, Any] = field(default_factory=dict)
    parameters: int = 0
    tile: int = 640
    """The side of the network's input, in pixels."""
    shrinks_tiles: bool = True
    """Whether the model also takes smaller inputs, which lets tiles fit the image closely."""
    scale: float | None = 1.0
    """Images are resized by this factor before they are cut into tiles. None fits each into one."""
    object_sizes: dict[str, ObjectSize] = field(default_factory=dict)
    """By class, in the training images' own pixels. `scale` suits objects like these."""
    metres_per_pixel: PositiveFloat | None = None
    """The ground resolution of the training images, where it is known."""
    auto_scale: bool = True
    """Whether each image may get its own scale. It needs `object_sizes`."""
    threshold: float = 0.25
    """The confidence with the best F1 on the validation clips."""
    nms_iou: float | None = 0.5
    candidates: int = 4000
    """How many of a tile's best boxes go into suppression."""
    scores: list[dict[str, Any]] = field(default_factory=list)
    stages: list[Stage] = field(default_factory=list)
    trained_on: list[str] = field(default_factory=list)
    """Content hashes of every image that this model, its ancestors or their teachers trained on."""
    picture_hashes: list[PictureHash] = field(default_factory=list)
    """Their perceptual hashes, by which a resized or re-encoded copy is known."""

    @property
    def steps(self) -> int:
        return sum(stage.steps for stage in self.stages)

    def with_history_of(self, other: "Card") -> "Card":
        """Take over another card's stages and training images."""
        return replace(
            self,
            stages=other.stages,
            trained_on=other.trained_on,
            picture_hashes=other.picture_hashes,
        )

    @property
    def teachers(self) -> list[Teacher]:
        return [stage.teacher for stage in self.stages if stage.teacher]

    @property
    def terms(self) -> list[str]:
        """The terms of all the data that it learned from, itself or through a teacher."""
        own = [dataset.get("terms", "") for stage in self.stages for dataset in stage.data]
        inherited = [terms for teacher in self.teachers for terms in teacher.terms]
        return list(dict.fromkeys(filter(None, own + inherited)))

    def taught_by(self, teacher: "Card", weights_hash: str) -> "Card":
        """Name the last stage's teacher. What that has seen, the student has seen through it."""
        *earlier, last = self.stages
        named = Teacher(teacher.name, teacher.steps, weights_hash, teacher.terms)
        return replace(
            self,
            stages=[*earlier, replace(last, teacher=named)],
            trained_on=sorted({*self.trained_on, *teacher.trained_on}),
            picture_hashes=sorted({*self.picture_hashes, *teacher.picture_hashes}),
        )

    def to_dict(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **asdict(self)}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Card":
        fields = dict(stored)
        if fields.pop("format_version") > FORMAT_VERSION:
            raise NadirError(f"{fields['name']} was made by a newer Nadir; upgrade to open it.")
        return parse_stored(cls, fields)


def write_card(card: Card, path: Path) -> None:
    write_text(path, json.dumps(card.to_dict(), indent=1) + "\n")


def read_card(path: Path) -> Card:
    try:
        return Card.from_dict(json.loads(path.read_bytes()))
    except FileNotFoundError:
        raise NadirError(f"The card {path.name} is missing; keep it beside the weights.") from None
    except (InvalidValue, ValueError, KeyError, TypeError) as error:
        cause = str(error).rstrip(".")
        raise NadirError(f"{path.name} is not a Nadir model card ({cause}).") from error
