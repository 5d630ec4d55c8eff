"""What a label's fields mean, whichever format spells them."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from studio.datasets.labels import (
    NO_CORNERS,
    UNKNOWN,
    FieldError,
    Label,
    Role,
    box_around,
    checked_box,
)
from studio.formats.text import are_numbers, number, numbers

FALSE_WORDS = {"", "false", "no", "none", "unspecified"}
LEVEL_WORDS = {
    "false": 0,
    "no": 0,
    "none": 0,
    "true": 1,
    "yes": 1,
    "partial": 1,
    "heavy": 2,
    "full": 2,
}
MAX_GRADE = 5
"""Above this, an occlusion or a truncation is a percentage."""
UNPRINTABLE = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def flag(value: Any) -> bool:
    """Read a yes or a no. `"0"` and `"false"` are no."""
    word = str(value).strip().lower()
    if word in FALSE_WORDS:
        return False
    return word in ("true", "yes") or bool(number(value))


def level(value: Any) -> int:
    """Grade an occlusion or a truncation from 0 to 2. It may be a word, a share or a percentage."""
    if value is None or value == "":
        return UNKNOWN
    if value in (0, 1, 2):
        return int(value)
    if not are_numbers([value]):
        return LEVEL_WORDS.get(str(value).strip().lower(), UNKNOWN)
    amount = number(value)
    if not 0 <= amount <= 100:
        return UNKNOWN
    if amount.is_integer() and amount <= MAX_GRADE:
        return min(int(amount), 2)
    share = amount if amount < 1 else amount / 100
    return 1 if share <= 0.5 else 2


def confidence(value: Any) -> float:
    if not 0 <= (score := number(value)) <= 1:
        raise FieldError(f"the confidence {score:g} does not lie between 0 and 1")
    return score


def text_of(value: Any, what: str) -> str:
    """Read a name that can be shown and stored."""
    if not isinstance(value, str | int | float) or not str(value).strip():
        raise FieldError(f"{what} has no name")
    return UNPRINTABLE.sub(" ", str(value))


def identifier(value: Any) -> str:
    """Spell an id so that 1, 1.0 and "1" are the same."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if not isinstance(value, str | int | float):
        raise FieldError("an id is neither a number nor a name")
    return UNPRINTABLE.sub(" ", str(value))


def outlined(points: Iterable[Any]) -> Label:
    """Return the label around x, y, x, y, … Four points are kept as its corners."""
    values = numbers(points)
    if len(values) < 4 or len(values) % 2:
        raise FieldError("a shape needs at least two points, each with an x and a y")
    corners = values if len(values) == 8 else NO_CORNERS
    return Label(checked_box(box_around(values)), corners=corners)


def turned(xyxy: Sequence[float], radians: float, pivot: Sequence[float] | None = None) -> Label:
    """Return the label of a box that is turned clockwise on screen, by default about its centre."""
    left, top, right, bottom = checked_box(xyxy)
    x0, y0 = pivot or ((left + right) / 2, (top + bottom) / 2)
    cos = math.cos(radians)
    sin = math.sin(radians)
    points = []
    for x, y in ((left, top), (right, top), (right, bottom), (left, bottom)):
        points += [x0 + (x - x0) * cos - (y - y0) * sin, y0 + (x - x0) * sin + (y - y0) * cos]
    return outlined(round(value, 4) for value in points)


def rotated(xyxy: Sequence[float], degrees: Any, pivot: Sequence[float] | None = None) -> Label:
    """Return the label of a box with an optional rotation. Without one it has no corners."""
    angle = number(degrees or 0) % 360
    return turned(xyxy, math.radians(angle), pivot) if angle else Label(checked_box(xyxy))


def centred(x: float, y: float, width: float, height: float) -> list[float]:
    return checked_box([x - width / 2, y - height / 2, x + width / 2, y + height / 2])


def described(shape: Label, class_id: int, attributes: Mapping[str, Any]) -> Label:
    """Give a shape its class, and whatever a tool's free attributes say about it."""
    return shape._replace(
        class_id=class_id,
        role=Role.DIFFICULT if flag(attributes.get("difficult")) else Role.OBJECT,
        occlusion=_first_level(attributes, "occlusion", "occluded"),
        truncation=_first_level(attributes, "truncation", "truncated"),
        track_id=_track_id(attributes.get("track_id")),
    )


def _track_id(value: Any) -> int:
    digits = str(value)
    return int(digits) if digits.isdecimal() and len(digits) < 16 else UNKNOWN


def _first_level(attributes: Mapping[str, Any], *keys: str) -> int:
    levels = (level(attributes.get(key)) for key in keys)
    return next((each for each in levels if each != UNKNOWN), UNKNOWN)


def has_corners(label: Label) -> bool:
    return not math.isnan(label.corners[0])


def corners_of(label: Label) -> Sequence[float]:
    """Return a label's own corners, or else those of its upright box."""
    left, top, right, bottom = label.xyxy
    upright = (left, top, right, top, right, bottom, left, bottom)
    return label.corners if has_corners(label) else upright
