"""Reading the class numbering that a user gives for a set of predictions."""

from pathlib import Path

from backends.common.errors import NadirError
from studio.formats import coco, visdrone
from studio.formats.class_files import read_names
from studio.formats.documents import explained, read_json
from studio.formats.numbering import Numbering

SUFFIXES = (".json", ".yaml", ".yml", ".txt", ".names", ".labels")


def parse_numbering(text: str) -> Numbering:
    """Read `a,b,c`, `1=a,2=b`, `visdrone`, or a data.yaml, names file or COCO JSON."""
    if text == "visdrone":
        return Numbering(dict(enumerate(visdrone.CLASSES)), explicit=False)
    if "," not in text and text.lower().endswith(SUFFIXES):
        return _from_file(Path(text).expanduser())
    entries = [entry.strip() for entry in text.split(",") if entry.strip()]
    if entries and not any("=" in entry for entry in entries):
        return Numbering(dict(enumerate(entries)), explicit=False)
    try:
        pairs = [entry.split("=", 1) for entry in entries or [""]]
        return Numbering({int(number): name.strip() for number, name in pairs})
    except ValueError:
        raise NadirError(f"Write the classes as a,b,c or as 1=a,2=b, not as {text}.") from None


def _from_file(path: Path) -> Numbering:
    if not path.is_file():
        raise NadirError(f"{path} does not exist.")
    if path.suffix.lower() != ".json":
        return Numbering(read_names(path), explicit=False)
    document = read_json(path)
    with explained(f"{path.name} has no COCO categories"):
        names = {int(own): name for own, name in coco.category_names(document).items()}
    if not names:
        raise NadirError(f"{path.name} has no COCO categories.")
    return Numbering(names)
