"""Stepping from image to image, past those that are damaged or gone."""

from collections.abc import Callable
from pathlib import Path

from backends.common.errors import NadirError
from studio.common.words import counted
from studio.datasets.dataset import Dataset

MOST_PASSED = 200


def first_readable(
    dataset: Dataset, name: str, step: int, read: Callable[[Path], object]
) -> tuple[str, str]:
    """Give the first image that can be read, from `name` on, and a sentence on any before it.

    With a step of 0 there is nowhere to go, and the caller meets the image's own error.
    """
    if not step:
        return name, ""
    step = 1 if step > 0 else -1
    names = list(dataset.by_name)
    reasons = []
    if name in dataset.by_name:
        start = names.index(name)
    else:
        start = sum(other < name for other in names) - (step < 0)
        reasons.append(f"{name} is no longer in {dataset.name}.")
    for distance in range(min(len(names), MOST_PASSED)):
        candidate = names[(start + step * distance) % len(names)]
        try:
            read(dataset.sample(candidate).path)
        except NadirError as error:
            reasons.append(str(error))
        else:
            passed = (
                f"Passed over {counted(len(reasons), 'image')}. {reasons[0]}" if reasons else ""
            )
            return candidate, passed
    raise NadirError(reasons[0])
