"""Finding a user's files among what their operating system leaves beside them."""

import os
from collections.abc import Iterator
from pathlib import Path

LITTER = {"__macosx", "thumbs.db", "desktop.ini"}


def visible_files(folder: Path) -> list[Path]:
    """List files at any depth, in name order. Linked folders count, but each only once."""
    files = []
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(filter(is_visible, folders))
        # Joining to a `Path` parses only the name, which halves the time for a large folder.
        base = Path(parent)
        files += [base / name for name in sorted(names) if is_visible(name)]
    return files


def links_in(folder: Path) -> Iterator[Path]:
    """Yield the links that `visible_files` would follow, far quicker than asking each file."""
    waiting = [folder]
    seen = set()
    while waiting:
        if (real := waiting.pop().resolve()) in seen:
            continue
        seen.add(real)
        for entry in (entry for entry in os.scandir(real) if is_visible(entry.name)):
            if entry.is_symlink():
                yield Path(entry)
            if entry.is_dir():
                waiting.append(Path(entry))


def is_visible(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in LITTER
