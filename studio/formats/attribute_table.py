"""A spreadsheet with a row for each image and a column for each of its attributes."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from backends.common.errors import NadirError
from studio.common.spreadsheet import as_typed
from studio.datasets.dataset import Sample
from studio.formats.names import ImageIndex
from studio.formats.text import read_text

DELIMITERS = ",;\t|"
HEADER_LINES = 20
"""How far down the titles are looked for."""
MAX_COLUMNS = 50
IMAGE_TITLE = re.compile(r"(image|img|file|photo|picture|source)(file|name|path|id)*|name|path")
GROUPED = re.compile(r"-?[1-9]\d{0,2},\d{3}")


def read_attribute_table(file: Path, samples: Sequence[Sample]) -> dict[str, dict[str, str]]:
    """Return each column's cells by image name. Rows of other images are passed over."""
    lines = io.StringIO(read_text(file), newline="").readlines()
    start, delimiter, titles, image_column = _header(file, lines)
    finder = _ImageFinder(samples)
    columns: dict[str, dict[str, str]] = defaultdict(dict)
    for where, cells in _rows(file, lines, start, delimiter):
        if any(cells[len(titles) :]):
            raise NadirError(f"{where} has more values than there are columns.")
        stated = cells[image_column] if image_column < len(cells) else ""
        if (image := finder.name_of(stated, where)) is None:
            continue
        for column, (title, cell) in enumerate(zip(titles, cells, strict=False)):
            if column == image_column or not (title and cell):
                continue
            if delimiter != ";" and GROUPED.fullmatch(cell):
                raise NadirError(
                    f"{where}: {cell} could have a decimal comma or a thousands separator; "
                    "save the numbers without separators, and with a decimal point."
                )
            if columns[title].setdefault(image, cell) != cell:
                raise NadirError(f"{where} gives {image} a second {title}; keep one row for it.")
    if not columns:
        raise NadirError(
            f"{file.name} has no values for any scored image; its column {titles[image_column]} "
            f"should hold names such as {samples[0].name}."
        )
    return dict(columns)


def _header(file: Path, lines: list[str]) -> tuple[int, str, list[str], int]:
    """Find the row of titles. Return its line, delimiter and titles, and the images' column."""
    for start, line in enumerate(lines[:HEADER_LINES], start=1):
        delimiter = max(DELIMITERS, key=re.sub(r'"[^"]*"', "", line).count)
        _, titles = next(_rows(file, [line], 0, delimiter, strict=False), ("", []))
        keys = [re.sub(r"[\W_]", "", title).lower() for title in titles]
        places = [place for place, key in enumerate(keys) if IMAGE_TITLE.fullmatch(key)]
        if not places or sum(map(bool, titles)) < 2:
            continue
        if sum(map(bool, titles)) > MAX_COLUMNS:
            raise NadirError(f"{file.name} is over the limit of {MAX_COLUMNS} columns.")
        if twice := [title for title in titles if title and titles.count(title) > 1]:
            raise NadirError(f"{file.name} has two columns called {twice[0]}; rename one.")
        # Beside `image`, a column called `name` or `source` is an attribute.
        return start, delimiter, titles, min(places, key=lambda i: keys[i] in ("name", "source"))
    raise NadirError(f"{file.name} needs a column called image, and one for each attribute.")


def _rows(
    file: Path, lines: list[str], start: int, delimiter: str, strict: bool = True
) -> Iterator[tuple[str, list[str]]]:
    """Yield each row's cells, after the words that say where it is."""
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=strict)
    try:
        for row in reader:
            where = f"{file.name}, line {start + reader.line_num}"
            yield where, [as_typed(cell.strip()) for cell in row]
    except csv.Error:
        line = start + reader.line_num
        raise NadirError(f"{file.name}, line {line}: a quotation mark has no partner.") from None


class _ImageFinder:
    def __init__(self, samples: Sequence[Sample]) -> None:
        self._index = ImageIndex(samples)
        # A spreadsheet takes the name 000123 for a number, and saves it as 123.
        self._by_number: dict[str, list[Sample]] = defaultdict(list)
        for sample in samples:
            if sample.path.stem.isdecimal():
                self._by_number[sample.path.stem.lstrip("0") or "0"].append(sample)

    def name_of(self, stated: str, where: str) -> str | None:
        found = self._index.find(stated) or self._by_number.get(stated, [])
        if len(found) > 1:
            raise NadirError(
                f"{where}: {stated} could be {found[0].name} or {found[1].name}; write it in full."
            )
        return found[0].name if found else None
