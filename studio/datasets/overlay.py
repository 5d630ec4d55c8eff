"""Laying a dataset's revisions over the labels in the user's files."""

from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from studio.common.words import counted
from studio.datasets.basis import basis_of, change_since
from studio.datasets.dataset import Dataset, Sample, normalise_class_name
from studio.datasets.index import Index, read_index
from studio.datasets.revisions import (
    CLASSES,
    FOLLOW_FILES,
    Basis,
    Json,
    Revision,
    Revisions,
    from_rows,
)

NAMED_IN_A_NOTE = 3


class Overlay:
    """One reading of a dataset, at any revision. Moving on a revision reads only what is new."""

    def __init__(
        self, original: Dataset, store: Revisions, folder: Path, index_file: Path, readers: str
    ):
        self.original = original
        self.store = store
        self.folder = folder
        self.index_file = index_file
        self.readers = readers
        self._start_again()

    def _start_again(self) -> None:
        self._dataset = self.original
        self._edits: dict[str, Revision] = {}
        self._classes: Revision | None = None
        self._edited: dict[str, tuple[Sample, str]] = {}
        """By id, each edited sample and what its edit hides."""

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {sample.id: position for position, sample in enumerate(self.original.samples)}

    def unedited(self, id: str) -> Sample | None:
        return self.original.samples[self._positions[id]] if id in self._positions else None

    def basis(self, sample: Sample) -> Basis:
        """Describe an unedited sample's files, to be stored with an edit of it."""
        return basis_of(sample, self.original.class_keys, self.folder, self.readers)

    def at(self, revision: int) -> Dataset:
        if revision == 0:
            return self.original
        past = copy(self)
        past._start_again()
        return past._advance(revision)

    def newest(self) -> Dataset:
        revision = self.store.newest()
        if revision < self._dataset.revision:
            self._start_again()
        return self._dataset if revision == self._dataset.revision else self._advance(revision)

    def missing_images(self) -> dict[str, str]:
        """Give by last path the id of each edited image that is gone, not just in another split."""
        absent = (id for id in self._edits if id not in self._positions)
        paths = {self._index.get(id, self._edits[id].basis).path: id for id in absent}
        return {path: id for path, id in paths.items() if not (self.folder / path).exists()}

    @cached_property
    def _index(self) -> Index:
        return read_index(self.index_file, {})

    def _advance(self, revision: int) -> Dataset:
        changes = self.store.changes(self._dataset.revision, revision)
        self._classes = changes.pop(CLASSES, self._classes)
        self._complete_bases(changes)
        for id, change in changes.items():
            self._edited.pop(id, None)
            self._edits.pop(id, None)
            if change.content != FOLLOW_FILES:
                self._edits[id] = change
        names, merged = self._class_names()
        keys = list(names)
        before = self._dataset.class_keys
        if keys[: len(before)] != before or merged != self._dataset.merged_keys:
            self._edited.clear()
        samples = list(self.original.samples)
        for id, edit in self._edits.items():
            if id in self._positions:
                position = self._positions[id]
                if id not in self._edited:
                    self._edited[id] = self._apply(edit, samples[position], keys, merged)
                samples[position] = self._edited[id][0]
        outdated = {sample.name: hidden for sample, hidden in self._edited.values() if hidden}
        self._dataset = replace(
            self.original,
            classes=list(names.values()),
            first_names=keys,
            merged_keys=merged,
            class_numbers=_extended(self.original.class_numbers, len(keys)),
            samples=samples,
            revision=revision,
            outdated=outdated,
            notes=[*self.original.notes, *self._notes(sorted(outdated))],
        )
        return self._dataset

    def _apply(
        self, edit: Revision, sample: Sample, keys: list[str], merged: dict[str, str]
    ) -> tuple[Sample, str]:
        labels = from_rows(with_merged_classes(edit.content["labels"], merged), keys)
        edited = replace(
            sample,
            labels=labels,
            done=edit.content["done"],
            has_label_file=True,
            finished=edit.content.get("finished", ()),
            rejected=edit.content.get("dismissed", ()),
        )
        return edited, change_since(edit.basis, sample, labels, keys, self.folder, self.readers)

    def _complete_bases(self, changes: dict[str, Revision]) -> None:
        """Take the files as they are now for the basis of migrated edits, which have none."""
        bases = {
            id: self.basis(sample)
            for id, change in changes.items()
            if not change.basis.labels and (sample := self.unedited(id))
        }
        if bases:
            self.store.complete(bases)

    def _class_names(self) -> tuple[dict[str, str], dict[str, str]]:
        """Give each class's name by its key, and the keys that were merged into others."""
        names = dict(zip(self.original.class_keys, self.original.classes, strict=True))
        added = {}
        if self._classes:
            in_files = self._classes.basis.classes
            for key, name in self._classes.content.items():
                # The files may rename or drop a class, as long as it was not renamed here.
                if key in names and name != in_files.get(key, key):
                    names[key] = name
                elif key not in names and key not in in_files:
                    added[key] = name
        # The files may have lost a class that an edit still uses.
        stored = self._classes.content if self._classes else {}
        applied = (edit for id, edit in self._edits.items() if id in self._positions)
        used = {row["class"]: None for edit in applied for row in edit.content["labels"]}
        added |= {key: stored.get(key, key) for key in used if key and key not in names}
        key_of = {normalise_class_name(name): key for key, name in names.items()}
        merged = {
            key: key_of[normalise_class_name(name)]
            for key, name in added.items()
            if normalise_class_name(name) in key_of
        }
        return names | {key: name for key, name in added.items() if key not in merged}, merged

    def _notes(self, outdated: list[str]) -> list[str]:
        notes = []
        if outdated:
            notes.append(
                f"Edits made in Nadir stand for {counted(len(outdated), 'image')} whose file or "
                f"label file has since been changed ({_some(outdated)}); choose between the edits "
                "and the files in Annotate, or with `nadir edits`."
            )
        if gone := sorted(self.missing_images()):
            notes.append(
                f"The edits of {counted(len(gone), 'missing image')} are left out ({_some(gone)}); "
                "put the images back, or set the edits aside with `nadir edits --use-files`."
            )
        return notes


def with_merged_classes(rows: list[Json], merged: dict[str, str]) -> list[Json]:
    if not merged:
        return rows
    return [row | {"class": merged.get(row["class"], row["class"])} for row in rows]


def _extended(numbers: list[int] | None, count: int) -> list[int] | None:
    """Number the classes that were added in Nadir after the files' own."""
    if not numbers:
        return numbers
    return [*numbers, *(max(numbers) + 1 + i for i in range(count - len(numbers)))]


def _some(names: list[str]) -> str:
    more = len(names) - NAMED_IN_A_NOTE
    return ", ".join(names[:NAMED_IN_A_NOTE]) + (f" and {more:,} more" if more > 0 else "")
