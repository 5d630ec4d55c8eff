"""Read predictions in whichever format they have."""

from pathlib import Path
from types import ModuleType

from backends.common.detections import detections_of
from backends.common.errors import NadirError
from studio.common.words import counted
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.predictions import Predictions
from studio.formats import coco, dota, record, visdrone, yolo
from studio.formats.collector import Collector
from studio.formats.listing import Listing
from studio.formats.numbering import Numbering
from studio.formats.parse_numbering import parse_numbering
from studio.formats.text import read_lines

READERS = {"visdrone": visdrone, "dota": dota, "coco": coco, "yolo": yolo}


def read_predictions(
    path: Path, dataset: Dataset, samples: list[Sample], classes: str | None = None
) -> Predictions:
    """The predictions for some of a dataset's images. `classes` names numbered classes."""
    path = path.expanduser().absolute()
    listing = Listing.of(path) if path.is_dir() else Listing(path.parent, [path])
    made = record_of(path)
    if made and not made.complete:
        raise NadirError(f"The run in {path} was interrupted; run the same detection again.")
    listing = Listing(listing.root, [f for f in listing.files if f.name != record.FILE])
    reader = READERS.get(made.format) if made and path.is_dir() else _recognise(listing)
    if reader is None:
        raise NadirError(
            f"{path} holds no predictions that can be scored; give VisDrone, DOTA Task 2, "
            "COCO or YOLO results."
        )
    given = parse_numbering(classes) if classes else None
    collector = Collector(samples)
    numbering = Numbering(dict(enumerate(made.card.classes))) if made else given
    names = reader.read_predictions(listing, dataset, collector, numbering)
    if collector.strangers and not collector.rows:
        raise NadirError(
            f"No prediction in {path.name} is for an image of {dataset.name}: they name images "
            f"like {min(collector.strangers)}, and it has {samples[0].name}."
        )
    return Predictions(
        made.card.name if made else path.stem,
        names,
        {name: detections_of(rows) for name, rows in collector.rows.items()},
        made.card if made else None,
        _notes(path.name, collector, len(samples)),
        made.failed if made else {},
    )


def check_predictions(path: Path) -> None:
    """Refuse a file or folder that cannot be predictions, without needing a dataset."""
    listing = Listing.of(path) if path.is_dir() else Listing(path.parent, [path])
    if not (listing.find(".csv") or _recognise(listing)):
        raise NadirError(
            f"{path.name} holds no predictions that can be scored; give VisDrone, DOTA, COCO, "
            "YOLO or CSV results."
        )


def record_of(path: Path) -> record.Record | None:
    """The record of the run that wrote these predictions, if Nadir did."""
    path = path.expanduser().absolute()
    if path.is_dir():
        return record.read_record(Listing.of(path).root)
    made = record.read_record(path.parent)
    # Another tool's file may simply lie in the same folder.
    return made if made and path.name == coco.FILE else None


def _recognise(listing: Listing) -> ModuleType | None:
    if dota.files_in(listing):
        return dota
    if texts := listing.find(".txt"):
        lines = (line for file in texts for line in read_lines(file) if line[:1].isdigit())
        return visdrone if "," in next(lines, ",") else yolo
    return coco if listing.find(".json") else None


def _notes(name: str, collector: Collector, images: int) -> list[str]:
    notes = []
    if absent := images - len(collector.rows):
        notes.append(f"{name} has no predictions for {absent:,} of {counted(images, 'image')}.")
    if collector.strangers:
        notes.append(f"{name} also covers {counted(len(collector.strangers), 'unscored image')}.")
    return notes
