"""Unpacking a zip into the workspace."""

import shutil
import tempfile
import zipfile
import zlib
from pathlib import Path

from backends.common.errors import NadirError
from backends.common.files import content_hash
from studio.common.progress import Progress, quietly, tracked
from studio.media.images import IMAGE_SUFFIXES
from studio.workspace.home import home

MAX_UNPACKED = 200 * 2**30
MAX_ENTRIES = 2_000_000
UTF8_FLAG = 0x800
NAMING_FILES = (".json", ".csv", "annotations.xml")


def unpacked(path: Path) -> Path:
    """Return a folder with a zip's files, named as the zip is. Any other path stays as it is."""
    path = path.expanduser()
    if path.suffix.lower() != ".zip" or not path.is_file():
        return path
    target = home() / "cache" / "unzipped" / content_hash(path) / (path.stem.strip(".") or "zip")
    if not target.exists():
        unpack(path, target)
    return target


def unpack(archive: Path, target: Path, progress: Progress = quietly) -> None:
    """Unpack a zip into a folder, which appears only once it is complete."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with (
            zipfile.ZipFile(archive) as opened,
            tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as scratch,
        ):
            entries = opened.infolist()
            draft = Path(scratch, "draft")
            _check_size(archive, entries, shutil.disk_usage(scratch).free)
            _check_names(archive, opened)
            draft.mkdir()
            for entry in tracked(entries, f"Unpacking {archive.name}", progress):
                entry.filename = _name(entry)
                # `extract` drops drives and `..`, makes no links, and stops at the stated size.
                opened.extract(entry, draft)
            draft.replace(target)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise NadirError(
            f"{archive.name} is damaged, encrypted or not a zip; unpack it yourself."
        ) from error


def _check_size(archive: Path, entries: list[zipfile.ZipInfo], free: int) -> None:
    size = sum(entry.file_size for entry in entries)
    if size > MAX_UNPACKED or len(entries) > MAX_ENTRIES:
        raise NadirError(
            f"{archive.name} unpacks to over the limit of {MAX_UNPACKED // 2**30} GiB or "
            f"{MAX_ENTRIES:,} files; unpack it yourself and add the folder."
        )
    if size > free:
        raise NadirError(
            f"{archive.name} needs {size / 2**30:.1f} GiB, more than the disk has free."
        )


def _name(entry: zipfile.ZipInfo) -> str:
    """Return an entry's path. macOS writes UTF-8 without the flag, and old tools backslashes."""
    name = entry.filename.replace("\\", "/")
    try:
        return name if entry.flag_bits & UTF8_FLAG else name.encode("cp437").decode()
    except UnicodeError:
        return name


def _check_names(archive: Path, opened: zipfile.ZipFile) -> None:
    """Refuse garbled names where a label file lists images by name, since none would be found."""
    entries = opened.infolist()
    images = [entry for entry in entries if Path(entry.filename).suffix.lower() in IMAGE_SUFFIXES]
    if not (suffixes := {Path(entry.filename).suffix for entry in filter(_is_garbled, images)}):
        return
    # A file for each image has a name that is garbled alike, so it still pairs.
    stems = {Path(entry.filename).stem for entry in images}
    for entry in entries:
        if not entry.filename.lower().endswith(NAMING_FILES) or Path(entry.filename).stem in stems:
            continue
        content = opened.read(entry)
        if any(suffix.encode() in content for suffix in suffixes):
            raise NadirError(
                f"{archive.name} has file names that are not UTF-8; unpack it on the computer that "
                "made it and use the folder, or zip it again with UTF-8 names."
            )


def _is_garbled(entry: zipfile.ZipInfo) -> bool:
    is_plain = entry.flag_bits & UTF8_FLAG or entry.filename.isascii()
    return not is_plain and _name(entry) == entry.filename.replace("\\", "/")
