"""Attributes of images, such as weather or altitude: where they come from, and their groups."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from backends.common.errors import NadirError
from studio.common.words import counted
from studio.datasets.dataset import Sample
from studio.evaluation.clips import HIT_UAV_NAME
from studio.evaluation.columns import Flags, Floats
from studio.evaluation.slices import DARK_BELOW, grey_levels
from studio.formats.attribute_table import read_attribute_table
from studio.formats.text import are_numbers, number
from studio.media.camera_tags import camera_tags

USUAL_TAGS = {
    "altitude": "RelativeAltitude",
    "camera pitch": "GimbalPitchDegree",
    "camera": "Model",
    "focal length": "FocalLengthIn35mmFilm",
    "ISO": "ISOSpeedRatings",
    "exposure time": "ExposureTime",
    "date": "date",
    "hour": "hour",
}
TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
WORKBOOK_SUFFIXES = (".xlsx", ".xls", ".ods", ".numbers")
MISSING = {"", "-", "?", "na", "n/a", "#n/a", "nan", "null", "#div/0!", "#value!"}
WITH_UNIT = re.compile(r"(.*\d)\s*(%|°|m|km|ft|m/s|km/h)")
MAX_LEVELS = 8
"""Numbers with more distinct values than this are put into `BINS` bins."""
BINS = 4
MAX_GROUPS = 12
UNKNOWN = "(unknown)"
OTHERS = "(others)"

Cells = dict[str, dict[str, str]]
"""By attribute, the text that each image has for it."""


@dataclass(frozen=True)
class Attribute:
    """One property of images: numbers or words, by image name."""

    name: str
    by_image: Mapping[str, float] | Mapping[str, str]

    @classmethod
    def of(cls, name: str, cells: Mapping[str, str]) -> "Attribute":
        """Read cells as numbers if all of them are, and otherwise as words."""
        given = {image: cell for image, cell in cells.items() if cell.lower() not in MISSING}
        bare = _without_unit(list(given.values()))
        # Python would read 2024_06 as a number.
        if are_numbers(bare) and not any("_" in cell for cell in bare):
            return cls(name, dict(zip(given, map(number, bare), strict=True)))
        spellings = {cell.casefold(): cell for cell in reversed(given.values())}
        return cls(name, {image: spellings[cell.casefold()] for image, cell in given.items()})

    @cached_property
    def is_numeric(self) -> bool:
        return not any(isinstance(value, str) for value in self.by_image.values())

    def groups(self, images: Sequence[str]) -> dict[str, Flags]:
        """Divide images by value, in order. Those without a value come last, as `UNKNOWN`."""
        values = [self.by_image.get(image) for image in images]
        found = _bins(np.array(values, dtype=float)) if self.is_numeric else _categories(values)
        found[UNKNOWN] = np.array([value is None for value in values])
        return {title: members for title, members in found.items() if members.any()}


def _without_unit(cells: list[str]) -> list[str]:
    parts = [found.groups() for found in map(WITH_UNIT.fullmatch, cells) if found]
    is_one_unit = len(parts) == len(cells) and len({unit for _, unit in parts}) == 1
    return [value for value, _ in parts] if is_one_unit else cells


def _bins(values: Floats) -> dict[str, Flags]:
    """Give each of a few values a group, or cut many into bins of about as many images."""
    known = values[~np.isnan(values)]
    tops = np.unique(known)
    if len(tops) > MAX_LEVELS:
        tops = np.unique(np.quantile(known, np.arange(1, BINS + 1) / BINS, method="lower"))
    place = np.searchsorted(tops, values)
    members = [place == i for i in range(len(tops))]
    ends = [(values[each].min(), values[each].max()) for each in members]
    spell = _speller(np.unique(ends))
    titles = [spell(low) if low == high else f"{spell(low)} to {spell(high)}" for low, high in ends]
    return dict(zip(titles, members, strict=True))


def _speller(values: Floats) -> Callable[[float], str]:
    """Choose enough digits to tell the values apart."""
    digits = next(d for d in range(6, 18) if len({f"{v:.{d}g}" for v in values}) == len(values))
    return lambda value: f"{value:z.{digits}g}"


def _categories(values: Sequence[float | str | None]) -> dict[str, Flags]:
    counts = Counter(str(value) for value in values if value is not None)
    common = sorted(word for word, _ in counts.most_common(MAX_GROUPS))
    groups = {word: np.array([value == word for value in values]) for word in common}
    groups[OTHERS] = np.array([value is not None and value not in groups for value in values])
    return groups


def read_attributes(
    samples: Sequence[Sample], sources: str | Path | Sequence[str | Path]
) -> list[Attribute]:
    """Read attributes from CSV files, patterns on names, `exif`, `exif:TAG,TAG` or `light`."""
    cells: Cells = {}
    for source in [sources] if isinstance(sources, str | Path) else sources:
        found = _read_source(samples, str(source))
        if twice := found.keys() & cells.keys():
            raise NadirError(f"The attribute {min(twice)} is given twice; rename one.")
        cells |= found
    return [Attribute.of(name, by_image) for name, by_image in cells.items()]


def attributes_in_names(samples: Sequence[Sample]) -> list[Attribute]:
    """Read what HIT-UAV's names say, if every image has such a name."""
    names = {sample.name: HIT_UAV_NAME.match(sample.path.name) for sample in samples}
    parts = {name: found.groups() for name, found in names.items() if found}
    if len(parts) < len(names):
        return []
    return [
        Attribute("night", {name: "yes" if p[0] == "1" else "no" for name, p in parts.items()}),
        Attribute("altitude", {name: float(p[1]) for name, p in parts.items()}),
        Attribute("camera angle", {name: float(p[2]) for name, p in parts.items()}),
    ]


