"""Adding, renaming, merging and removing a dataset's classes. Each change is a revision."""

from backends.common.errors import NadirError
from studio.common.words import counted
from studio.datasets.class_keys import free_key
from studio.datasets.class_list import names_by_key
from studio.datasets.dataset import Dataset, normalise_class_name
from studio.datasets.revisions import CLASSES, Basis, Json
from studio.workspace.datasets import overlay_of, revisions_of

MAX_CLASS_NAME = 80


def name_class(dataset: Dataset, name: str, key: str | None = None) -> str:
    """Add a class, or rename the one with this key. Gives its key."""
    name = " ".join(name.split())
    if not 0 < len(name) <= MAX_CLASS_NAME:
        raise NadirError(f"A class needs a name of 1 to {MAX_CLASS_NAME} characters.")
    names = names_by_key(dataset)
    alike = (k for k in names if normalise_class_name(names[k]) == normalise_class_name(name))
    same = next(alike, None)
    if key is None:
        key = same or free_key(name, {*names, *dataset.merged_keys})
        if not same:
            _change(dataset, {key: name}, f"added {name}")
    elif same not in (None, key):
        raise NadirError(f"A class is already called {name}; choose another name, or merge them.")
    elif name != _name_of(dataset, key):
        _change(dataset, {key: name}, f"renamed {names[key]} to {name}")
    return key


def merge_class(dataset: Dataset, key: str, into: str | None) -> str:
    """Give a class's labels to another class, or with None remove both. Says what was done."""
    name = _name_of(dataset, key)
    if key == into:
        raise NadirError(f"{name} cannot be merged into itself; choose another class.")
    done = f"removed {name}" if into is None else f"merged {name} into {_name_of(dataset, into)}"
    class_id = dataset.class_keys.index(key)
    count = sum(int((s.labels.class_id == class_id).sum()) for s in dataset.samples if s.box_count)
    _change(dataset, {key: {"name": name, "into": into}}, done)
    return f"{done[0].upper()}{done[1:]}, with its {counted(count, 'label')}."


def restore_classes(dataset: Dataset, number: int) -> None:
    """Make the classes as they were at a revision of the dataset. Those added since stay."""
    store = revisions_of(dataset)
    overlay = overlay_of(dataset)
    in_files = names_by_key(overlay.original)
    earlier = store.revisions_of(CLASSES, number)
    content, basis = (earlier[-1].content, earlier[-1].basis) if earlier else ({}, Basis())
    present = overlay.classes.content
    since = {key: entry for key, entry in present.items() if key not in in_files | content}
    origin = f"restored {earlier[-1].number if earlier else 'the original'}"
    store.save(CLASSES, content | since, dataset.revision, origin, basis)


def _name_of(dataset: Dataset, key: str) -> str:
    if key not in dataset.class_keys:
        raise NadirError(f"{dataset.name} no longer has the class {key}; reload the page.")
    return names_by_key(dataset)[key]


def _change(dataset: Dataset, entries: Json, origin: str) -> None:
    overlay = overlay_of(dataset)
    basis = Basis(classes=names_by_key(overlay.original))
    content = overlay.classes.content | entries
    revisions_of(dataset).save(CLASSES, content, dataset.revision, origin, basis)
