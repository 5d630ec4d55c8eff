"""Every edit of a dataset's labels, kept apart from the user's own files, which are never written.

One SQLite file for each dataset holds a row for each edit. Rows are only ever added.
"""

import json
import math
import sqlite3
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import pydantic
from filelock import FileLock

from backends.common.errors import NadirError
from backends.common.files import atomic_write
from studio.datasets.labels import UNKNOWN, Label, Labels, Role

FORMAT_VERSION = 2
CLASSES = ""
"""The subject of the rows that hold the classes. Any other is an image's `Sample.id`."""
FOLLOW_FILES = {"follows_files": True}
"""The content that ends an image's edits: its labels are again whatever the user's files say."""
SCHEMA = f"""
CREATE TABLE revisions (
    number INTEGER PRIMARY KEY, subject TEXT NOT NULL, time TEXT NOT NULL,
    origin TEXT NOT NULL, content BLOB NOT NULL, basis TEXT NOT NULL DEFAULT '{{}}'
);
CREATE INDEX by_subject ON revisions (subject, number);
PRAGMA user_version = {FORMAT_VERSION};
"""
LATEST = "SELECT max(number) FROM revisions WHERE number > ? AND number <= ? GROUP BY subject"
Json = dict[str, Any]


class Conflict(NadirError):
    """Someone else saved since this edit's starting point."""


class StoreUnavailable(NadirError):
    """The revisions cannot be read or written now, through no fault of the edit."""


@pydantic.dataclasses.dataclass(frozen=True)
class Basis:
    """What the user's files held when a revision was made."""

    path: str = ""
    document: str = ""
    bytes: int = 0
    image: str = ""
    """The image's content hash."""
    labels: str = ""
    """A digest of the labels that were read for it. Empty until a migrated edit finds its image."""
    label_path: str = ""
    label_file: str = ""
    """The label file's content hash."""
    time: int = 0
    """When this was noted, in nanoseconds since 1970."""
    readers: str = ""
    """The version of the code that read it."""
    classes: dict[str, str] = field(default_factory=dict)
    """The files' name for each class key, in a revision of the classes."""


class Revision(NamedTuple):
    number: int
    content: Json
    basis: Basis


@dataclass(frozen=True)
class Edit:
    """An image's whole state. Labels name their class by its key, which renaming leaves alone."""

    labels: list[Json]
    done: bool
    dismissed: list[list[float]] = field(default_factory=list)
    """Boxes of proposals and doubts that the user turned down."""
    finished: list[list[float]] = field(default_factory=list)
    """Regions in which every object is labelled."""
    negatives: list[list[float]] = field(default_factory=list)
    """Those of `dismissed` that were proposed for one of the user's own classes."""
    hidden: list[Json] = field(default_factory=list)
    """The labels of removed classes, while the image is being edited. Stored among `labels`."""


