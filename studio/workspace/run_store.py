"""`runs.json`: the runs that were given a name or settings, and models' former names."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from backends.common.errors import NadirError
from backends.common.files import write_text
from studio.workspace.home import home

FORMAT_VERSION = 1


class StoredRun(BaseModel):
    name: str
    source: str = ""
    """A model's name, or a path outside the workspace."""
    upload: str = ""
    """In place of a source, a folder in `predictions/`, so that the workspace can be moved."""
    classes: str = ""
    scale: float | None = None
    whole_image: bool = False
    group: str = ""
    thorough: bool = False


class Versioned(BaseModel):
    format_version: int


class RunStore(Versioned):
    runs: dict[str, StoredRun]
    """By id."""
    renamed_models: dict[str, str] = {}
    """The present name for each former one, so that a link to a model outlives a rename."""


def read_store() -> RunStore:
    file = home() / "runs.json"
    if not file.exists():
        return RunStore(format_version=FORMAT_VERSION, runs={})
    content = file.read_bytes()
    try:
        if Versioned.model_validate_json(content).format_version > FORMAT_VERSION:
            raise NadirError(f"{file} was written by a newer Nadir; upgrade to open it.")
        return RunStore.model_validate_json(content)
    except ValidationError:
        raise NadirError(
            f"{file} is damaged; restore it from a backup, or delete it, which keeps your models "
            "and predictions but loses the names and settings of their runs."
        ) from None


@contextmanager
def changing_store() -> Iterator[RunStore]:
    """Give the store to one process at a time, and write it if the block succeeds."""
    home().mkdir(parents=True, exist_ok=True)
    with FileLock(home() / "runs.lock"):
        store = read_store()
        yield store
        write_text(home() / "runs.json", store.model_dump_json(indent=1))
