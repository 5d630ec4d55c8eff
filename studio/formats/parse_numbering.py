"""Reading the class numbering that a user gives for a set of predictions."""

from pathlib import Path

from backends.common.errors import NadirError
from studio.formats import visdrone
from studio.formats.numbering import Numbering
from studio.formats.text import read_json
from studio.formats.yolo import read_names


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
