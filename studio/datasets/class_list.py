"""A dataset's classes after those that were added, renamed, merged or removed in Nadir.

A revision of the classes holds a name for each key. For a class that is gone it holds
`{"name", "into"}`, where `into` is the key that it joined, or None. Labels keep their own keys, so
restoring an earlier revision brings them back.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from studio.datasets.dataset import Dataset, Sample, normalise_class_name
from studio.datasets.labels import UNKNOWN, Labels
from studio.datasets.revisions import Edit, Json, Revision


@dataclass(frozen=True)
class ClassList:
    names: dict[str, str]
    """By key, for every class, also those that are gone. The files' own come first."""
    merged: dict[str, str | None]
    """For each class that is gone, the present class that has its labels, or None."""

    @classmethod
    def of(cls, original: Dataset, stored: Revision | None, used: Iterable[str]) -> "ClassList":
        """Lay a revision over the files' classes. `used` are the keys that edits name."""
        in_files = names_by_key(original)
        content = stored.content if stored else {}
        in_files_then = stored.basis.classes if stored else {}
        names = dict(in_files)
        for key, entry in content.items():
            # The files may rename or drop a class, as long as it was not renamed here.
            renamed = key in in_files and name_in(entry) != in_files_then.get(key, key)
            if renamed or not (key in in_files or key in in_files_then):
                names[key] = name_in(entry)
        # The files may have lost a class that an edit still uses.
        names |= {key: name_in(content.get(key, key)) for key in used if key not in names}
        into = {
            key: entry["into"]
            for key, entry in content.items()
            if key in names and isinstance(entry, dict) and entry["into"] in (None, *names)
        }
        into |= _namesakes({key: names[key] for key in names if key not in into}, in_files)
        return cls(names, {key: _last_in_chain(key, into) for key in into})

    @cached_property
    def present(self) -> dict[str, str]:
        return {key: name for key, name in self.names.items() if key not in self.merged}

    @property
    def content(self) -> Json:
        """What a revision stores."""
        gone = {key: {"name": self.names[key], "into": to} for key, to in self.merged.items()}
        return self.names | gone

    @cached_property
    def _new_ids(self) -> list[int]:
        ids: dict[str | None, int] = {key: i for i, key in enumerate(self.present)}
        return [ids.get(self.merged.get(key, key), UNKNOWN) for key in self.names]

    def applied(self, sample: Sample) -> Sample:
        """Turn a sample that is numbered by `names` into one that is numbered by `present`."""
        if not self.merged or not sample.box_count:
            return sample
        return replace(sample, labels=_renumbered(sample.labels, self._new_ids))

    def name_now(self, key: str) -> str | None:
        heir = self.merged.get(key, key)
        return None if heir is None else self.names[heir]

    def former_names(self, earlier: Iterable[Json]) -> dict[str, str | None]:
        """Say what became of each name in some earlier revisions that no class has now."""
        taken = set(map(normalise_class_name, self.present.values()))
        holders = self._holders(earlier).items()
        return {name: now[0] if now else None for name, now in holders if name not in taken}

    def reused_names(self, earlier: Iterable[Json]) -> Iterator[tuple[str, str, str]]:
        """List each name that two classes have had: it, the class it means now, and the other."""
        taken = {normalise_class_name(name): name for name in self.present.values()}
        for name, now in self._holders(earlier).items():
            # A name that is back with its first class is as it always was.
            if len(now) > 1 and taken.get(name) != now[0]:
                meant = taken.get(name, now[0])
                yield name, meant, next(other for other in now if other != meant)

    def _holders(self, earlier: Iterable[Json]) -> dict[str, list[str]]:
        """Give by normalised name what the classes that had it are called now, oldest first."""
        holders: dict[str, list[str]] = {}
        for key, entry in (item for content in earlier for item in content.items()):
            if key in self.names:
                known = holders.setdefault(normalise_class_name(name_in(entry)), [])
                if (now := self.name_now(key)) and now not in known:
                    known.append(now)
        return holders


def names_by_key(dataset: Dataset) -> dict[str, str]:
    return dict(zip(dataset.class_keys, dataset.classes, strict=True))


def name_in(entry: str | Json) -> str:
    return entry if isinstance(entry, str) else entry["name"]


def _namesakes(names: dict[str, str], in_files: dict[str, str]) -> dict[str, str]:
    """Merge each added class into an earlier one that has come to have its name."""
    first: dict[str, str] = {}
    owners = {key: first.setdefault(normalise_class_name(name), key) for key, name in names.items()}
    return {key: owner for key, owner in owners.items() if owner != key and key not in in_files}


def _last_in_chain(key: str, into: dict[str, str | None]) -> str | None:
    heir: str | None = key
    for _ in into:
        heir = into.get(heir, heir) if heir else None
    return heir


def _renumbered(labels: Labels, new_ids: list[int]) -> Labels:
    """Renumber labels, and leave out those whose class has no new number."""
    renumbered = labels.renumbered(new_ids)
    return renumbered[(renumbered.class_id != UNKNOWN) | (labels.class_id == UNKNOWN)]


def with_merged_classes(edit: Edit, merged: dict[str, str | None]) -> Edit:
    """Give an edit as it counts now: merged labels relabelled, and removed ones hidden.

    What this changes travels with the edit, so that saving it loses nothing, whatever has been
    done to the classes in the meantime.
    """
    labels = []
    hidden = []
    for row in edit.labels:
        key = row["class"]
        if key not in merged:
            labels.append(row)
        elif heir := merged[key]:
            labels.append(row | {"class": heir, "merged": {"from": key, "into": heir}})
        else:
            hidden.append(row)
    return replace(edit, labels=labels, hidden=hidden)


def with_own_class(row: Json) -> Json:
    """Give a merged label its own class again, unless the user has chosen another for it."""
    merge = row.get("merged")
    return row | {"class": merge["from"]} if merge and merge["into"] == row["class"] else row


def without_stray_classes(dataset: Dataset) -> Dataset:
    """Leave out the classes that were added in Nadir and that no finished label has.

    The files' own classes stay, since other tools count on their numbers.
    """
    if not dataset.added_keys:
        return dataset
    finished = (sample for sample in dataset.samples if sample.has_finished_part)
    used = {class_id for sample in finished for class_id in sample.labels.class_id.tolist()}
    keys = dataset.class_keys
    stray = [key for i, key in enumerate(keys) if key in dataset.added_keys and i not in used]
    # With no labels at all, the classes are still better than none.
    if not 0 < len(stray) < len(keys):
        return dataset
    classes = ClassList(names_by_key(dataset), dict.fromkeys(stray))
    return replace(
        dataset,
        classes=list(classes.present.values()),
        first_names=list(classes.present),
        added_keys=[key for key in dataset.added_keys if key not in stray],
        class_numbers=dataset.class_numbers and dataset.class_numbers[: len(classes.present)],
        samples=[classes.applied(sample) for sample in dataset.samples],
    )


def present_name(dataset: Dataset, name: str) -> str | None:
    """Give what a class of a model or a prediction file is called now, or None if removed."""
    return dataset.former_names.get(normalise_class_name(name), name)


def as_numbered(dataset: Dataset) -> Dataset:
    """Give a dataset the classes that other tools number, also those merged or removed since."""
    if not dataset.numbered_classes:
        return dataset
    numbers = [number for number, _ in dataset.numbered_classes if number is not None]
    names = [name for _, name in dataset.numbered_classes]
    return replace(dataset, classes=names, class_numbers=numbers or None, samples=[])
