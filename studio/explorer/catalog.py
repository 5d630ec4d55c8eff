"""Which of FiftyOne's datasets and samples stand for which of Nadir's."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import Any

import fiftyone as fo

from backends.common.errors import NadirError
from studio.datasets.dataset import Dataset, Sample
from studio.explorer.fields import NAME, STATE
from studio.workspace.datasets import library, open_dataset
from studio.workspace.places import earlier_paths
from studio.workspace.runs import find_run

TAG = "nadir:"
"""A FiftyOne dataset's tag is this and the id of the dataset that it shows."""


def find_mirror(dataset: Dataset) -> Any | None:
    """Find the FiftyOne dataset that shows a dataset, if it has been pushed."""
    if names := fo.list_datasets(tags=[_tag(dataset)]):
        # A clone that the user made has the tag too.
        tagged = (fo.load_dataset(name, reload=True) for name in names)
        return min(tagged, key=lambda each: each.created_at)
    for name in map(_path_name, [dataset.source, *earlier_paths(dataset.id)]):
        if fo.dataset_exists(name) and not _ids_of(mirror := fo.load_dataset(name, reload=True)):
            _adopt(mirror, dataset)
            return mirror
    return None


def mirror_for(dataset: Dataset) -> Any:
    """Find or make the FiftyOne dataset that a dataset is pushed to."""
    if (mirror := find_mirror(dataset)) is None:
        name = f"{_words(dataset.name) or 'dataset'}-{dataset.id}"
        mirror = fo.load_dataset(name, create_if_necessary=True)
        mirror.persistent = True
        mirror.tags = [_tag(dataset)]
        mirror.save()
    _name_after(mirror, dataset)
    return mirror


def _name_after(mirror: Any, dataset: Dataset) -> None:
    """Give a FiftyOne dataset its dataset's name, with a number if that is taken."""
    # The name is part of an address.
    name = " ".join(re.sub(r"[^\w -]", " ", dataset.name)[:80].split()) or "dataset"
    if re.fullmatch(rf"{re.escape(name)}( \(\d+\))?", mirror.name):
        return
    for candidate in chain([name], (f"{name} ({number})" for number in count(2))):
        # FiftyOne refuses a name that resembles another's, or that has no Latin letter or digit.
        with suppress(ValueError):
            mirror.name = candidate
            return


def mirrored_datasets() -> Iterator[Dataset]:
    """Open each dataset that has been pushed and can still be found."""
    for name in fo.list_datasets():
        for source in _sources_of(fo.load_dataset(name)):
            with suppress(NadirError):
                yield open_dataset(source)


def pair_samples(mirror: Any, dataset: Dataset) -> dict[str, Sample]:
    """Return the image behind each FiftyOne sample, by that sample's id."""
    by_id = {sample.id: sample for sample in dataset.samples}
    by_path = {str(sample.path): sample for sample in dataset.samples}
    pairs = {}
    for stored in mirror._sample_collection.find({}, [f"{STATE}.image", "filepath", NAME]):
        # Samples that earlier versions pushed have no image id until the next push.
        if image_id := (stored.get(STATE) or {}).get("image"):
            sample = by_id.get(image_id)
        else:
            sample = by_path.get(stored["filepath"], dataset.by_name.get(stored.get(NAME)))
        if sample:
            pairs[str(stored["_id"])] = sample
    return pairs


def _tag(dataset: Dataset) -> str:
    return TAG + dataset.id


def _ids_of(mirror: Any) -> list[str]:
    return [tag.removeprefix(TAG) for tag in mirror.tags if tag.startswith(TAG)]


def _words(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:40]


def _path_name(source: Path) -> str:
    """Return the name that a dataset had while it was known only by its path."""
    digest = hashlib.sha256(bytes(source)).hexdigest()[:6]
    return "-".join(filter(None, ["nadir", _words(source.stem), digest]))


def _adopt(mirror: Any, dataset: Dataset) -> None:
    """Migrate a dataset that is known by its path, so that it follows the id from now on."""
    named = re.search(r"model_a is (.*?)(?:, model_b is (.*))?\.$", mirror.description or "")
    if named:
        mirror.info["runs"] = {"a": _run_key(named[1]), "b": named[2] and _run_key(named[2])}
    mirror.tags.append(_tag(dataset))
    mirror.save()


def _run_key(name: str) -> str:
    try:
        return find_run(name).key
    except NadirError:
        return name


def _sources_of(mirror: Any) -> list[str]:
    if ids := _ids_of(mirror):
        return ids
    if not mirror.name.startswith("nadir-"):
        return []
    # Its name holds only a hash of the path, so try the library and the folders around an image.
    places = [Path(entry.path) for entry in library().values()]
    for file in mirror.limit(1).values("filepath"):
        for folder in list(Path(file).parents)[:4]:
            places += [folder, *folder.glob("*.y*ml"), *folder.glob("*.json")]
            places += folder.glob("annotations/*.json")
    return [str(place) for place in set(places) if _path_name(place) == mirror.name]
