"""The attributes that the address slices by. A table is uploaded, as a link may name no path."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from fastapi import APIRouter, UploadFile

from backends.common.errors import NadirError
from backends.common.files import atomic_write
from studio.ui.choice import Choice
from studio.ui.downloads import file_name
from studio.workspace.home import home

if TYPE_CHECKING:
    from studio.evaluation.study import Study

router = APIRouter()


def sources_of(choice: Choice) -> list[str]:
    return choice.options.get("slice", "").splitlines()


def sliced(study: "Study", sources: Sequence[str]) -> "Study":
    return study.sliced_by(*map(_source, sources)) if sources else study


def _source(text: str) -> str | Path:
    from studio.evaluation.attributes import TABLE_SUFFIXES

    if not text.lower().endswith(TABLE_SUFFIXES):
        return text
    kept = {file.name: file for file in (home() / "attributes").glob("*")}
    if text not in kept:
        raise NadirError(f"The table {text} has not been added here; choose its file.")
    return kept[text]


@router.post("/attributes")
def keep_table(file: UploadFile) -> dict[str, str]:
    """Keep a table of attributes, under a name that its content decides."""
    from studio.evaluation.attributes import TABLE_SUFFIXES

    given = Path(file.filename or "")
    if given.suffix.lower() not in TABLE_SUFFIXES:
        raise NadirError(f"{given.name} is not a CSV file; save the sheet as CSV UTF-8.")
    content = file.file.read()
    name = file_name(given.stem, hashlib.sha256(content).hexdigest()[:6]) + given.suffix
    with atomic_write(home() / "attributes" / name) as draft:
        draft.write_bytes(content)
    return {"source": name}
