"""A dataset's files, and what its images are called."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from backends.common.errors import NadirError
from studio.datasets.dataset import Dataset, Sample
from studio.formats.names import ROLE_FOLDER, ImageIndex, split_in
from studio.formats.record import without_outputs
from studio.media.files import visible_files
from studio.media.images import IMAGE_SUFFIXES, UNREADABLE_IMAGE_SUFFIXES

MASK_FOLDER = re.compile(r"segmentation(class|object).*", re.IGNORECASE)
"""Where VOCdevkit keeps pictures that are labels."""


@dataclass(frozen=True)
class Listing:
    root: Path
    files: list[Path]
    """Every file that the reading depends on. Class names and lists may lie outside the root."""
    chosen: Path | None = None
    """The one label file or data.yaml that the user opened, which settles the format."""
    is_implied: bool = False
    """Whether the user opened only the folder of `chosen`, whose data.yaml leads elsewhere."""
    find_unlisted: Callable[["Listing"], frozenset[Path]] | None = None
    """Is called only when `unlisted` is needed, so that listing stays quick."""

    @classmethod
    def of(cls, folder: Path) -> "Listing":
        """List a folder, without the results that Nadir wrote into it."""
        files = without_outputs(visible_files(folder))
        return cls(inner_folder(folder, files), files)

    @cached_property
    def _by_suffix(self) -> dict[str, list[Path]]:
        groups = defaultdict(list)
        for file in self.files:
            groups[file.suffix.lower()].append(file)
        return dict(groups)

    def find(self, *suffixes: str) -> list[Path]:
        return [file for suffix in suffixes for file in self._by_suffix.get(suffix, [])]

    @cached_property
    def all_images(self) -> list[Sample]:
        """A sample without labels for every image, listed or not, in the order of their names."""
        paths = [path for path in self.find(*IMAGE_SUFFIXES) if not self._is_mask(path)]
        names = [self.name(path) for path in paths]
        uses = Counter(names)
        samples = []
        for path, short in zip(paths, names, strict=True):
            name = short if uses[short] == 1 else self.relative(path)
            samples.append(Sample(name, path, has_label_file=False, split=split_in(name)))
        return sorted(samples, key=lambda sample: sample.name)

    @cached_property
    def unlisted(self) -> frozenset[Path]:
        """The images that lie in the folder, but that its data.yaml leaves out."""
        return self.find_unlisted(self) if self.find_unlisted else frozenset()

    @cached_property
    def index(self) -> ImageIndex:
        return ImageIndex(self.all_images)

    @property
    def images(self) -> list[Path]:
        return [sample.path for sample in self.blank_samples()]

    def blank_samples(self) -> list[Sample]:
        return [sample for sample in self.all_images if sample.path not in self.unlisted]

    def unread_pictures(self) -> list[Path]:
        """List the pictures in a format that is not read, without the raw twins of JPEGs."""
        unread = self.find(*sorted(UNREADABLE_IMAGE_SUFFIXES))
        stems = {sample.path.stem for sample in self.all_images} if unread else set()
        return [file for file in unread if file.stem not in stems]

    def name(self, file: Path) -> str:
        """Name a file. `train/images/a.jpg` and `images/train/a.jpg` are both `train/a.jpg`."""
        folders = (part for part in self.folders(file) if not ROLE_FOLDER.fullmatch(part))
        return "/".join([*folders, file.name])

    def relative(self, file: Path) -> str:
        return "/".join([*self.folders(file), file.name])

    def folders(self, file: Path) -> tuple[str, ...]:
        return file.parts[len(self.root.parts) : -1]

    def dataset(
        self, format: str, classes: Iterable[str], samples: list[Sample], skipped: list[str]
    ) -> Dataset:
        return Dataset(self.root.name, self.root, format, list(classes), samples, skipped=skipped)

    def unlabelled(self) -> Dataset:
        samples = [replace(sample, done=False) for sample in self.blank_samples()]
        return self.dataset("folder", [], samples, [])

    def _is_mask(self, file: Path) -> bool:
        return any(map(MASK_FOLDER.fullmatch, self.folders(file)))


def inner_folder(folder: Path, files: list[Path]) -> Path:
    """Pass through the folders that a zip wraps around its files."""
    while len(tops := {file.parts[len(folder.parts)] for file in files}) == 1:
        top = folder / tops.pop()
        if not top.is_dir() or ROLE_FOLDER.fullmatch(top.name):
            break
        folder = top
    return folder


def collect(
    blanks: Iterable[Sample], fill: Callable[[Sample], Sample]
) -> tuple[list[Sample], list[str]]:
    """Fill each sample. Return those that could be, and a sentence for each of the rest."""
    samples = []
    skipped = []
    for blank in blanks:
        try:
            samples.append(fill(blank))
        except NadirError as error:
            skipped.append(str(error))
    return samples, skipped
