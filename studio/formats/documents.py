"""Parsing JSON, XML and YAML within the stated limits, with errors in users' words."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
import yaml

from backends.common.errors import NadirError, file_sentence
from studio.datasets.labels import FieldError

MAX_DEPTH = 100
MAX_ALIASES = 100
MAX_YAML_BYTES = 2**20
HEAD_BYTES = 4096
NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))


def read_bytes(path: Path, count: int = -1) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(count)
    except OSError as error:
        raise NadirError(file_sentence(error)) from None


def head_of(path: Path, count: int = HEAD_BYTES) -> bytes:
    """Return a file's first bytes for a search for ASCII words, which UTF-16 would space out."""
    try:
        return read_bytes(path, count).replace(b"\0", b"").lstrip(b"\xff\xfe\xef\xbb\xbf \t\r\n")
    except NadirError:
        return b""


def not_utf8(path: Path) -> NadirError:
    return NadirError(f"{path.name} is not UTF-8 text; save it again as UTF-8.")


@contextmanager
def explained(opening: str) -> Iterator[None]:
    """Turn a failure to make sense of a parsed document into a sentence with this opening."""
    try:
        yield
    except FieldError as error:
        raise NadirError(f"{opening}: {error}.") from None
    except KeyError as error:
        raise NadirError(f"{opening}: `{error.args[0]}` is missing.") from None
    except (TypeError, ValueError, AttributeError, IndexError, OverflowError) as error:
        raise NadirError(f"{opening}: a value is not of the kind that belongs there.") from error


def read_json(path: Path) -> Any:
    return parse_json(read_bytes(path), path)


def parse_json(content: bytes, path: Path) -> Any:
    if _json_depth(content) > MAX_DEPTH:
        raise _too_deep(path)
    try:
        return json.loads(content)
    except UnicodeDecodeError:
        raise not_utf8(path) from None
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        cause = f"it is cut off or mistyped at {place}" if error.doc.strip() else "it is empty"
        raise NadirError(f"{path.name} is not valid JSON: {cause}.") from None
    except RecursionError:
        raise _too_deep(path) from None
    except ValueError:
        raise NadirError(f"{path.name} is not valid JSON: a number is too long.") from None


def _json_depth(content: bytes) -> int:
    """Count the brackets outside strings. UTF-16 is left to the parser's own limit."""
    if b"\0" in content[:4]:
        return 0
    unescaped = content.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(None, NOT_STRUCTURE), np.uint8)
    quotes = marks == ord('"')
    brackets = marks[~(np.logical_xor.accumulate(quotes) | quotes)]
    opens = (brackets == ord("[")) | (brackets == ord("{"))
    return int(np.where(opens, 1, -1).cumsum().max(initial=0))


def _too_deep(path: Path) -> NadirError:
    return NadirError(f"{path.name} is nested over the limit of {MAX_DEPTH} levels.")


def read_xml(path: Path) -> Element:
    """Return the root element, with no namespace in any tag."""
    content = read_bytes(path)
    try:
        root = ElementTree.fromstring(content.lstrip(b" \t\r\n"))
    except ElementTree.ParseError as error:
        if not content.strip():
            raise NadirError(f"{path.name} is empty; save its labels again.") from None
        line = error.position[0]
        raise NadirError(
            f"{path.name} is not valid XML at line {line}; mend it there, or save it as UTF-8."
        ) from None
    except (ValueError, LookupError):
        raise not_utf8(path) from None
    for element in root.iter() if root.tag.startswith("{") else ():
        element.tag = element.tag.rpartition("}")[2]
    return root


def read_yaml(path: Path) -> Any:
    """Every value stays a string, so that a class called `no` stays one."""
    content = read_bytes(path, MAX_YAML_BYTES + 1)
    if len(content) > MAX_YAML_BYTES:
        raise NadirError(f"{path.name} is over the limit of {MAX_YAML_BYTES // 2**20} MiB.")
    try:
        _check_yaml(path, content)
        return yaml.load(content, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        place = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise NadirError(f"{path.name} is not valid YAML{place}: {error.problem}.") from None
    except yaml.YAMLError:
        raise not_utf8(path) from None
    except (ValueError, OverflowError):
        raise NadirError(f"{path.name} is not valid YAML: an escape is no character.") from None


def _check_yaml(path: Path, content: bytes) -> None:
    depth = 0
    aliases = 0
    for event in yaml.parse(content, yaml.BaseLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        elif isinstance(event, yaml.AliasEvent):
            aliases += 1
        if depth > MAX_DEPTH:
            raise _too_deep(path)
        if aliases > MAX_ALIASES:
            raise NadirError(f"{path.name} is over the limit of {MAX_ALIASES} aliases.")
