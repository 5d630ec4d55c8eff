"""Pydantic dataclasses from stored or typed values, with a sentence for any that is wrong."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar, get_args

from pydantic import ConfigDict, TypeAdapter, ValidationError

from backends.common.errors import NadirError

Parsed = TypeVar("Parsed")
NO_EXTRAS = ConfigDict(extra="forbid")
"""Makes a misspelt setting an error, where pydantic would pass over it."""
Curve = list[list[int | float]]
"""Pairs of a step and a value."""
TYPE_NAMES = {"string": "text", "dataclass": "table", "dict": "table"}

_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


class InvalidValue(NadirError):
    """A value is missing, unknown or of the wrong type."""


def parse(kind: type[Parsed], values: Any) -> Parsed:
    """Build a pydantic dataclass from a user's settings, converting none but whole numbers."""
    with _as_sentence(kind):
        # Only from JSON does strict validation take a dict for a nested dataclass.
        return _adapter(kind).validate_json(json.dumps(values, default=str), strict=True)


def parse_stored(kind: type[Parsed], values: Any) -> Parsed:
    """Build a pydantic dataclass from what Nadir stored, where a file name may be no Unicode."""
    with _as_sentence(kind):
        return _adapter(kind).validate_python(values)


@contextmanager
def _as_sentence(kind: type) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise InvalidValue(_sentence(kind, error.errors()[0])) from None


def _sentence(kind: type, problem: Mapping[str, Any]) -> str:
    name = ".".join(map(str, problem["loc"])) or "The content"
    value = problem["input"]
    match problem["type"].rsplit("_", 1):
        case ["unexpected_keyword", "argument"]:
            known = ", ".join(_field_names(kind, problem["loc"][:-1]))
            return f"There is no setting {name}; choose from {known}."
        case ["literal", "error"]:
            choices = problem["ctx"]["expected"].replace("'", "")
            return f"{name} cannot be {value}; choose {choices}."
        case ["missing"]:
            return f"{name} is missing."
        case [expected, "type"]:
            return f"{name} must be of type {TYPE_NAMES.get(expected, expected)}, not {value!r}."
    return f"{name} {problem['msg'].removeprefix('Input ')}, not {value!r}."


def _field_names(kind: Any, path: tuple[str | int, ...]) -> list[str]:
    """List the fields of the dataclass that lies at a path of fields and list indices."""
    for key in path:
        is_index = isinstance(key, int)
        kind = get_args(kind)[0] if is_index else kind.__pydantic_fields__[key].annotation
    return list(kind.__pydantic_fields__)
