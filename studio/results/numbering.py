"""Which class a number stands for, in the formats that carry numbers only."""

from dataclasses import dataclass
from pathlib import Path

from backends.errors import NadirError
from studio.datasets import visdrone
from studio.datasets.dataset import Dataset
from studio.datasets.text import read_json
from studio.datasets.yolo import read_names


@dataclass(frozen=True)
class Numbering:
    names: dict[int, str]
    explicit: bool = True
    """False for a bare list, which does not say whether it counts from 0 or from 1."""


def parse_numbering(text: str) -> Numbering:
    """`a,b,c`, `1=a,2=b`, `visdrone`, or a data.yaml, names file or COCO JSON."""
    path = Path(text).expanduser()
    if text == "visdrone":
        return Numbering(dict(enumerate(visdrone.CLASSES)), explicit=False)
    if "," not in text and path.suffix.lower() in (".json", ".yaml", ".yml", ".txt", ".names"):
        return _from_file(path)
    entries = [entry.strip() for entry in text.split(",") if entry.strip()]
    if not any("=" in entry for entry in entries):
        return Numbering(dict(enumerate(entries)), explicit=False)
    try:
        pairs = [entry.split("=", 1) for entry in entries]
        return Numbering({int(number): name.strip() for number, name in pairs})
    except ValueError:
        raise NadirError(f"Write the classes as a,b,c or as 1=a,2=b, not as {text}.") from None


def _from_file(path: Path) -> Numbering:
    if not path.is_file():
        raise NadirError(f"{path} does not exist.")
    if path.suffix.lower() != ".json":
        return Numbering(read_names(path), explicit=False)
    try:
        return Numbering({int(c["id"]): str(c["name"]) for c in read_json(path)["categories"]})
    except (KeyError, TypeError, ValueError):
        raise NadirError(f"{path.name} has no COCO categories.") from None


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