class Revisions:
    def __init__(self, file: Path):
        self.file = file

    def version(self) -> int:
        """Give the file's format version, or 0 if there is no file."""
        return next((version for [version] in self._query("PRAGMA user_version")), 0)

    def newest(self) -> int:
        return next((n or 0 for [n] in self._query("SELECT max(number) FROM revisions")), 0)

    def subjects(self) -> list[str]:
        return [subject for [subject] in self._query("SELECT DISTINCT subject FROM revisions")]

    def latest(self, subject: str) -> Revision | None:
        last = "SELECT max(number) FROM revisions WHERE subject = ?"
        return self._revisions(f"number = ({last})", subject).get(subject)

    def history(self, subject: str) -> list[tuple[int, str, str]]:
        """List the number, time and origin of each of a subject's revisions, newest first."""
        query = "SELECT number, time, origin FROM revisions WHERE subject = ? ORDER BY number DESC"
        return self._query(query, subject)

    def at(self, subject: str, number: int) -> Json | None:
        revision = self._revisions("number = ?", number).get(subject)
        return revision.content if revision else None

    def revisions_of(self, subject: str, up_to: int) -> list[Revision]:
        """List a subject's revisions up to a number, oldest first."""
        found = self._select("subject = ? AND number <= ? ORDER BY number", subject, up_to)
        return [revision for _, revision in found]

    def changes(self, after: int, up_to: int) -> dict[str, Revision]:
        """Give the last revision of each subject that changed between two revisions."""
        return self._revisions(f"number IN ({LATEST})", after, up_to)

    def bases(self) -> dict[str, Basis]:
        """Give the basis of each edited image's last revision."""
        query = f"SELECT subject, basis FROM revisions WHERE number IN ({LATEST}) AND subject != ''"
        with self._reporting():
            rows = self._query(query, 0, self.newest())
            return {subject: Basis(**json.loads(basis)) for subject, basis in rows}

    def save(
        self, subject: str, content: Json, base: int, origin: str, basis: Basis | None = None
    ) -> int:
        """Add a revision and give its number, unless the subject has one newer than `base`."""
        blob = zlib.compress(json.dumps(content, allow_nan=False).encode(), 1)
        now = datetime.now(UTC).isoformat(timespec="seconds")
        self._create()
        with self.transaction() as database:
            # One statement, so that the check and the write cannot be separated.
            added = database.execute(
                "INSERT INTO revisions (subject, time, origin, content, basis) "
                "SELECT ?, ?, ?, ?, ? "
                "WHERE NOT EXISTS (SELECT 1 FROM revisions WHERE subject = ? AND number > ?)",
                (subject, now, origin, blob, json.dumps(asdict(basis or Basis())), subject, base),
            )
            if not added.rowcount:
                what = "This image" if subject else "The class list"
                raise Conflict(f"{what} was changed elsewhere in the meantime.")
            return int(added.lastrowid or 0)

    def complete(self, bases: Mapping[str, Basis]) -> None:
        """Give migrated revisions the basis that they were stored without."""
        rows = [(json.dumps(asdict(basis)), subject) for subject, basis in bases.items()]
        with self.transaction() as database:
            database.executemany(
                "UPDATE revisions SET basis = ? "
                "WHERE subject = ? AND ifnull(json_extract(basis, '$.labels'), '') = ''",
                rows,
            )

    def copy_to(self, file: Path, up_to: int) -> None:
        """Start another dataset's history with this one's first revisions."""
        with (
            self._opened() as database,
            atomic_write(file) as draft,
            closing(sqlite3.connect(draft)) as copy,
        ):
            database.backup(copy)
            copy.execute("DELETE FROM revisions WHERE number > ?", [up_to])
            copy.commit()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Hold the write lock, and store all of the block's changes or none."""
        with self._opened() as database, database:
            database.execute("BEGIN IMMEDIATE")
            yield database

    def _create(self) -> None:
        """Make the file appear with its table, so that an empty one is always a damaged one."""
        if self.file.exists():
            return
        with self._reporting(), FileLock(self.file.with_suffix(".lock")):
            if not self.file.exists():
                with atomic_write(self.file) as draft, closing(sqlite3.connect(draft)) as database:
                    database.executescript(SCHEMA)

    def _revisions(self, condition: str, *values: object) -> dict[str, Revision]:
        return dict(self._select(condition, *values))

    def _select(self, condition: str, *values: object) -> list[tuple[str, Revision]]:
        columns = "subject, number, content, basis"
        rows = self._query(f"SELECT {columns} FROM revisions WHERE {condition}", *values)
        with self._reporting():
            return [
                (
                    subject,
                    Revision(n, json.loads(zlib.decompress(blob)), Basis(**json.loads(basis))),
                )
                for subject, n, blob, basis in rows
            ]

    def _query(self, query: str, *values: object) -> list[Any]:
        if not self.file.exists():
            return []
        with self._opened() as database:
            return database.execute(query, values).fetchall()

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        with self._reporting(), closing(sqlite3.connect(self.file, timeout=30)) as database:
            [version] = database.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise NadirError(f"{self.file} was written by a newer Nadir; upgrade to open it.")
            if not version:
                raise sqlite3.DatabaseError("it is empty")
            yield database

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.OperationalError, OSError) as error:
            raise StoreUnavailable(f"The labels in {self.file} cannot be used: {error}.") from error
        except (sqlite3.DatabaseError, zlib.error, ValueError) as error:
            reason = str(error).splitlines()[0]
            raise StoreUnavailable(
                f"{self.file}, which holds this dataset's label edits, is damaged ({reason}); "
                "restore it from a backup, or move it away to go on without those edits."
            ) from error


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
    if not math.isnan(label.area):
        row["area"] = label.area
    if not math.isnan(label.corners[0]):
        row["corners"] = label.corners
    if label.track_id != UNKNOWN:
        row["track_id"] = label.track_id
    return row


def from_rows(rows: list[Json], keys: list[str]) -> Labels:
    ids: dict[str | None, int] = {None: UNKNOWN, **{key: i for i, key in enumerate(keys)}}
    return Labels.of(_label(row, ids) for row in rows)


def _label(row: Json, ids: dict[str | None, int]) -> Label:
    optional = {name: row[name] for name in Label._fields[3:] if name in row}
    return Label(row["box"], ids[row["class"]], Role[row["role"].upper()], **optional)
