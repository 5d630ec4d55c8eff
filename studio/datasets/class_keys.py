"""The keys by which edits name classes. A key stays when the dataset's files rename its class."""

from itertools import count

from pydantic.dataclasses import dataclass

from studio.datasets.dataset import Dataset

NUMBERED_FORMATS = ("yolo", "coco")
"""Their labels hold numbers, and one list says what each is called."""


@dataclass(frozen=True)
class KnownClass:
    key: str
    name: str
    number: int | None = None


def keyed_classes(
    dataset: Dataset, before: list[KnownClass], elsewhere: list[KnownClass]
) -> list[KnownClass]:
    """Give each of the dataset's classes its key.

    `before` is from the last reading of the same label files, and `elsewhere` from others.
    """
    numbers: list[int | None] = [None] * len(dataset.classes)
    if dataset.class_numbers and dataset.format.startswith(NUMBERED_FORMATS):
        numbers = list(dataset.class_numbers)
    present = list(zip(dataset.classes, numbers, strict=True))
    # Two classes of one name are told apart by their numbers.
    exact = {(known.name, known.number): known.key for known in before}
    by_name = {known.name: known.key for known in [*elsewhere, *before]}
    by_number = _renamed(present, before)
    keys: dict[int, str] = {}
    for position, (name, number) in enumerate(present):
        key = exact.get((name, number)) or by_number.get(number) or by_name.get(name)
        if key and key not in keys.values():
            keys[position] = key
    for position, (name, _) in enumerate(present):
        if position not in keys:
            keys[position] = free_key(name, {*keys.values(), *by_name.values()})
    return [KnownClass(keys[i], name, number) for i, (name, number) in enumerate(present)]


def _renamed(
    present: list[tuple[str, int | None]], before: list[KnownClass]
) -> dict[int | None, str]:
    """Give by number the key of each class whose name is gone, unless numbers have shifted."""
    number_of = dict(present)
    if any(number_of.get(known.name, known.number) != known.number for known in before):
        return {}
    gone = (known for known in before if known.name not in number_of)
    return {known.number: known.key for known in gone if known.number is not None}


def free_key(name: str, taken: set[str]) -> str:
    keys = (f"{name} {number}" if number > 1 else name for number in count(1))
    return next(key for key in keys if key not in taken)
