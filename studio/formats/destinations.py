"""Where reports, figures and tables may be written: over nothing but an earlier one."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from backends.common.errors import NadirError
from backends.common.files import draft_folder, replace_path

SUMMARY = "summary.json"
TABLES = (
    "scores",
    "per-class",
    "attributes",
    "images",
    "calibration",
    "counts",
    "slices",
    "costs",
    "objects",
    "detections",
    "a-detections",
    "b-detections",
)
FIGURE_SIGNATURE = "Nadir figure"
FIGURE_KINDS = ("pdf", "svg", "png")
OPENINGS = {
    "report": r'\s*<!doctype html>.*<body class="nadir">',
    "latex": r"% Needs \\usepackage\{booktabs\}\.\n",
    "csv": "\ufeffname,seeds,AP,AP sd,",
    "summary": r'\{\n "dataset": [^\n]*\n "label_revision": ',
    "table": "\ufeff(left,top,right,bottom,[^\n]*,row,|[^\n]*,protocol[,\n])",
    "pdf": r"%PDF-",
    "svg": rf"<\?xml [^\n]*\n<!DOCTYPE svg .*<dc:title>{FIGURE_SIGNATURE}</dc:title>",
    "png": f"\ufffdPNG.*tEXtSoftware\0{FIGURE_SIGNATURE}",
}
"""How each kind of file begins. This travels with the file, where a record of it would not."""
OPENING_LENGTH = 2**16


def check_file(path: Path, kind: str) -> None:
    """Refuse a path that holds anything but an earlier file of this kind, or an empty one."""
    if path.exists() and not _is_replaceable(path, kind):
        raise NadirError(f"The results would replace {path}; choose another name.")


def check_figure(path: Path) -> None:
    """Refuse a path that names no figure's format, or holds anything but an earlier figure."""
    if (kind := path.suffix.lower().removeprefix(".")) not in FIGURE_KINDS:
        raise NadirError(f"{path.name} must end in .pdf, .svg or .png.")
    check_file(path, kind)


def check_tables(folder: Path) -> None:
    """Refuse a folder that can hold no study's tables, before the study is scored."""
    if folder.is_file():
        raise NadirError(f"{folder} is a file; give a folder for the tables.")
    if (folder / SUMMARY).exists() and not _is_own_table(folder / SUMMARY):
        raise _would_replace(folder / SUMMARY)


@contextmanager
def replacing_tables(folder: Path) -> Iterator[Path]:
    """Give a hidden folder to fill, whose files then take the place of an earlier study's."""
    check_tables(folder)
    with draft_folder(folder) as draft:
        yield draft
        # The summary goes first, since it is what shows the tables beside it to be Nadir's.
        written = sorted(draft.iterdir(), key=lambda file: file.name != SUMMARY)
        for target in (folder / file.name for file in written):
            if target.exists() and not _is_own_table(target):
                raise _would_replace(target)
        for earlier in own_tables(folder):
            earlier.unlink()
        for file in written:
            replace_path(file, folder / file.name)


def own_tables(folder: Path) -> list[Path]:
    """List the files of an earlier study in a folder, with its summary last."""
    names = [*(f"{name}.csv" for name in TABLES), SUMMARY]
    return [folder / name for name in names if _is_own_table(folder / name)]


def _is_own_table(path: Path) -> bool:
    has_summary = _begins_as(path.with_name(SUMMARY), "summary")
    return has_summary and (path.name == SUMMARY or _begins_as(path, "table"))


def _is_replaceable(path: Path, kind: str) -> bool:
    if path.is_file() and not path.stat().st_size:
        return True
    return _begins_as(path, kind) and (kind != "pdf" or _is_signed_pdf(path))


def _is_signed_pdf(path: Path) -> bool:
    """Look for the creator's name, which a PDF has near its end."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - OPENING_LENGTH))
        return f"/Creator ({FIGURE_SIGNATURE})".encode() in file.read()


def _begins_as(path: Path, kind: str) -> bool:
    if not path.is_file():
        return False
    with path.open(encoding="utf-8", errors="replace") as file:
        return bool(re.match(OPENINGS[kind], file.read(OPENING_LENGTH), re.DOTALL))


def _would_replace(path: Path) -> NadirError:
    return NadirError(
        f"The tables would replace {path.name} in {path.parent}; choose another folder."
    )
