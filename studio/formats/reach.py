"""Which files a dataset consists of. A data.yaml can reach outside its own folder."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from backends.common.errors import NadirError
from studio.formats import yolo
from studio.formats.class_files import NAME_LISTS, USUAL_YAMLS, class_files, is_yaml
from studio.formats.data_yaml import data_yamls, members_of
from studio.formats.listing import Listing
from studio.formats.names import ROLE_FOLDER
from studio.formats.pairing import LABEL_FOLDER
from studio.formats.recognise import BY_SUFFIX, PER_IMAGE, VOTES, format_of
from studio.formats.record import without_outputs
from studio.media.files import visible_files

TERMS_FILE = "TERMS.txt"


def list_dataset(path: Path) -> Listing:
    """List every file that reading a dataset depends on, without reading its labels."""
    listing = _local(_normal(path))
    if outside := list(dict.fromkeys(_outside(listing))):
        listing = _widened(listing, outside)
    if listing.chosen and is_yaml(listing.chosen):
        return replace(listing, find_unlisted=lambda own: members_of(own).unlisted)
    return listing


def places_read(path: Path) -> Iterator[Path]:
    """Yield each folder or file that opening a dataset would read, before looking into it."""
    path = _normal(path)
    yield path
    if path.is_file() and path.suffix.lower() != ".zip":
        yield folder_around(path)
    if path.exists() and path.suffix.lower() != ".zip":
        yield from _outside(_local(path))


def folder_around(file: Path) -> Path:
    """Return where the images of a label file or a data.yaml are looked for."""
    if ROLE_FOLDER.fullmatch(file.parent.name):
        return file.parent.parent
    above = file.parents[1:3] if format_of(file) in PER_IMAGE else ()
    folders = (folder for folder in above if LABEL_FOLDER.fullmatch(folder.name))
    return next((folder.parent for folder in folders), file.parent)


def _normal(path: Path) -> Path:
    return Path(os.path.normpath(path.expanduser().absolute()))


def _local(path: Path) -> Listing:
    if path.is_dir():
        return Listing.of(path)
    if not path.exists():
        raise NadirError(f"{path} does not exist.")
    if not is_yaml(path) and path.suffix.lower() not in BY_SUFFIX:
        raise NadirError(
            f"{path.name} is not a dataset; give a folder, a label file or a data.yaml."
        )
    listing = Listing.of(folder_around(path))
    # The user chose this one file, so other documents in the folder are passed over.
    rivals = {".json", ".xml", ".yaml", ".yml"} if is_yaml(path) else set()
    if not is_yaml(path) and format_of(path) not in PER_IMAGE:
        rivals = set(BY_SUFFIX)
    others = (f for f in listing.files if f.suffix.lower() not in rivals or f.name == TERMS_FILE)
    return Listing(listing.root, [path, *(file for file in others if file != path)], path)


def _outside(listing: Listing) -> Iterator[Path]:
    """Yield the files and folders beyond the listed one that its YOLO labels depend on."""
    if not class_files(listing):
        yield from _names_above(listing)
    elif listing.chosen and is_yaml(listing.chosen):
        yield from _followed(listing)
    elif not listing.chosen:
        # The folder may be read in another format, and otherwise the reader names the problem.
        with suppress(NadirError):
            yield from _followed(listing)


def _names_above(listing: Listing) -> Iterator[Path]:
    """One split of a dataset has its class names in the folder above."""
    above = (listing.root.parent / name for name in (*USUAL_YAMLS, *NAME_LISTS))
    file = next(filter(Path.is_file, above), None)
    texts = listing.find(".txt")
    if file and any(format_of(each) is yolo for each in texts[:: len(texts) // VOTES + 1]):
        yield file


def _followed(listing: Listing) -> Iterator[Path]:
    for settings in data_yamls(listing):
        found = filter(None, (settings.locate(entry) for _, entry in settings.entries))
        is_here = any(place.is_relative_to(listing.root) for place in found)
        # A folder that has images is not swapped for another because of a file in it.
        if settings.opened or is_here or not listing.all_images:
            places = settings.places()
            yield from (place for place in places if not place.is_relative_to(listing.root))


def _widened(listing: Listing, outside: list[Path]) -> Listing:
    folders = [place for place in outside if place.is_dir()]
    files = [place for place in outside if not place.is_dir()]
    if not folders:
        return replace(listing, files=[*listing.files, *files])
    places = [place for settings in data_yamls(listing) for place in settings.places()]
    inside = [place for place in places if place.is_relative_to(listing.root)]
    own = class_files(listing) + [place for place in inside if not place.is_dir()]
    folders += [place for place in inside if place.is_dir()]
    root = Path(os.path.commonpath(folders))
    found = without_outputs([file for folder in folders for file in visible_files(folder)])
    terms = [file for file in [root / TERMS_FILE] if file.is_file() and not file.is_symlink()]
    everything = list(dict.fromkeys([*own, *files, *found, *terms]))
    return Listing(root, everything, own[0], is_implied=not listing.chosen)
