"""The record beside detection results: which run made them, how, and which files they are."""

import json
import re
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, PlainSerializer, PlainValidator

from backends.card import Card
from backends.common.errors import NadirError
from backends.common.files import write_text
from studio.common.scales import ChosenScale
from studio.datasets.dataset import file_stems
from studio.formats.destinations import SUMMARY, own_tables
from studio.formats.text import read_json
from studio.media.images import IMAGE_SUFFIXES

FILE = "nadir-run.json"
FORMAT_VERSION = 2
PREVIEWS = "previews"
PER_IMAGE_FORMATS = {"visdrone": ".txt", "yolo": ".txt", "yolo-obb": ".txt", "labelme": ".json"}
"""These have a file for each image, named after it with this suffix."""
LABEL_FOLDERS = {"labels", "annotations"}


def _inside_the_folder(name: str) -> str:
    """Refuse a path that leads elsewhere, since what a record lists may be replaced."""
    path = PureWindowsPath(name)
    if not name or name.startswith("/") or ".." in path.parts or Path(name).anchor:
        raise ValueError(f"{name} lies outside the folder")
    return name


def _as_card(stored: Any) -> Card:
    return stored if isinstance(stored, Card) else Card.from_dict(stored)


OwnFile = Annotated[str, AfterValidator(_inside_the_folder)]
StoredCard = Annotated[Card, PlainValidator(_as_card), PlainSerializer(lambda card: card.to_dict())]


class Settings(BaseModel, frozen=True):
    """How a model was run."""

    model_key: str = ""
    """Differs wherever the boxes could. Empty in a record of version 1."""
    scale: float | None = None
    """None if it was chosen for each image, or there were no tiles."""
    thorough: bool = False
    whole_image: bool = False
    fast: bool = False
    left_out: list[str] = []
    """The classes whose boxes were not written."""


class VideoRecord(BaseModel, frozen=True):
    source: str
    name: str
    """Of the run."""
    settings: Settings
    confidence: float
    complete: bool
    """False for the part that was done before the run was stopped."""
    files: list[OwnFile] = []


class Record(BaseModel, frozen=True):
    """The images' results come from one run. Each video names its own."""

    card: StoredCard
    settings: Settings = Settings()
    format: str
    confidence: float
    images: list[str] = []
    failed: dict[str, str] = {}
    scales: dict[str, ChosenScale] = {}
    """By image."""
    complete: bool = True
    files: list[OwnFile] = []
    """All that Nadir wrote, as paths from the folder."""
    predictions: list[OwnFile] = []
    """The files that hold the images' boxes in `format`."""
    hashes: dict[str, str] = {}
    """Of the files as they were written, to tell whether someone has changed them since."""
    videos: list[VideoRecord] = []

    @property
    def name(self) -> str:
        """The name of the run, which its model's card bears."""
        return self.card.name

    @property
    def image_files(self) -> set[str]:
        return set(self.files).difference(*(video.files for video in self.videos))


def write_record(record: Record, folder: Path) -> None:
    stored = {"format_version": FORMAT_VERSION, **record.model_dump()}
    write_text(folder / FILE, json.dumps(stored))


def read_record(folder: Path) -> Record | None:
    if not (folder / FILE).is_file():
        return None
    damaged = NadirError(f"{folder / FILE} is damaged; run the detection again into a new folder.")
    try:
        stored = read_json(folder / FILE)
    except NadirError:
        raise damaged from None
    try:
        if stored["format_version"] > FORMAT_VERSION:
            raise NadirError(f"{folder} was written by a newer Nadir; upgrade to open it.")
        record = Record.model_validate(stored)
        return _from_version_1(record) if stored["format_version"] == 1 else record
    except (KeyError, TypeError, ValueError, AttributeError):
        raise damaged from None


def _from_version_1(record: Record) -> Record:
    """Work out the files from the format and the images, since version 1 did not list them."""
    stems = file_stems([*record.images, *record.failed])[: len(record.images)]
    if record.format in PER_IMAGE_FORMATS:
        predictions = [f"{stem}.txt" for stem in stems]
    elif record.format == "dota":
        tokens = (re.sub(r'[\s/\\:*?"<>|]+', "-", name.strip()) for name in record.card.classes)
        predictions = list(dict.fromkeys(f"Task2_{token}.txt" for token in tokens))
    else:
        predictions = [
            "detections.json" if record.format == "coco" else f"detections.{record.format}"
        ]
    files = [*predictions, *(f"{PREVIEWS}/{stem}.jpg" for stem in stems)]
    settings = Settings(scale=record.card.scale)
    added = {"files": files, "predictions": predictions, "settings": settings}
    return Record.model_validate(dict(record) | added)


def without_outputs(files: list[Path]) -> list[Path]:
    """Leave out the results and tables that Nadir wrote among these files, since they are no input.

    Text for single images stays if it lies where labels go, since people correct and use it there.
    """
    outputs = {table for file in files if file.name == SUMMARY for table in own_tables(file.parent)}
    if folders := [file.parent for file in files if file.name == FILE]:
        unlabelled = _unlabelled_images(files)
        outputs.update(file for folder in folders for file in _outputs_in(folder, unlabelled))
    return [file for file in files if file not in outputs] if outputs else files


def _unlabelled_images(files: list[Path]) -> set[Path]:
    """List, without their suffixes, the images that have no file in a folder of labels."""
    others = (file for file in files if file.suffix.lower() not in IMAGE_SUFFIXES)
    labelled = {file.stem for file in others if _is_for_labels(file.parent)}
    images = (file for file in files if file.suffix.lower() in IMAGE_SUFFIXES)
    return {image.with_suffix("") for image in images if image.stem not in labelled}


def _is_for_labels(folder: Path) -> bool:
    return any(part.lower() in LABEL_FOLDERS for part in folder.parts[-2:])


def _outputs_in(folder: Path, unlabelled: set[Path]) -> list[Path]:
    record = None
    with suppress(NadirError):
        record = read_record(folder)
    if record is None:
        return [folder / FILE, *(folder / PREVIEWS).rglob("*.jpg")]
    texts = record.predictions if record.format in PER_IMAGE_FORMATS else []
    among_labels = _is_for_labels(folder)
    labels = {n for n in texts if among_labels or (folder / n).with_suffix("") in unlabelled}
    return [folder / name for name in (FILE, *record.files) if name not in labels]