def gaps_in(attributes: Sequence[Attribute], images: Sequence[str]) -> list[str]:
    """Say how many images have no value, for each attribute that some lack."""
    lacking = {a.name: [image for image in images if image not in a.by_image] for a in attributes}
    return [
        f"Without a value for {name}: {counted(len(names), 'image')}, such as {names[0]}."
        for name, names in lacking.items()
        if names
    ]


def _read_source(samples: Sequence[Sample], source: str) -> Cells:
    word, _, tags = source.partition(":")
    if word.lower() in ("exif", "xmp"):
        return _from_tags(samples, [tag.strip() for tag in tags.split(",") if tag.strip()])
    if source == "light":
        return {"light": _light(samples)}
    if source.lower().endswith(WORKBOOK_SUFFIXES):
        raise NadirError(f"{Path(source).name} is a workbook; save its sheet as CSV UTF-8.")
    if source.lower().endswith(TABLE_SUFFIXES):
        if not (file := Path(source).expanduser()).is_file():
            raise NadirError(f"{source} does not exist.")
        return read_attribute_table(file, samples)
    return _from_pattern(samples, source)


def _light(samples: Sequence[Sample]) -> dict[str, str]:
    return {
        sample.name: "dark" if level < DARK_BELOW else "bright"
        for sample, level in zip(samples, grey_levels(samples), strict=True)
        if not np.isnan(level)
    }


def _from_tags(samples: Sequence[Sample], asked: list[str]) -> Cells:
    tags = {s.name: {k.lower(): v for k, v in camera_tags(s.path).items()} for s in samples}
    usual = {name.lower(): tag for name, tag in USUAL_TAGS.items()}
    cells = {}
    for name in asked or USUAL_TAGS:
        tag = usual.get(name.lower(), name).lower()
        if found := {image: own[tag] for image, own in tags.items() if tag in own}:
            cells[name] = found
        elif asked:
            raise NadirError(f"No scored image has an EXIF or XMP tag called {name}.")
    if not cells:
        raise NadirError("No scored image has a camera's EXIF or XMP tags; use the originals.")
    return cells


def _from_pattern(samples: Sequence[Sample], source: str) -> Cells:
    try:
        pattern = re.compile(source)
    except re.error as error:
        raise NadirError(f"{source} is no CSV file, exif, light or pattern: {error}.") from None
    if not pattern.groupindex:
        raise NadirError(
            f"{source} is not a CSV file, exif, light or a pattern that names its attributes, "
            r"as _(?P<altitude>\d+)m does."
        )
    matches = {sample.name: found for sample in samples if (found := pattern.search(sample.name))}
    if not matches:
        raise NadirError(f"The pattern {source} fits no image's name, such as {samples[0].name}.")
    return {
        name: {image: found[name] or "" for image, found in matches.items()}
        for name in pattern.groupindex
    }
