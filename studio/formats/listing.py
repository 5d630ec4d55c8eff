"""A dataset folder's files, and which label file belongs to which image."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath

from backends.common.errors import NadirError
from studio.datasets.dataset import Sample
from studio.formats.text import read_lines
from studio.media.files import visible_files
from studio.media.images import IMAGE_SUFFIXES

ROLE_FOLDER = re.compile(r"images?|jpegimages|annotations?|labels?|labeltxt.*", re.IGNORECASE)
SPLIT_NAME = re.compile(
    r"(?:^|[-_.])(train|val|test)(?:ing|id|idation)?\d*(?:-dev|-challenge|_data)?$", re.IGNORECASE
)

Reader = Callable[[Sample, Path], Sample]


@dataclass(frozen=True)
class Listing:
    root: Path
    files: list[Path]

    @classmethod
    def of(cls, folder: Path) -> "Listing":
        """A zip often wraps a dataset in one more folder, which is passed through."""
        files = visible_files(folder)
        while len(tops := {file.parts[len(folder.parts)] for file in files}) == 1:
            top = folder / tops.pop()
            if top.is_file() or ROLE_FOLDER.fullmatch(top.name):
                break
            folder = top
        return cls(folder, files)

    @cached_property
    def images(self) -> list[Path]:
        return [file for file in self.files if file.suffix.lower() in IMAGE_SUFFIXES]

    def find(self, suffix: str, folder: str | None = None) -> list[Path]:
        """Files with a suffix, below a folder whose name matches a pattern if one is given."""
        found = (file for file in self.files if file.name.lower().endswith(suffix))
        if folder is None:
            return list(found)
        pattern = re.compile(folder, re.IGNORECASE)
        return [file for file in found if any(map(pattern.fullmatch, self._folders(file)))]

    def name(self, file: Path) -> str:
        """`train/images/a.jpg` and `images/train/a.jpg` are both `train/a.jpg`."""
        folders = (part for part in self._folders(file) if not ROLE_FOLDER.fullmatch(part))
        return "/".join([*folders, file.name])

    def blank_samples(self) -> list[Sample]:
        uses = Counter(map(self.name, self.images))
        samples = []
        for path in self.images:
            name = self.name(path)
            name = name if uses[name] == 1 else path.relative_to(self.root).as_posix()
            samples.append(Sample(name, path, has_label_file=False, split=split_in(name)))
        return sorted(samples, key=lambda sample: sample.name)

    def samples(self, label_files: list[Path], read: Reader) -> tuple[list[Sample], list[str]]:
        """The images with their labels, and a sentence for each that had to be skipped."""
        files = self._by_stem(label_files)
        # Other tools' predictions can be scored against labels alone.
        blanks = self.blank_samples() or [
            Sample(f"{stem}.jpg", self.root / f"{stem}.jpg", split=split_in(stem))
            for stem in sorted(files)
        ]
        uses = Counter(stem_of(sample.name) for sample in blanks)
        if not any(s.name in files or stem_of(s.name) in files for s in blanks):
            raise NadirError(f"No label file in {self.root} is named after one of its images.")
        return collect(blanks, lambda sample: _with_labels(sample, files, uses, read))

    def _by_stem(self, label_files: list[Path]) -> dict[str, Path]:
        files: dict[str, Path] = {}
        for file in label_files:
            if (other := files.setdefault(stem_of(self.name(file)), file)) != file:
                raise NadirError(f"{other} and {file} label the same image; keep only one.")
        return files

    def _folders(self, file: Path) -> tuple[str, ...]:
        return file.parts[len(self.root.parts) : -1]


def _with_labels(
    sample: Sample, files: Mapping[str, Path], uses: Mapping[str, int], read: Reader
) -> Sample:
    stem = stem_of(sample.name)
    file = files.get(sample.name) or files.get(stem)
    if file is None:
        return sample
    if sample.name not in files and uses[stem] > 1:
        raise NadirError(
            f"{file.name} could label {sample.name} or another image of that stem; "
            f"name it {sample.path.name}{file.suffix}."
        )
    return read(replace(sample, has_label_file=True, label_file=file), file)


def collect(
    blanks: Iterable[Sample], fill: Callable[[Sample], Sample]
) -> tuple[list[Sample], list[str]]:
    samples, skipped = [], []
    for blank in blanks:
        try:
            samples.append(fill(blank))
        except NadirError as error:
            skipped.append(str(error))
    return samples, skipped


def stem_of(name: str) -> str:
    return name.rpartition(".")[0] or name


def split_in(name: str) -> str:
    """The split that one of a name's folders is called after, if any."""
    found = (SPLIT_NAME.search(folder) for folder in name.split("/")[:-1])
    return next((match[1].lower() for match in found if match), "")


def with_listed_splits(samples: list[Sample], lists: Mapping[str, Path]) -> list[Sample]:
    """Set splits from text files that hold an image's id or path on each line."""
    split_of = {
        PurePosixPath(line.strip().replace("\\", "/")).name: split
        for split, file in lists.items()
        if file.is_file()
        for line in read_lines(file)
    }
    return [
        replace(s, split=s.split or split_of.get(s.path.name) or split_of.get(s.path.stem, ""))
        for s in samples
    ]
