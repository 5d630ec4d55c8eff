"""The scale at which a model sees an image's objects as large as those it learned."""

import math

from backends.card import Card
from backends.common.errors import NadirError
from studio.common.scales import ChosenScale
from studio.inference.grid import MAX_SCALE, MIN_SCALE
from studio.media.resolution import Resolution
from studio.workspace.models import Model

STEP = math.sqrt(2)
MAX_ENLARGEMENT = STEP**3
"""Relative to the card's scale. More costs much, and shows nothing that the pixels lack."""


def settled_scale(model: Model) -> ChosenScale | None:
    """Return the scale that a model uses on every image, or None if it chooses for each."""
    if model.card.scale is None:
        return ChosenScale(None, "given" if model.whole_image else "card", "it fills one input")
    if model.own_card:
        return ChosenScale(model.card.scale, "given", "set by hand")
    if not model.card.object_sizes:
        return ChosenScale(model.card.scale, "card", "the model does not say what sizes it learned")
    if not model.chooses_scale:
        return ChosenScale(model.card.scale, "card", "the model's card keeps it for every image")
    return None


def scale_for_resolution(card: Card, resolution: Resolution) -> ChosenScale:
    """Make a pixel cover as much ground as in the model's training."""
    assert card.metres_per_pixel
    reason = (
        f"a pixel is {_as_length(resolution.metres_per_pixel)} by {resolution.source}, "
        f"and the model learned at {_as_length(card.metres_per_pixel)}"
    )
    factor = resolution.metres_per_pixel / card.metres_per_pixel
    if factor > MAX_ENLARGEMENT * STEP:
        reason += ", so its objects may be too small to find at any scale"
    return ChosenScale(stepped(card, factor), "resolution", reason)


def scale_for_object(model: Model, class_name: str, length: float) -> float:
    """Return the scale that brings an object, so many pixels long, to its class's usual size."""
    card = model.own_card or model.card
    if not (card.scale and class_name in card.object_sizes):
        raise NadirError(
            f"{model.name} does not say how large its {class_name} objects were; type a scale."
        )
    if not 1 <= length < math.inf:
        raise NadirError("That line is too short; drag from one end of the object to the other.")
    return _within_limits(card.scale * card.object_sizes[class_name].median / length)


def stepped(card: Card, factor: float) -> float:
    """Multiply the card's scale by the nearest step, so that like images get the same scale."""
    assert card.scale
    steps = round(math.log(min(factor, MAX_ENLARGEMENT), STEP))
    return _within_limits(card.scale * STEP**steps) if steps else card.scale


def _within_limits(scale: float) -> float:
    return min(max(float(f"{scale:.2g}"), MIN_SCALE), MAX_SCALE)


def _as_length(metres: float) -> str:
    return f"{metres:.3g} m" if metres >= 1 else f"{100 * metres:.2g} cm"
