"""Predictions as their files have them, before they meet a dataset's images and classes."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from backends.common.box_ops import xyxy_to_corners
from backends.common.errors import NadirError
from studio.datasets.labels import MAX_BOXES, FieldError, Label
from studio.formats.fields import confidence, has_corners
from studio.formats.json_columns import are_boxes
from studio.formats.names import stem_of
from studio.formats.text import number, whole

MAX_RESULTS = 20_000_000
"""Boxes in one file that covers many images."""

Row = Sequence[float]
"""x1, y1, x2, y2, score and class index, then perhaps the eight coordinates of the corners."""
Table = NDArray[np.float64]
"""Rows as in `Row`. Every image's have corners if any has."""


def class_number(value: object) -> int:
    return whole(number(value), "class", range(10**9))


def _check_count(image: str, boxes: int) -> None:
    if boxes > MAX_BOXES:
        raise FieldError(f"{image} is over the limit of {MAX_BOXES:,} boxes in one image")


def _table(rows: list[Row]) -> Table:
    table = np.array([row[:6] for row in rows], dtype=np.float64).reshape(-1, 6)
    if oriented := [i for i, row in enumerate(rows) if len(row) > 6]:
        table = _with_corners(table)
        table[oriented] = [rows[i] for i in oriented]
    return table


def _with_corners(table: Table) -> Table:
    """Give upright boxes their own corners."""
    if table.shape[1] > 6:
        return table
    return np.hstack([table, xyxy_to_corners(table[:, :4]).reshape(-1, 8)])


def are_results(table: Table) -> bool:
    """Tell whether every row's box and confidence would pass on their own."""
    return are_boxes(table[:, :4]) and bool(((table[:, 4] >= 0) & (table[:, 4] <= 1)).all())


@dataclass
class Results:
    root: Path
    """The folder from which files that are named after their images count their paths."""
    rows: dict[str, list[Row]] = field(default_factory=lambda: defaultdict(list))
    """By whatever the files call an image."""
    tables: dict[str, Table] = field(default_factory=dict)
    """What becomes of `rows`. A file that is read in columns fills these at once."""
    classes: dict[str | int, int] = field(default_factory=dict)
    """The index of each class, by its name, or by its number where it has no name."""
    errors: dict[str, NadirError] = field(default_factory=dict)
    """Why an image's own file is unreadable, which matters only if the image is scored."""
    ids: set[str] = field(default_factory=set)
    """The keys of `rows` that are COCO image ids."""
    relative: bool = False
    """Whether coordinates are shares of the image's size."""
    names_images_by_stem: bool = False
    """Ultralytics does, and it then numbers classes in its own way too."""
    notes: list[str] = field(default_factory=list)

    def stack_rows(self) -> None:
        """Turn the rows into tables, once all have been read."""
        self.tables |= {image: _table(rows) for image, rows in self.rows.items()}
        self.rows.clear()
        if any(table.shape[1] > 6 for table in self.tables.values()):
            self.tables = {image: _with_corners(table) for image, table in self.tables.items()}

    def class_index(self, kind: str | int) -> int:
        return self.classes.setdefault(kind, len(self.classes))

    def row(self, shape: Label, score: object, kind: str | int) -> Row:
        index = self.class_index(kind)
        corners = shape.corners if has_corners(shape) else ()
        return (*shape.xyxy, confidence(score), index, *corners)

    def add(self, image: str, row: Row) -> None:
        rows = self.rows[image]
        _check_count(image, len(rows) + 1)
        rows.append(row)

    def add_table(self, image: str, table: Table) -> None:
        _check_count(image, len(table))
        self.tables[image] = table

    def add_files(
        self,
        files: list[Path],
        read: Callable[[Path], list[Row]],
        read_regular: Callable[[Path], Table | None] = lambda file: None,
    ) -> None:
        """Read files that are each named after an image, in columns if `read_regular` can."""
        for file in files:
            image = "/".join([*file.parts[len(self.root.parts) : -1], stem_of(file.name)])
            try:
                table = read_regular(file)
                self.tables[image] = _table(read(file)) if table is None else table
            except NadirError as error:
                self.tables[image] = _table([])
                self.errors[image] = error
