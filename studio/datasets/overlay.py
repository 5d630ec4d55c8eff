"""Laying a dataset's revisions over the labels in the user's files."""

from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from studio.common.words import counted
from studio.datasets.basis import basis_of, change_since
from studio.datasets.class_list import ClassList, names_by_key
from studio.datasets.dataset import Dataset, Sample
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
        self._class_revisions: list[Revision] = []
        self.classes = ClassList(names_by_key(self.original), {})
        self._samples = self.original.samples
        """The files' samples, numbered by the present classes."""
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
        if changes.pop(CLASSES, None):
            self._class_revisions = self.store.revisions_of(CLASSES, revision)
        self._complete_bases(changes)
        for id, change in changes.items():
            self._edited.pop(id, None)
            self._edits.pop(id, None)
            if change.content != FOLLOW_FILES:
                self._edits[id] = change
        self._update_classes()
        samples = list(self._samples)
        for id, edit in self._edits.items():
            if id in self._positions:
                if id not in self._edited:
                    self._edited[id] = self._apply(edit, self.original.samples[self._positions[id]])
                samples[self._positions[id]] = self._edited[id][0]
        outdated = {sample.name: hidden for sample, hidden in self._edited.values() if hidden}
        self._dataset = replace(
            self._with_classes(),
            samples=samples,
            revision=revision,
            outdated=outdated,
            notes=[*self.original.notes, *self._notes(sorted(outdated))],
        )
        return self._dataset

    def _update_classes(self) -> None:
        applied = (edit for id, edit in self._edits.items() if id in self._positions)
        used = {row["class"]: None for edit in applied for row in edit.content["labels"]}
        stored = self._class_revisions[-1] if self._class_revisions else None
        before = self.classes
        self.classes = ClassList.of(self.original, stored, filter(None, used))
        appended = list(self.classes.names)[: len(before.names)] == list(before.names)
        if appended and self.classes.merged == before.merged:
            return
        self._edited.clear()
        self._samples = self.original.samples
        if self.classes.merged.keys() & self.original.class_keys:
            self._samples = [self.classes.applied(sample) for sample in self._samples]

    def _with_classes(self) -> Dataset:
        """Give the files' dataset with all that describes the present classes."""
        classes = self.classes
        in_files = self.original.class_keys
        added = [key for key in classes.present if key not in in_files]
        keys = [*in_files, *added]
        numbers = _extended(self.original.class_numbers, len(keys))
        number_of = dict(zip(keys, numbers or [], strict=False))
        numbered = [(number_of.get(k), classes.name_now(k) or classes.names[k]) for k in keys]
        return replace(
            self.original,
            classes=list(classes.present.values()),
            first_names=list(classes.present),
            class_numbers=numbers and [number_of[key] for key in classes.present],
            merged_keys=classes.merged,
            former_names=classes.former_names(self._earlier_classes()),
            added_keys=added,
            numbered_classes=numbered if len(keys) > len(classes.present) else [],
        )

    def _earlier_classes(self) -> list[Json]:
        return [names_by_key(self.original), *(each.content for each in self._class_revisions)]

    def hidden_by(self, edit: Revision, sample: Sample) -> str:
        """Say what an edit hides of an unedited sample's files, or give "" if nothing."""
        return self._apply(edit, sample)[1]

    def _apply(self, edit: Revision, sample: Sample) -> tuple[Sample, str]:
        keys = list(self.classes.names)
        labels = from_rows(edit.content["labels"], keys)
        edited = replace(
            sample,
            labels=labels,
            done=edit.content["done"],
            has_label_file=True,
            finished=edit.content.get("finished", ()),
            rejected=edit.content.get("dismissed", ()),
            negatives=edit.content.get("negatives", ()),
        )
        hidden = change_since(edit.basis, sample, labels, keys, self.folder, self.readers)
        return self.classes.applied(edited), hidden

    def _complete_bases(self, changes: dict[str, Revision]) -> None:
        """Take the files as they are now for the basis of migrated edits, which have none."""
        bases = {
            id: self.basis(sample)
            for id, change in changes.items()
            if not change.basis.labels and (sample := self.unedited(id))
        }
        if bases:
            self.store.complete(bases)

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
        for name, meant, other in self.classes.reused_names(self._earlier_classes()):
            notes.append(
                f"The class {other} was once called {name}, but a model's {name} now counts as "
                f"the class {meant}; for a model that means {other} by it, restore the old names."
            )
        return notes


def _extended(numbers: list[int] | None, count: int) -> list[int] | None:
    """Number the classes that were added in Nadir after the files' own."""
    if not numbers:
        return numbers
    return [*numbers, *(max(numbers) + 1 + i for i in range(count - len(numbers)))]


def _some(names: list[str]) -> str:
    more = len(names) - NAMED_IN_A_NOTE
    return ", ".join(names[:NAMED_IN_A_NOTE]) + (f" and {more:,} more" if more > 0 else "")
