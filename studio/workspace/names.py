"""Names for runs, from the paths that training and prediction tools write."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

GENERIC = re.compile(
    r"(best|last|latest|model|weights?|checkpoints?|epoch|labels?|labeltxt|pred(iction)?s?"
    r"|results?|detections?|outputs?|bbox|coco|[-_. ])+((?<=epoch)\d+|(?<=epoch_)\d+)?",
    re.IGNORECASE,
)
"""What every run of a tool calls its files, as in `best`, `labels` or `results.bbox`."""
SHARED_FOLDERS = {"", "tmp", "temp", "downloads", "desktop", "documents"}
SEED = re.compile(
    r"(?:^|[-_ ./(]+)(?:seed|s|run|rep|trial)[-_ =]?\d+(?![a-z\d])\)?|seed\d+|[-_ /]\d$",
    re.IGNORECASE,
)


def name_from_path(path: Path) -> str:
    """Name a run after the nearest part of its path that is its own.

    `exp3/weights/best.onnx`, `exp3/labels` and `exp3/predictions.json` are all `exp3`.
    """
    parts = _parts(path)
    own = [part for part in parts if not GENERIC.fullmatch(part)] or parts
    if SEED.fullmatch(own[-1]):
        return "/".join(own[-2:])
    return own[-1]


def _absolute(path: Path) -> Path:
    """Make a path absolute without following links, whose names are the ones the user chose."""
    return Path(os.path.normpath(path.expanduser().absolute()))


def _parts(path: Path) -> list[str]:
    """List a path's parts, from below any folder that holds everything, such as Downloads."""
    path = _absolute(path)
    parts = [path.name if path.is_dir() else path.stem]
    for folder in path.parents:
        if folder == Path.home() or folder.name.lower() in SHARED_FOLDERS:
            break
        parts.insert(0, folder.name)
    return parts


def names_apart(paths: Sequence[Path]) -> list[str]:
    """Name runs that would share a name, by adding the parts in which their paths differ."""
    split = [_absolute(path).parts for path in paths]
    shared = set.intersection(*map(set, split))
    names = []
    for path, parts in zip(paths, split, strict=True):
        name = name_from_path(path)
        own = {name, *name.split("/"), *(set(parts) - shared)}
        names.append("/".join(part for part in parts if part in own) or name)
    return names


def suggest_groups(names: Sequence[str]) -> dict[str, list[str]]:
    """Group the names that differ only in a seed, as `base_s0` and `base_s1` do.

    Any other name is a group of its own. Groups keep the order of their first names.
    """
    stems = {name: SEED.sub("", name).strip("-_ ./") or name for name in names}
    sizes = Counter(stems.values())
    groups = defaultdict(list)
    for name, stem in stems.items():
        groups[stem if sizes[stem] > 1 else name].append(name)
    return dict(groups)
