"""Telling which files hold labels, and in which format, by what they contain."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from types import ModuleType

from backends.common.errors import NadirError
from studio.formats import (
    coco,
    cvat,
    dota,
    geojson,
    label_studio,
    labelme,
    table,
    visdrone,
    voc,
    widerperson,
    yolo,
)
from studio.formats.class_files import class_files
from studio.formats.documents import head_of, read_json, read_xml
from studio.formats.listing import Listing
from studio.formats.pairing import LABEL_FOLDER, pair
from studio.formats.text import read_text

READERS = (
    widerperson,
    dota,
    visdrone,
    coco,
    cvat,
    voc,
    labelme,
    label_studio,
    yolo,
    table,
    geojson,
)
"""Those that hold the most come first."""
BY_SUFFIX = {
    ".txt": (widerperson, dota, visdrone, yolo),
    ".xml": (voc, cvat),
    ".json": (labelme, geojson, label_studio, coco),
    ".geojson": (geojson,),
    ".csv": (table,),
    ".tsv": (table,),
}
"""In the order in which they are asked."""
PER_IMAGE = {*BY_SUFFIX[".txt"], voc, labelme}
FOR_EMPTY_FILES = {"annotation": visdrone, "labeltxt": dota}
"""Where every text file is empty, only its folder is left to go by."""
VOTES = 25
"""How many text files decide the format of a folder."""
ROWS_TRIED = 3
SIDECAR = re.compile(
    r"(_?classes|predefined_classes|labels|label_?(map|list)|readme.*|licen[cs]e.*|terms|requirements"
    r"|train|val|valid|test|trainval)\.txt|.*\.aux\.xml",
    re.IGNORECASE,
)
LABEL_WORDS = re.compile(r"annotat|label|instances|via_", re.IGNORECASE)


@dataclass
class Claims:
    files: dict[ModuleType, list[Path]] = field(default_factory=lambda: defaultdict(list))
    """By the format that they are in."""
    unknown: list[Path] = field(default_factory=list)
    """Files that are named or placed as labels are, but are in no format that Nadir reads."""


def format_of(file: Path) -> ModuleType | None:
    head = head_of(file)
    readers = BY_SUFFIX.get(file.suffix.lower(), ())
    # If the first row is faulty, the next ones tell which reader can say what is wrong with it.
    for _ in range(ROWS_TRIED if file.suffix.lower() == ".txt" else 1):
        if reader := next((each for each in readers if each.claims(file, head)), None):
            return reader
        head = head.partition(b"\n")[2]
    return None


def text_format_of(files: list[Path]) -> ModuleType | None:
    """Return the format of most of the first files that have one."""
    votes = Counter(islice(filter(None, map(format_of, files)), VOTES))
    return votes.most_common(1)[0][0] if votes else None


def recognise(listing: Listing) -> Claims:
    claims = Claims()
    folders = defaultdict(list)
    for file in listing.find(*BY_SUFFIX):
        if file.is_relative_to(listing.root) and not _is_sidecar(file, listing):
            folders[file.parent, file.suffix.lower()].append(file)
    rest: list[Path] = []
    for (_, suffix), files in folders.items():
        if suffix != ".txt":
            for file in files:
                reader = format_of(file)
                (claims.files[reader] if reader else rest).append(file)
        elif reader := text_format_of(files):
            strays = set(_strays(listing, files))
            claims.files[reader] += [file for file in files if file not in strays]
        else:
            rest += files
    _adopt(listing, claims, rest)
    claims.files = {reader: claims.files[reader] for reader in READERS if claims.files[reader]}
    return claims


def _is_sidecar(file: Path, listing: Listing) -> bool:
    if not SIDECAR.fullmatch(file.name) or file == listing.chosen:
        return False
    # An image may itself be called `test` or `train`.
    return not (listing.index.count(file.stem) and format_of(file))


def _strays(listing: Listing, files: list[Path]) -> list[Path]:
    """Return the text files among labels that neither have an image nor look like labels."""
    if not listing.all_images:
        return [file for file in files if head_of(file) and not format_of(file)]
    unnamed = (file for file in files if not listing.index.count(file.stem))
    return [file for file in unnamed if not format_of(file)]


def _adopt(listing: Listing, claims: Claims, files: list[Path]) -> None:
    """Give an image's empty or damaged file to the format of its fellows, which will name it."""
    owners = {
        own[0].suffix.lower(): reader
        for reader in reversed(READERS)
        if reader in PER_IMAGE and (own := claims.files[reader])
    }
    paired = _paired(listing, files)
    folders = {file.parent for reader in owners.values() for file in claims.files[reader]}
    folders |= {folder.parent for folder in folders if not LABEL_FOLDER.fullmatch(folder.name)}
    has_names = bool(paired and class_files(listing))
    for file in files:
        suffix = file.suffix.lower()
        is_placed = any(map(LABEL_FOLDER.fullmatch, listing.folders(file)))
        is_empty = not head_of(file)
        if file in paired and suffix in owners and (is_placed or is_empty or _among(file, folders)):
            claims.files[owners[suffix]].append(file)
        elif file in paired and is_empty and (is_placed or has_names) and suffix == ".txt":
            place = listing.relative(file.parent / "_").lower()
            fits = (reader for word, reader in FOR_EMPTY_FILES.items() if word in place)
            claims.files[next(fits, yolo)].append(file)
        elif suffix == ".json" and is_empty and file not in paired:
            claims.files[coco].append(file)
        elif (
            file in paired
            or LABEL_WORDS.search(file.name)
            or ((is_placed or is_empty) and suffix != ".txt")
        ):
            claims.unknown.append(file)


def _among(file: Path, folders: set[Path]) -> bool:
    return file.parent in folders or file.parent.parent in folders


def _paired(listing: Listing, files: list[Path]) -> set[Path]:
    if not listing.all_images:
        return {f for f in files if any(map(LABEL_FOLDER.fullmatch, listing.folders(f)))}
    return {file for file in files if listing.index.count(file.stem)}


def is_doubtful(listing: Listing, reader: ModuleType, files: list[Path]) -> bool:
    """Whether files in a label format are more likely predictions, or a survey's boundary."""
    if reader is geojson:
        return True
    if reader is table:
        return all(table.has_confidences(head_of(file)) for file in files)
    if reader not in PER_IMAGE:
        return False
    if any(LABEL_FOLDER.fullmatch(part) for file in files for part in listing.folders(file)[:1]):
        return False
    return not pair(listing, files).by_place


def why_unknown(file: Path) -> str:
    """Say why a file cannot be read as labels."""
    parsers = {".json": read_json, ".xml": read_xml}
    try:
        parsers.get(file.suffix.lower(), read_text)(file)
    except NadirError as error:
        return str(error)
    titles = [reader.TITLE for reader in READERS if reader in BY_SUFFIX[file.suffix.lower()]]
    options = " or ".join(filter(None, [", ".join(titles[:-1]), titles[-1]]))
    return f"{file.name} is in no label format that Nadir reads; convert it to {options}."
