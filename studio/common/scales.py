"""A scale as the user asks for it, and as it was chosen for an image."""

from collections import Counter
from collections.abc import Collection
from statistics import median_low
from typing import Any, Final, Literal

from pydantic.dataclasses import dataclass

from backends.common.errors import NadirError

AUTO: Final = "auto"
ScaleSetting = float | Literal["auto"] | None
"""None leaves a run's own setting, which is `auto` unless a scale was saved with it."""


@dataclass(frozen=True)
class ChosenScale:
    value: float | None
    """None where the whole image is fitted into one input."""
    source: Literal["given", "card", "resolution", "probe"]
    reason: str
    """A clause that says why."""

    def __str__(self) -> str:
        what = "Whole image" if self.value is None else f"Scale {self.value:g}"
        return f"{what}: {self.reason}."


def parse_scale(text: str) -> float | Literal["auto"]:
    """Read `auto` or a number, which may end in ×."""
    if text.strip().casefold() == AUTO:
        return AUTO
    try:
        return float(text.strip().rstrip("×x"))
    except ValueError:
        raise NadirError(f"{text} is no scale; give auto or a number.") from None


def common_scale(scales: Collection[ChosenScale]) -> float | None:
    """Return the scale that all images share, or None if they differ."""
    values = {chosen.value for chosen in scales}
    return values.pop() if len(values) == 1 else None


def scales_summary(scales: Collection[ChosenScale]) -> list[dict[str, Any]]:
    """Count the images of each scale and source, smallest scale first."""
    counts = Counter((chosen.value or 0, chosen.source) for chosen in scales)
    return [
        {"scale": value or None, "source": source, "images": images}
        for (value, source), images in sorted(counts.items())
    ]


def scales_in_words(scales: Collection[ChosenScale]) -> str:
    """Describe the scales of some tiled images, as in `scale 0.5 to 2 by image, median 1`."""
    values = [chosen.value for chosen in scales if chosen.value]
    if len(set(values)) <= 1:
        return f"scale {values[0]:g}" if values else "no scale"
    return f"scale {min(values):g} to {max(values):g} by image, median {median_low(values):g}"
