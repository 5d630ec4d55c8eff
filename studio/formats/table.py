"""CSV tables with a row for each box: DeepForest's, TensorFlow's, Roboflow's and Nadir's own."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

from backends.common.errors import NadirError
from studio.common.spreadsheet import as_typed, writing_csv
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.labels import UNKNOWN, FieldError, Label, Role, box_from_xywh, checked_box
from studio.datasets.predictions import Predictions
from studio.formats.classes import HELD_BY_NAME, ClassIds, with_sorted_classes, written_class
from studio.formats.documents import explained
from studio.formats.entries import Entries, labelled
from studio.formats.fields import corners_of, described, flag, has_corners, outlined, text_of
from studio.formats.found_shapes import scored_shapes
from studio.formats.listing import Listing
from studio.formats.names import split_of
from studio.formats.results import MAX_RESULTS, Results, class_number
from studio.formats.text import numbers, read_text, too_many_boxes

TITLE = "CSV"
FILE = "detections.csv"
BOX_COLUMNS = ["class", "confidence", "left", "top", "right", "bottom"]
IMAGE_FOLDER = "images"
HOLDS = HELD_BY_NAME
SIDES = ("left", "top", "right", "bottom")
CORNERS = tuple(f"{axis}{i}" for i in range(1, 5) for axis in "xy")
TITLES = {
    "image": ("imagepath", "image", "filename", "imagename", "file", "path", "imageid"),
    "class": ("classname", "labelname", "label", "class", "category", "name", "classid"),
    "confidence": ("confidence", "score", "conf"),
    "left": ("left", "xmin", "x1"),
    "top": ("top", "ymin", "y1"),
    "right": ("right", "xmax", "x2"),
    "bottom": ("bottom", "ymax", "y2"),
    "width": ("width", "w"),
    "height": ("height", "h"),
    "angle": ("angle", "rotation", "theta"),
    **{name: (name,) for name in (*CORNERS, "difficult", "occlusion", "truncation", "split")},
    **{name: (name,) for name in ("occluded", "truncated")},
}
"""The titles that each column may have, without case, spaces or underscores."""
DELIMITERS = ",;\t|"
HEADER_LINES = 20
"""How far down the titles are looked for."""
GROUPED = re.compile(r"-?[1-9]\d{0,2},\d{3}")

Cells = dict[str, str]


def claims(file: Path, head: bytes) -> bool:
    return _header(head.decode(errors="replace")) is not None


def has_confidences(head: bytes) -> bool:
    found = _header(head.decode(errors="replace"))
    return found is not None and "confidence" in found[2]


def _header(text: str) -> tuple[int, str, dict[str, int]] | None:
    """Find the row of titles. Return its line, its delimiter and where each column is."""
    for position, line in enumerate(islice(io.StringIO(text, newline=""), HEADER_LINES), start=1):
        for delimiter in DELIMITERS:
            titles = [re.sub(r"[\W_]", "", title).lower() for title in line.split(delimiter)]
            columns = {
                column: titles.index(title)
                for column, own in TITLES.items()
                for title in reversed(own)
                if title in titles
            }
            has_end = {"right", "bottom"} <= columns.keys() or {"width", "height"} <= columns.keys()
            if has_end and {"image", "left", "top"} <= columns.keys():
                return position, delimiter, columns
    return None


def _rows(file: Path, *needed: str) -> Iterator[tuple[str, Cells]]:
    """Yield each row that is not empty, after the words that say where it is."""
    text = read_text(file)
    if text.count("\n") > MAX_RESULTS:
        raise too_many_boxes(file, MAX_RESULTS)
    if (found := _header(text)) is None:
        raise NadirError(f"{file.name} needs columns called image, xmin, ymin, xmax and ymax.")
    start, delimiter, columns = found
    for column in (column for column in needed if column not in columns):
        raise NadirError(f"{file.name} needs a column called {column}.")
    lines = io.StringIO(text, newline="")
    [*_, titles] = islice(lines, start)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    width = len(titles.split(delimiter))
    try:
        for row in reader:
            where = f"{file.name}, line {start + reader.line_num}"
            if any(cell.strip() for cell in row[width:]):
                raise NadirError(f"{where} has more values than there are columns.")
            cells = {key: row[i].strip() if i < len(row) else "" for key, i in columns.items()}
            if any(cells.values()) and not cells["image"].startswith("# "):
                _check_separators(cells, delimiter, where)
                yield where, cells
    except csv.Error:
        line = start + reader.line_num
        raise NadirError(f"{file.name}, line {line}: a quotation mark has no partner.") from None


def _check_separators(cells: Cells, delimiter: str, where: str) -> None:
    for value in (cells.get(side, "") for side in (*SIDES, "width", "height")):
        if delimiter != ";" and GROUPED.fullmatch(value):
            raise NadirError(
                f"{where}: {value} could have a decimal comma or a thousands separator; "
                "save the numbers without separators, and with a decimal point."
            )


def _shape(cells: Cells) -> Label | None:
    """Read a row's box. A row without one stands for an image that has no objects."""
    if flag(cells.get("angle")):
        raise FieldError("an angle could be in degrees or radians; give corners x1, y1 to x4, y4")
    if cells.get("x3"):
        return outlined(cells[name] for name in CORNERS)
    by_ends = "right" in cells and "bottom" in cells
    stated = [cells[name] for name in (SIDES if by_ends else ("left", "top", "width", "height"))]
    if not any(stated) or not any(values := numbers(stated)):
        return None
    return Label(checked_box(values) if by_ends else box_from_xywh(*values))


