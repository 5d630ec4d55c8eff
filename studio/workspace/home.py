"""Where the workspace and the bundled files are."""

import os
import re
from pathlib import Path

from backends.common.errors import NadirError

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries assets and weights inside the package; a checkout has them beside it.
_BUNDLED = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parent
ASSETS, WEIGHTS = _BUNDLED / "assets", _BUNDLED / "weights"


def home() -> Path:
    if chosen := os.environ.get("NADIR_HOME"):
        return Path(chosen).expanduser().absolute()
    from platformdirs import user_data_path

    return user_data_path("nadir", appauthor=False)


def bundled(kind: str) -> list[str]:
    """The names of the `recipes` or the `grids` that ship with Nadir."""
    return sorted(file.stem for file in (ASSETS / kind).glob("*.toml"))


def checked_name(name: str) -> str:
    """A name for a model, dataset or run, which also names its file."""
    if not re.fullmatch(r"\w[\w .+()-]{0,79}", name := name.strip()) or name.endswith("."):
        raise NadirError(
            f"“{name}” cannot be a name; use up to 80 letters, digits, spaces or . + - _"
        )
    return name


def free_name(wanted: str, taken: set[str]) -> str:
    """A valid name like `wanted`, numbered if need be."""
    base = re.sub(r"[^\w .+()-]+", "-", wanted).lstrip(" .+()-")[:70].rstrip(" .") or "unnamed"
    folded = {name.casefold() for name in taken}
    names = [base, *(f"{base}-{number}" for number in range(2, len(taken) + 3))]
    return next(name for name in names if name.casefold() not in folded)
