"""An image's labels as the editor loads and saves them."""

from dataclasses import replace

import numpy as np

from backends.common.errors import NadirError
from studio.datasets.class_list import with_merged_classes, with_own_class
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.labels import MAX_BOXES, Labels, Role, checked_box
from studio.datasets.revisions import (
    CLASSES,
    FOLLOW_FILES,
    Basis,
    Conflict,
    Edit,
    Json,
    from_rows,
    to_rows,
)
from studio.workspace.datasets import overlay_of, revisions_of

LEVELS = {-1, 0, 1, 2}
"""Of occlusion and truncation, with -1 for unknown."""


def status_of(sample: Sample) -> str:
    return "done" if sample.done else "in progress" if sample.has_label_file else "unlabelled"


def load(dataset: Dataset, name: str) -> tuple[Edit, int]:
    """Give the image's present state, and the revision that a save must name as its base."""
    latest = revisions_of(dataset).latest(dataset.sample(name).id)
    if not latest:
        return as_in_files(dataset, name), 0
    return _edit_from(latest.content, dataset, name), latest.number


def load_revision(dataset: Dataset, name: str, number: int) -> Edit:
    """Give the image as one of its revisions left it. At 0, as the user's files have it."""
    content = revisions_of(dataset).at(dataset.sample(name).id, number)
    return _edit_from(content or FOLLOW_FILES, dataset, name)


def as_in_files(dataset: Dataset, name: str) -> Edit:
    sample = _unedited(dataset, name)
    rows = to_rows(sample.labels, overlay_of(dataset).original.class_keys)
    edit = Edit(rows, sample.done, finished=[list(box) for box in sample.finished])
    return with_merged_classes(edit, dataset.merged_keys)


def files_version(dataset: Dataset, name: str) -> str:
    """Name the image and its labels as the user's files have them, for `save` to be told."""
    basis = _present_basis(dataset, name)
    return f"{basis.image}:{basis.labels}"


def save(
    dataset: Dataset, name: str, edit: Edit, base: int, origin: str = "editor", seen: str = ""
) -> int:
    """Store a revision and give its number. Raises `Conflict` if `base` is not the latest.

    `seen` is the `files_version` that the edit started from, if that may be long ago.
    """
    id = dataset.sample(name).id
    store = revisions_of(dataset)
    content = _checked(edit, dataset, name)
    try:
        return store.save(id, content, base, origin, _basis(dataset, name, seen))
    except Conflict:
        # A save whose reply was lost is sent again, and is no conflict with itself.
        latest = store.latest(id)
        if latest and latest.content == content:
            return latest.number
        raise


def keep_edit(dataset: Dataset, name: str) -> int:
    """Let an image's edit stand although its files have changed. Gives the new revision."""
    id = dataset.sample(name).id
    store = revisions_of(dataset)
    latest = store.latest(id)
    if not latest:
        return 0
    basis = _present_basis(dataset, name)
    return store.save(id, latest.content, latest.number, "kept over changed files", basis)


def use_files(dataset: Dataset, id: str) -> int:
    """End the edits of the image with this id, which stay in its history. Gives the revision."""
    store = revisions_of(dataset)
    latest = store.latest(id)
    if not latest:
        return 0
    return store.save(id, FOLLOW_FILES, latest.number, "back to the files", latest.basis)


def _edit_from(content: Json, dataset: Dataset, name: str) -> Edit:
    if content == FOLLOW_FILES:
        return as_in_files(dataset, name)
    return with_merged_classes(Edit(**content), dataset.merged_keys)


def _unedited(dataset: Dataset, name: str) -> Sample:
    if sample := overlay_of(dataset).unedited(dataset.sample(name).id):
        return sample
    raise NadirError(f"{dataset.name} no longer has an image called {name}.")


def _present_basis(dataset: Dataset, name: str) -> Basis:
    return overlay_of(dataset).basis(_unedited(dataset, name))


def _basis(dataset: Dataset, name: str, seen: str) -> Basis:
    """Give what an edit rests on. Editing on does not settle a change to the files."""
    sample = dataset.sample(name)
    present = _present_basis(dataset, name)
    latest = revisions_of(dataset).latest(sample.id)
    if latest and latest.content != FOLLOW_FILES:
        hides = overlay_of(dataset).hidden_by(latest, _unedited(dataset, name))
        return latest.basis if hides else present
    if not seen:
        return present
    image, _, labels = seen.partition(":")
    label_file = present.label_file if labels == present.labels else "changed"
    return replace(present, image=image, labels=labels, label_file=label_file)


def _checked(edit: Edit, dataset: Dataset, name: str) -> Json:
    """Give an edit as it is stored, with every label under its own class."""
    if len(edit.labels) + len(edit.hidden) > MAX_BOXES:
        raise NadirError(f"An image may have at most {MAX_BOXES:,} boxes.")
    keys = [*dataset.class_keys, *dataset.merged_keys]
    try:
        labels = from_rows([*map(with_own_class, edit.labels), *edit.hidden], keys)
        for label in labels:
            checked_box(label.xyxy)
            if not np.isnan(label.corners).all() and not np.isfinite(label.corners).all():
                raise ValueError("an oriented box lacks a corner")
            if (label.class_id < 0) != (label.role in (Role.REGION, Role.OTHER)):
                raise ValueError("an object has no class")
        # Some files give percentages, and a label that was read must be possible to save.
        read = Labels.join([dataset.sample(name).labels, _unedited(dataset, name).labels])
        if not _levels(labels) <= LEVELS | _levels(read):
            raise ValueError("occlusion and truncation run from 0 to 2")
        dismissed = [checked_box(box) for box in edit.dismissed]
        negatives = [checked_box(box) for box in edit.negatives]
        finished = [_checked_region(box, dataset.sample(name)) for box in edit.finished]
    except KeyError as error:
        raise NadirError(f"These labels cannot be saved: {error} is unknown or missing.") from None
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise NadirError(f"These labels cannot be saved: {error}.") from None
    boxes = {"dismissed": dismissed, "negatives": negatives, "finished": finished}
    return {"labels": to_rows(labels, keys), "done": bool(edit.done), **boxes}


def _checked_region(box: list[float], sample: Sample) -> list[float]:
    left, top, right, bottom = checked_box(box)
    width, height = sample.size
    if not (0 <= left <= right - 1 <= width - 1 and 0 <= top <= bottom - 1 <= height - 1):
        raise ValueError("a finished region is empty or lies outside the image")
    return [left, top, right, bottom]


def _levels(labels: Labels) -> set[int]:
    return {*labels.occlusion.tolist(), *labels.truncation.tolist()}


def history(dataset: Dataset, name: str | None) -> list[Json]:
    """List the revisions of an image, or with None those of the classes, newest first."""
    subject = CLASSES if name is None else dataset.sample(name).id
    return [
        {"number": number, "time": time, "origin": origin}
        for number, time, origin in revisions_of(dataset).history(subject)
    ]