def read(listing: Listing, files: list[Path]) -> Dataset:
    entries = Entries(listing)
    ids = ClassIds()
    for file in files:
        by_image = defaultdict(list)
        for where, cells in _rows(file, "class"):
            with explained(where):
                by_image[text_of(as_typed(cells["image"]), "the image")].append((where, cells))
        for image, rows in by_image.items():
            split = split_of(rows[0][1].get("split", ""))
            entries.add(image, file, partial(_fill, rows, ids), split)
    return with_sorted_classes(entries.dataset("csv", ids))


def _fill(rows: list[tuple[str, Cells]], ids: ClassIds, sample: Sample) -> Sample:
    labels = []
    for where, cells in rows:
        with explained(where):
            if (shape := _shape(cells)) is not None:
                labels.append(described(shape, ids.id_of(as_typed(cells["class"])), cells))
    if labels and max(max(label.xyxy) for label in labels) <= 1:
        raise NadirError(f"{rows[0][0]}: the box looks like shares of the image; give pixels.")
    return labelled(sample, labels)


def write(dataset: Dataset, folder: Path) -> None:
    oriented = any(has_corners(label) for sample in dataset.samples for label in sample.labels)
    titles = ["image", "class", *SIDES, "difficult", "occlusion", "truncation"]
    titles += CORNERS if oriented else ()
    with writing_csv(folder / "annotations.csv", titles) as add:
        for sample in dataset.samples:
            named = ((label, written_class(label, dataset.classes)) for label in sample.labels)
            for cells in [_label_cells(label, name) for label, name in named if name] or [[]]:
                row = [sample.name, *cells]
                add(row + [""] * (len(titles) - len(row)))


def _label_cells(label: Label, name: str) -> list[object]:
    return [
        name,
        *(round(value, 4) for value in label.xyxy),
        int(label.role in (Role.DIFFICULT, Role.CROWD)),
        *("" if value == UNKNOWN else value for value in (label.occlusion, label.truncation)),
        *(round(value, 4) for value in label.corners if has_corners(label)),
    ]


def read_predictions(files: list[Path], dataset: Dataset, into: Results) -> None:
    for file in files:
        for where, cells in _rows(file, "class", "confidence"):
            with explained(where):
                image = text_of(as_typed(cells["image"]), "the image")
                into.rows.setdefault(image, [])
                if (shape := _shape(cells)) is not None:
                    name = text_of(as_typed(cells["class"]), "a class")
                    kind = class_number(name) if name.isdecimal() else name
                    into.add(image, into.row(shape, cells["confidence"], kind))


def write_predictions(predictions: Predictions, dataset: Dataset, folder: Path) -> None:
    corner_titles = CORNERS if predictions.oriented else ()
    with writing_csv(folder / FILE, ["image", *BOX_COLUMNS, *corner_titles]) as add:
        for name, found in predictions.by_image.items():
            for shape, score in scored_shapes(found):
                cells = box_cells(shape.xyxy, score, predictions.classes[shape.class_id])
                corners = corners_of(shape) if corner_titles else ()
                add([name, *cells, *(round(value, 2) for value in corners)])


def box_cells(box: Sequence[float], score: float, class_name: str) -> list[object]:
    return [class_name, round(score, 4), *(round(value, 2) for value in box)]
