"""The one dataset type that every format is read into."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath

from backends.common.errors import NadirError
from studio.datasets.file_facts import FileFacts
from studio.datasets.labels import Labels

CLIP_IN_NAME = re.compile(r"(\d{7})_\d{5}_[a-z]_\d{7}|(.+)_frame\d{6}\.")
"""VisDrone's names, and those of the frames that Nadir samples from a video."""


@dataclass(frozen=True)
class Sample:
    name: str
    """The image's path in the dataset without folders like `images`: unique, unlike its stem."""
    path: Path
    labels: Labels = field(default_factory=Labels.of)
    has_label_file: bool = True
    split: str = ""
    """`train`, `val` or `test`, where the dataset says so."""
    source_id: str | None = None
    """What the dataset's own files call the image, where that is not its name: a COCO id."""
    stated_size: tuple[int, int] | None = None
    group: str | None = None
    done: bool = True
    """Whether the labels are complete. If not, only `finished` is scored or trained on."""
    label_file: Path | None = None
    """The user's file that the labels were read from."""
    id: str = ""
    """The image's id in the dataset's index, which stays when it is renamed or moved."""
    facts: FileFacts = field(default=FileFacts(), repr=False, compare=False)
    """Where the image's hash and size are remembered."""
    finished: Sequence[Sequence[float]] = ()
    """The xyxy of regions in which every object is labelled. A done image has no use for them."""
    rejected: Sequence[Sequence[float]] = ()
    """The xyxy of proposals that the user turned down."""
    negatives: Sequence[Sequence[float]] = ()
    """Those of them that were for the user's own classes, and so can be taught as background."""

    @property
    def has_finished_part(self) -> bool:
        """Whether all or part of the image may be scored and trained on."""
        return self.done or bool(self.finished)

    @property
    def clip(self) -> str:
        """The image's clip. Its frames resemble each other, so splits keep them together."""
        found = CLIP_IN_NAME.match(self.path.name)
        return self.group or ((found[1] or found[2]) if found else self.name)

    @cached_property
    def size(self) -> tuple[int, int]:
        """The upright width and height."""
        return self.stated_size or self.facts.size(self.path)

    @property
    def box_count(self) -> int:
        return len(self.labels)

    @property
    def content_hash(self) -> str:
        return self.facts.content_hash(self.path)


@dataclass(frozen=True)
class Dataset:
    name: str
    root: Path
    format: str
    classes: list[str]
    samples: list[Sample]
    class_numbers: list[int] | None = None
    """The number that the dataset's own files give each class."""
    skipped: list[str] = field(default_factory=list)
    """One sentence for each file that could not be read."""
    terms: str = ""
    revision: int = 0
    """How many edits in Nadir these labels include."""
    first_names: list[str] | None = None
    """What each class was called before any renaming."""
    source: Path = Path()
    """The folder or file that was opened."""
    notes: list[str] = field(default_factory=list)
    """One sentence for each thing about the labels that whoever reads a score should know."""
    id: str = ""
    """The dataset's id in the workspace, which stays when its folder is moved."""
    outdated: dict[str, str] = field(default_factory=dict)
    """By name, a sentence for each edited image whose files were changed outside Nadir since."""
    merged_keys: dict[str, str | None] = field(default_factory=dict)
    """For the key of each class that is gone, that of the class it joined, or None if removed."""
    former_names: dict[str, str | None] = field(default_factory=dict)
    """By normalised name, what a renamed or merged class is called now, or None if removed."""
    added_keys: list[str] = field(default_factory=list)
    """Of the classes that were added in Nadir."""
    numbered_classes: list[tuple[int | None, str]] = field(default_factory=list)
    """Once some are merged or removed, the number and name of every class, in the files' order."""

    @property
    def class_keys(self) -> list[str]:
        return self.first_names or self.classes

    def sample(self, name: str) -> Sample:
        if name not in self.by_name:
            raise NadirError(f"{self.name} has no image called {name}.")
        return self.by_name[name]

    def present_name(self, id: str, name: str) -> str:
        """Give the name of the image with this id, which was called `name` when it was opened."""
        named = self.by_name.get(name)
        if named and named.id == id:
            return name
        if sample := next((sample for sample in self.samples if sample.id == id), None):
            return sample.name
        raise NadirError(f"{self.name} no longer has the image that was called {name}.")

    @cached_property
    def by_name(self) -> dict[str, Sample]:
        return {sample.name: sample for sample in self.samples}

    @cached_property
    def stems(self) -> dict[str, str]:
        """By image name, the stem of the files that are written for it."""
        return dict(zip(self.by_name, file_stems(list(self.by_name)), strict=True))

    @property
    def scored_split(self) -> str | None:
        """The one split of several that is scored, since other tools' models saw `train`."""
        splits = {sample.split for sample in self.samples if sample.has_finished_part}
        return next((s for s in ("val", "test") if s in splits), None) if len(splits) > 1 else None


def file_stems(names: list[str]) -> list[str]:
    """A distinct stem for each image's own file: `a`, but `a.jpg` if `a.png` is there too."""
    stems = [str(PurePosixPath(name).with_suffix("")) for name in names]
    uses = Counter(stem.casefold() for stem in stems)
    return [s if uses[s.casefold()] == 1 else name for s, name in zip(stems, names, strict=True)]


def normalise_class_name(class_name: str) -> str:
    """Give the form in which class names are compared: `Small_Vehicle` is `small-vehicle`."""
    # macOS writes an accent apart from its letter.
    composed = unicodedata.normalize("NFC", class_name)
    return re.sub(r"[\s_-]+", "-", composed.strip().casefold())
