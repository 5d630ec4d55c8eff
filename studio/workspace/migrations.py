"""Bringing stored formats of older versions up to date, each in one step that a kill undoes."""

import json
import posixpath

from studio.datasets.revisions import CLASSES, Revisions


def migrate_revisions(store: Revisions, source: str) -> None:
    """Give version 1's revisions a basis. Their numbers, subjects and contents stay as they are.

    A subject was an image's path from the folder or file that was opened, and becomes its id.
    `source` is the path of that folder or file from the dataset's folder.
    """
    if store.version() != 1:
        return
    paths = image_paths(store, source)
    with store.transaction() as database:
        if database.execute("PRAGMA user_version").fetchone() != (1,):
            return
        database.execute("ALTER TABLE revisions ADD COLUMN basis TEXT NOT NULL DEFAULT '{}'")
        for subject, path in paths.items():
            basis = json.dumps({"path": path})
            database.execute("UPDATE revisions SET basis = ? WHERE subject = ?", (basis, subject))
        database.execute("PRAGMA user_version = 2")


def image_paths(store: Revisions, source: str) -> dict[str, str]:
    """Give by subject the path from the dataset's folder of each image edited in version 1."""
    return {
        subject: posixpath.normpath(posixpath.join(source, subject))
        for subject in store.subjects()
        if subject != CLASSES
    }
