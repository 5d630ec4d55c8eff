"""Every edit of a dataset's labels, kept apart from the user's own files, which are never written.

One SQLite file for each dataset holds a row for each edit. Rows are only ever added.
"""

import json
import math
import os
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from backends.common.errors import NadirError
from studio.datasets.dataset import Dataset
from studio.datasets.labels import UNKNOWN, Label, Labels, Role

FORMAT_VERSION = 1
CLASSES = ""
"""The subject of the rows that hold the classes. Any other is an image's `Dataset.key_of`."""
SCHEMA = f"""
CREATE TABLE IF NOT EXISTS revisions (
    number INTEGER PRIMARY KEY, subject TEXT NOT NULL, time TEXT NOT NULL,
    origin TEXT NOT NULL, content BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS by_subject ON revisions (subject, number);
PRAGMA user_version = {FORMAT_VERSION};
"""
Json = dict[str, Any]


class Conflict(NadirError):
    """Someone else saved since this edit's starting point."""


class Revision(NamedTuple):
    number: int
    content: Json


@dataclass(frozen=True)
class Edit:
    """An image's whole state. Labels name their class by its key, which renaming leaves alone."""

    labels: list[Json]
    done: bool
    dismissed: list[list[float]] = field(default_factory=list)
    """Boxes of proposals and doubts that the user turned down."""


class Revisions:
    def __init__(self, file: Path):
        self.file = file

    def newest(self) -> int:
        return int(next(iter(self._query("SELECT max(number) FROM revisions")), [0])[0] or 0)

    def latest(self, subject: str) -> Revision | None:
        query = (
            "SELECT number, content FROM revisions WHERE subject = ? ORDER BY number DESC LIMIT 1"
        )
        return next((Revision(n, _unpack(blob)) for n, blob in self._query(query, subject)), None)

    def history(self, subject: str) -> list[tuple[int, str, str]]:
        """The number, time and origin of each of a subject's revisions, newest first."""
        query = "SELECT number, time, origin FROM revisions WHERE subject = ? ORDER BY number DESC"
        return self._query(query, subject)

    def at(self, subject: str, number: int) -> Json | None:
        query = "SELECT content FROM revisions WHERE subject = ? AND number = ?"
        return next((_unpack(blob) for [blob] in self._query(query, subject, number)), None)

    def changes(self, after: int, up_to: int) -> dict[str, Json]:
        """The last content of each subject that changed between two revisions."""
        last = "SELECT max(number) FROM revisions WHERE number > ? AND number <= ? GROUP BY subject"
        query = f"SELECT subject, content FROM revisions WHERE number IN ({last})"
        return {subject: _unpack(blob) for subject, blob in self._query(query, after, up_to)}

    def save(self, subject: str, content: Json, base: int, origin: str) -> int:
        """Add a revision, unless the subject has one newer than `base`. Gives its number."""
        blob = zlib.compress(json.dumps(content, allow_nan=False).encode(), 1)
        now = datetime.now(UTC).isoformat(timespec="seconds")
        with self._opened() as database, database:
            # One statement, so that the check and the write cannot be separated.
            added = database.execute(
                "INSERT INTO revisions (subject, time, origin, content) SELECT ?, ?, ?, ? "
                "WHERE NOT EXISTS (SELECT 1 FROM revisions WHERE subject = ? AND number > ?)",
                (subject, now, origin, blob, subject, base),
            )
            if not added.rowcount:
                raise Conflict(
                    f"{subject or 'The class list'} was changed elsewhere in the meantime."
                )
            return int(added.lastrowid or 0)

    def _query(self, query: str, *values: object) -> list[Any]:
        if not self.file.exists():
            return []
        with self._opened() as database:
            return database.execute(query, values).fetchall()

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            self.file.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.file, timeout=30)) as database:
                [version] = database.execute("PRAGMA user_version").fetchone()
                if version > FORMAT_VERSION:
                    raise NadirError(
                        f"{self.file} was written by a newer Nadir; upgrade to open it."
                    )
                if not version:
                    database.executescript(SCHEMA)
                yield database
        except (sqlite3.Error, OSError) as error:
            raise NadirError(
                f"The labels in {self.file.parent} cannot be used: {error}."
            ) from error


def _unpack(blob: bytes) -> Json:
    return dict(json.loads(zlib.decompress(blob)))


def revised(dataset: Dataset, store: Revisions, up_to: int | None = None) -> Dataset:
    """The dataset with the edits that it does not yet include."""
    up_to = store.newest() if up_to is None else up_to
    if up_to == dataset.revision:
        return dataset
    changes = store.changes(dataset.revision, up_to)
    names = dict(zip(dataset.class_keys, dataset.classes, strict=True)) | changes.pop(CLASSES, {})
    # The source files may have lost a class that an edit still uses.
    used = (row["class"] for edit in changes.values() for row in edit["labels"] if row["class"])
    names |= {key: key for key in used if key not in names}
    keys, samples = list(names), []
    edits = {Path(os.path.normpath(dataset.source / key)): edit for key, edit in changes.items()}
    for sample in dataset.samples:
        if edit := edits.get(sample.path):
            labels = from_rows(edit["labels"], keys)
            sample = replace(sample, labels=labels, done=edit["done"], has_label_file=True)
        samples.append(sample)
    numbers = dataset.class_numbers
    if numbers:
        numbers = [*numbers, *(max(numbers) + 1 + i for i in range(len(keys) - len(numbers)))]
    return replace(
        dataset, classes=list(names.values()), first_names=keys, class_numbers=numbers,
        samples=samples, revision=up_to,
    )  # fmt: skip


def to_rows(labels: Labels, keys: list[str]) -> list[Json]:
    return [_row(label, keys) for label in labels]


def _row(label: Label, keys: list[str]) -> Json:
    row: Json = {
        "box": label.xyxy,
        "class": None if label.class_id == UNKNOWN else keys[label.class_id],
        "role": Role(label.role).name.lower(),
        "occlusion": label.occlusion,
        "truncation": label.truncation,
        "proposed_by": label.proposed_by,
    }
    row |= {} if math.isnan(label.area) else {"area": label.area}
    return row | ({} if math.isnan(label.corners[0]) else {"corners": label.corners})


def from_rows(rows: list[Json], keys: list[str]) -> Labels:
    ids: dict[str | None, int] = {None: UNKNOWN, **{key: i for i, key in enumerate(keys)}}
    optional = Label._fields[3:]
    return Labels.of(
        Label(
            row["box"], ids[row["class"]], Role[row["role"].upper()],
            **{name: row[name] for name in optional if name in row},
        )
        for row in rows
    )  # fmt: skip
