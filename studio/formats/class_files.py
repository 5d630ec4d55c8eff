"""The file that names a YOLO dataset's classes: a data.yaml, or a list with one on each line."""

import re
from pathlib import Path
from typing import Any

from backends.common.errors import NadirError
from studio.formats.classes import check_class_count
from studio.formats.documents import MAX_YAML_BYTES, explained, head_of, read_yaml
from studio.formats.fields import text_of
from studio.formats.listing import Listing
from studio.formats.text import read_lines

YAML_SUFFIXES = (".yaml", ".yml")
USUAL_YAMLS = ("data.yaml", "data.yml", "dataset.yaml", "dataset.yml")
NAME_LISTS = ("obj.names", "classes.txt", "_darknet.labels", "classes.names", "_classes.txt")
NAMES_KEY = re.compile(rb"""\bnames["']?\s*:""")


def is_yaml(file: Path) -> bool:
    return file.suffix.lower() in YAML_SUFFIXES


def settings_in(file: Path) -> dict[str, Any]:
    settings = read_yaml(file)
    return settings if isinstance(settings, dict) else {}


def class_files(listing: Listing) -> list[Path]:
    """Return the files with the best claim to name the classes. Several must agree."""
    if listing.chosen and is_yaml(listing.chosen):
        return [listing.chosen]
    yamls = listing.find(*YAML_SUFFIXES)
    files = [file for file in yamls if NAMES_KEY.search(head_of(file, MAX_YAML_BYTES))]
    files += listing.find(".names")
    files += [f for f in listing.find(".txt", ".labels") if f.name.lower() in NAME_LISTS]

    def rank(file: Path) -> tuple[bool, bool, int, bool]:
        is_usual = file.name.lower() in (*USUAL_YAMLS, *NAME_LISTS)
        is_outside = not file.is_relative_to(listing.root)
        return is_outside, not is_yaml(file), len(file.parts), not is_usual

    best = min(map(rank, files), default=None)
    return [file for file in files if rank(file) == best]


def class_names(listing: Listing) -> dict[int, str]:
    files = class_files(listing)
    if not files:
        raise NadirError(f"{listing.root} has YOLO labels but no class names; add a data.yaml.")
    names = read_names(files[0])
    for other in files[1:]:
        if read_names(other) != names:
            raise NadirError(
                f"{listing.relative(files[0])} and {listing.relative(other)} name different "
                "classes; open the data.yaml that you mean, or keep only one of them."
            )
    return names


def read_names(file: Path) -> dict[int, str]:
    """Read class names by number, from a data.yaml or a file with one name on each line."""
    if is_yaml(file):
        names = _numbered(file, settings_in(file))
    else:
        names = dict(enumerate(line.strip() for line in read_lines(file) if line.strip()))
    if not names:
        raise NadirError(f"{file.name} is empty; write the name of one class on each line.")
    check_class_count(len(names), file.name)
    with explained(file.name):
        return {number: text_of(name, f"class {number}") for number, name in names.items()}


def _numbered(file: Path, settings: dict[str, Any]) -> dict[int, Any]:
    names = settings.get("names")
    if isinstance(names, list) and names:
        return dict(enumerate(names))
    if isinstance(names, dict) and names and all(k.isdecimal() and len(k) < 10 for k in names):
        return {int(key): names[key] for key in sorted(names, key=int)}
    raise NadirError(f"{file.name} needs `names`: a list of classes, or classes by number.")


def keypoint_values(listing: Listing) -> int:
    """Return how many values follow the box in a pose dataset's rows, or 0 for any other."""
    for file in filter(is_yaml, class_files(listing)):
        if shape := settings_in(file).get("kpt_shape"):
            with explained(f"{file.name}, `kpt_shape`"):
                points, values = map(int, shape)
            return points * values
    return 0
