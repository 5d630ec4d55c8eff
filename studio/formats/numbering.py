"""Which class a number stands for, in the formats that carry numbers only."""

from dataclasses import dataclass

from backends.common.errors import NadirError
from studio.datasets.dataset import Dataset


@dataclass(frozen=True)
class Numbering:
    names: dict[int, str]
    explicit: bool = True
    """False for a bare list, which does not say whether it counts from 0 or from 1."""


def names_for(
    used: set[int], format: str, dataset: Dataset, given: Numbering | None
) -> dict[int, str]:
    """Numbers are never paired across formats by guessing: YOLO's 0-9 are not VisDrone's 1-10."""
    if given:
        names = given.names if given.explicit or format == "yolo" else _counted(given.names, used)
    elif dataset.format == format and dataset.class_numbers:
        names = dict(zip(dataset.class_numbers, dataset.classes, strict=True))
    elif used:
        raise NadirError(
            f"{format.upper()} predictions only number their classes; name them with --classes, "
            "as a list, a data.yaml or `visdrone`."
        )
    else:
        return dict(enumerate(dataset.classes))
    if unnamed := used - names.keys():
        raise NadirError(
            f"The predictions use class {min(unnamed)}, but the classes run from {min(names)} to "
            f"{max(names)}; give their own numbering with --classes."
        )
    return names


def _counted(names: dict[int, str], used: set[int]) -> dict[int, str]:
    """COCO ids start at 0 or at 1, depending on the tool; the ids in use may settle it."""
    if 0 in used or not used:
        return names
    if len(names) in used:
        return {number + 1: name for number, name in names.items()}
    raise NadirError(
        "The COCO class ids could count from 0 or from 1; write --classes as 1=a,2=b or 0=a,1=b."
    )
