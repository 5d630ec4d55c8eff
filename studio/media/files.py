"""Finding a user's files among what their operating system leaves beside them."""

import os
from pathlib import Path

LITTER = {"__macosx", "thumbs.db", "desktop.ini"}


def visible_files(folder: Path) -> list[Path]:
    """Files at any depth, in name order. Linked folders count, but each only once."""
    files, seen = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(filter(is_visible, folders))
        files += [Path(parent, name) for name in sorted(names) if is_visible(name)]
    return files


def is_visible(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in LITTER
