"""Rows of the plain-text formats, with errors that name the file and the line."""

import math
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from backends.common.errors import NadirError
from backends.common.files import write_text
from studio.datasets.labels import MAX_BOXES, FieldError
from studio.formats.documents import not_utf8, read_bytes
from studio.formats.documents import read_json as read_json

Row = TypeVar("Row")

FIRST_SEPARATOR = re.compile(r"[^\s;,]+(?:,\d+(?=[\s;]))?\s*([;,]?)")
"""Finds what follows a row's first value, which may itself have a decimal comma."""


def read_text(path: Path) -> str:
    try:
        text = read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise not_utf8(path) from None
    if "\0" in text:
        raise not_utf8(path)
    return text


def read_lines(path: Path) -> list[str]:
    return read_text(path).splitlines()


def fields_of(line: str) -> list[str]:
    """Split a row at its commas, semicolons or spaces. An empty row or a comment has no fields."""
    content = line.replace('"', "").strip(",; \t\xa0\x1a\ufeff")
    # A spreadsheet's #DIV/0! is no comment.
    if not (found := FIRST_SEPARATOR.match(content)) or content[:2] in ("#", "# "):
        return []
    return content.split(found[1] or None)


def first_row(head: bytes) -> list[str]:
    """Return the fields of a file's first row that has any, by which its format is recognised."""
    lines = head.decode("utf-8-sig", "replace").splitlines()
    return next(filter(None, map(fields_of, lines)), [])


def read_rows(
    path: Path,
    parse: Callable[[list[str]], Row | None],
    split: Callable[[str], list[str]] = fields_of,
    limit: int = MAX_BOXES,
) -> list[Row]:
    """Parse each line that has fields. `parse` gives None to skip one, or raises FieldError."""
    lines = read_lines(path)
    if len(lines) > limit and sum(map(bool, lines)) > limit:
        raise too_many_boxes(path, limit)
    rows = []
    for position, line in enumerate(lines, start=1):
        if not (fields := split(line)):
            continue
        try:
            row = parse(fields)
        except FieldError as error:
            raise NadirError(f"{path.name}, line {position}: {error}.") from None
        if row is not None:
            rows.append(row)
    return rows


def read_table(path: Path, delimiter: str | None) -> NDArray[np.float64] | None:
    """Read equally long rows of plain numbers at once. Any other file gives None."""
    lines = read_lines(path)
    if len(lines) > MAX_BOXES or not any(map(str.strip, lines)):
        return None
    try:
        table = np.loadtxt(lines, delimiter=delimiter, comments=None, ndmin=2)
    except ValueError:
        return None
    return table if np.isfinite(table).all() else None


def too_many_boxes(path: Path, limit: int = MAX_BOXES) -> NadirError:
    where = "in one image" if limit == MAX_BOXES else "in one file"
    return NadirError(f"{path.name} is over the limit of {limit:,} boxes {where}.")


def number(field: Any) -> float:
    """Read a finite number, with a decimal point or a decimal comma."""
    try:
        value = float(field)
    except (ValueError, TypeError, OverflowError):
        value = _with_decimal_comma(field)
    if not math.isfinite(value):
        shown = "an empty value" if field in (None, "") else repr(str(field).strip()[:40])
        raise FieldError(f"{shown} is not a number")
    return value


def _with_decimal_comma(field: Any) -> float:
    try:
        return float(field.replace(",", "."))
    except (ValueError, AttributeError):
        return math.nan


def numbers(fields: Iterable[Any]) -> list[float]:
    return [number(field) for field in fields]


def are_numbers(fields: Iterable[Any]) -> bool:
    try:
        numbers(fields)
    except FieldError:
        return False
    return True


def whole(value: float, what: str, allowed: range) -> int:
    if value != int(value) or int(value) not in allowed:
        raise FieldError(f"{what} {value:g} is not one of {allowed[0]} to {allowed[-1]}")
    return int(value)


def format_numbers(*values: float, digits: int = 2, separator: str = " ") -> str:
    """Write numbers without trailing zeros."""
    return separator.join(f"{value:.{digits}f}".rstrip("0").rstrip(".") for value in values)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    write_text(path, "".join(f"{line}\n" for line in lines))
