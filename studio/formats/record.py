"""The record beside saved predictions: which model made them, how, and on which images."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from backends.card import Card
from backends.common.errors import NadirError
from backends.common.files import write_text
from studio.formats.text import read_json

FILE = "nadir-run.json"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Record:
    card: Card
    format: str
    confidence: float
    images: list[str]
    failed: dict[str, str]
    complete: bool = True
    files: list[str] = field(default_factory=list)
    """What the run wrote, as paths from its folder. Empty where the record does not say."""


def write_record(record: Record, folder: Path) -> None:
    stored = {"format_version": FORMAT_VERSION, **vars(record), "card": record.card.to_dict()}
    write_text(folder / FILE, json.dumps(stored))


def read_record(folder: Path) -> Record | None:
    if not (folder / FILE).is_file():
        return None
    stored = read_json(folder / FILE)
    try:
        if stored.pop("format_version") > FORMAT_VERSION:
            raise NadirError(f"{folder} was written by a newer Nadir; upgrade to open it.")
        return Record(**{**stored, "card": Card.from_dict(stored["card"])})
    except (KeyError, TypeError, AttributeError):
        raise NadirError(f"{folder / FILE} is damaged; run the detection again.") from None


def without_outputs(files: list[Path]) -> list[Path]:
    """Leave out what `nadir detect` wrote among these files, since that is no input."""
    previews = [file.parent / "previews" for file in files if file.name == FILE]
    return [file for file in files if not any(map(file.is_relative_to, previews))]
