"""Finding the dataset and image that a call from the editor names."""

from pathlib import Path

from backends.common.errors import NadirError
from studio.datasets.dataset import Dataset
from studio.ui.access import ACCESS
from studio.workspace.datasets import browse_dataset, library, locate
from studio.workspace.places import last_seen


def dataset_of(source: str, image: str = "") -> Dataset:
    """Open a library dataset by its path. A tab may still hold one from before a move."""
    paths = {Path(entry.path) for entry in library().values()}
    path = Path(source) if Path(source) in paths else last_seen(Path(source))
    if path is None or path not in paths:
        raise NadirError(f"{Path(source).name} is no longer in the library; add it again.")
    return browse_dataset(ACCESS.readable_dataset(locate(path)), image)


def image_of(source: str, name: str, id: str) -> tuple[Dataset, str]:
    """Open a dataset and give an image's name. Since a tab loaded it, it may have been renamed."""
    dataset = dataset_of(source, name)
    return dataset, dataset.present_name(id, name) if id else name
