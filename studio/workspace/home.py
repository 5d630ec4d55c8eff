"""Where the workspace and the bundled files are."""

import os
import re
from itertools import count
from pathlib import Path

from backends.common.errors import NadirError

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries assets and weights inside the package; a checkout has them beside it.
_BUNDLED = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parent
ASSETS = _BUNDLED / "assets"
WEIGHTS = _BUNDLED / "weights"
LONGEST_NAME = 80


def home() -> Path:
    if chosen := os.environ.get("NADIR_HOME"):
        return Path(chosen).expanduser().absolute()
    from platformdirs import user_data_path

    return user_data_path("nadir", appauthor=False)


def bundled(kind: str) -> list[str]:
    """The names of the `recipes` or the `grids` that ship with Nadir."""
    return sorted(file.stem for file in (ASSETS / kind).glob("*.toml"))


def checked_name(name: str) -> str:
    """Check a name for a model, dataset or run, which may also name its file."""
    name = name.strip()
    if not re.fullmatch(r"\w[\w .,+()-]*", name) or name.endswith(".") or len(name) > LONGEST_NAME:
        raise NadirError(
            f"“{name}” cannot be a name; use up to {LONGEST_NAME} letters, digits, spaces "
            "or . , + - _"
        )
    return name


def free_name(wanted: str, taken: set[str]) -> str:
    """Make a valid name like `wanted`, numbered if need be."""
    base = re.sub(r"[^\w .,+()-]+", "-", wanted).lstrip(" .,+()-").rstrip(" .") or "unnamed"
    folded = {name.casefold() for name in taken}
    endings = (f"-{number}" if number > 1 else "" for number in count(1))
    names = (base[: LONGEST_NAME - len(end)].rstrip(" .") + end for end in endings)
    return next(name for name in names if name.casefold() not in folded)
