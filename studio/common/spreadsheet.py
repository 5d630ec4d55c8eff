"""CSV files in which users' text stays text."""

import csv
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from backends.common.files import atomic_write

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@contextmanager
def writing_csv(path: Path, header: Iterable[str]) -> Iterator[Callable[[Iterable[object]], None]]:
    """Gives a function that appends a row. The byte-order mark tells Excel that it is UTF-8."""
    with atomic_write(path) as draft, draft.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)

        def add(row: Iterable[object]) -> None:
            writer.writerow(map(_inert, row))

        add(header)
        yield add


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell


def as_typed(cell: str) -> str:
    """Remove the apostrophe that keeps a cell from being taken for a formula."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_STARTS) else cell
