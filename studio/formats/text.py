"""Rows of the plain-text label formats, with errors that name the file and the line."""

import json
import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from backends.common.errors import NadirError
from backends.common.files import write_text
from studio.datasets.labels import MAX_BOXES

Row = TypeVar("Row")


def read_lines(path: Path) -> list[str]:
    try:
        return path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise NadirError(f"{path.name} is not UTF-8 text; save it again as UTF-8.") from None


def read_rows(
    path: Path,
    parse: Callable[[list[str]], Row | None],
    separator: str | None = None,
    limit: float = MAX_BOXES,
) -> list[Row]:
    """Parse each line that has fields. `parse` gives None to skip one, or raises ValueError."""
    rows, lines = [], read_lines(path)
    if len(lines) > limit:
        raise NadirError(f"{path.name} is over the limit of {limit:,} boxes in one image.")
    for position, line in enumerate(lines, start=1):
        if not (content := line.strip(", \t")):
            continue
        try:
            row = parse(content.split(separator))
        except ValueError as error:
            raise NadirError(f"{path.name}, line {position}: {error}.") from None
        if row is not None:
            rows.append(row)
    return rows


def numbers(fields: list[str]) -> list[float]:
    return [number(field) for field in fields]


def whole(value: float, what: str, allowed: range) -> int:
    if value != int(value) or int(value) not in allowed:
        raise ValueError(f"{what} {value:g} is not one of {allowed[0]} to {allowed[-1]}")
    return int(value)


def number(field: str) -> float:
    try:
        if math.isfinite(value := float(field)):
            return value
    except ValueError:
        pass
    raise ValueError(f"{field.strip()[:40]!r} is not a number")


def format_numbers(*values: float, digits: int = 2, separator: str = " ") -> str:
    """Numbers without trailing zeros."""
    return separator.join(f"{value:.{digits}f}".rstrip("0").rstrip(".") for value in values)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    write_text(path, "".join(f"{line}\n" for line in lines))


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise NadirError(f"{path.name} is not valid JSON: {error}.") from None
