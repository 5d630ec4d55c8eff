"""An image's labels as the editor loads and saves them."""

from dataclasses import asdict

from backends.common.errors import NadirError
from studio.datasets.dataset import Dataset, Sample, normalise_class_name
from studio.datasets.labels import MAX_BOXES, Role, checked_box
from studio.datasets.revisions import CLASSES, Conflict, Edit, Json, from_rows, to_rows
from studio.workspace.datasets import revisions_of

MAX_CLASS_NAME = 80


def status_of(sample: Sample) -> str:
    return "done" if sample.done else "in progress" if sample.has_label_file else "unlabelled"


def load(dataset: Dataset, name: str) -> tuple[Edit, int]:
    """The image's present state, and the revision that a save must name as its base."""
    sample = dataset.sample(name)
    if latest := revisions_of(dataset).latest(dataset.key_of(name)):
        return Edit(**latest.content), latest.number
    return Edit(to_rows(sample.labels, dataset.class_keys), sample.done), 0


def save(dataset: Dataset, name: str, edit: Edit, base: int, origin: str = "editor") -> int:
    """Gives the new revision's number. Raises `Conflict` if `base` is no longer the latest."""
    key = dataset.key_of(name)
    content, store = asdict(_checked(edit, dataset.class_keys)), revisions_of(dataset)
    try:
        return store.save(key, content, base, origin)
    except Conflict:
        # A save whose reply was lost is sent again, and is no conflict with itself.
        latest = store.latest(key)
        if latest and latest.content == content:
            return latest.number
        raise


def _checked(edit: Edit, keys: list[str]) -> Edit:
    if len(edit.labels) > MAX_BOXES:
        raise NadirError(f"An image may have at most {MAX_BOXES:,} boxes.")
    try:
        labels = from_rows(edit.labels, keys)
        for label in labels:
            checked_box(label.xyxy)
            if (label.class_id < 0) != (label.role in (Role.REGION, Role.OTHER)):
                raise ValueError("an object has no class")
            if not {label.occlusion, label.truncation} <= {-1, 0, 1, 2}:
                raise ValueError("occlusion and truncation run from 0 to 2")
        dismissed = [checked_box(box) for box in edit.dismissed]
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise NadirError(f"These labels cannot be saved: {error}.") from None
    return Edit(to_rows(labels, keys), bool(edit.done), dismissed)


def history(dataset: Dataset, name: str) -> list[Json]:
    key = dataset.key_of(name)
    return [
        {"number": number, "time": time, "origin": origin}
        for number, time, origin in revisions_of(dataset).history(key)
    ]


def name_class(dataset: Dataset, name: str, key: str | None = None) -> str:
    """Add a class, or rename the one with this key. Gives its key."""
    name, names = (
        " ".join(name.split()),
        dict(zip(dataset.class_keys, dataset.classes, strict=True)),
    )
    if not 0 < len(name) <= MAX_CLASS_NAME:
        raise NadirError(f"A class needs a name of 1 to {MAX_CLASS_NAME} characters.")
    same = next(
        (
            k
            for k, known in names.items()
            if normalise_class_name(known) == normalise_class_name(name)
        ),
        None,
    )
    if key is None and same:
        return same
    if key is not None and (key not in names or same not in (None, key)):
        raise NadirError(f"A class is already called {name}; choose another name.")
    if key is None:
        key = name if name not in names else f"{name} {dataset.revision + 1}"
    revisions_of(dataset).save(CLASSES, names | {key: name}, dataset.revision, "editor")
    return key
