"""Gathering a dataset from label files that each cover many images and name them."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from backends.common.errors import NadirError
from studio.common.words import counted
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.labels import MAX_BOXES, Label, Labels
from studio.formats.listing import Listing
from studio.formats.names import narrowed, parts_of, split_in
from studio.formats.text import too_many_boxes


class Entries:
    """The images that label files have listed so far, and a sentence for each that failed."""

    def __init__(self, listing: Listing):
        self.listing = listing
        self.samples: dict[str, Sample] = {}
        self.skipped: list[str] = []
        self._listed: set[str] = set()
        self._splits: dict[Path, str] = {}

    def add(
        self, stated: str, file: Path, fill: Callable[[Sample], Sample], split: str = ""
    ) -> None:
        """Find an image that `file` lists, and give it its labels."""
        try:
            blank = self._locate(stated, file, split)
        except NadirError as error:
            self.skipped.append(str(error))
            return
        if blank.name in self._listed:
            raise NadirError(f"{file.name} labels {blank.name} a second time; open one file.")
        self._listed.add(blank.name)
        try:
            self.samples[blank.name] = fill(replace(blank, has_label_file=True, label_file=file))
        except NadirError as error:
            self.skipped.append(str(error))

    def unlisted(self) -> list[Sample]:
        return [sample for sample in self.listing.all_images if sample.name not in self._listed]

    def dataset(self, format: str, classes: Iterable[str]) -> Dataset:
        """Return the dataset, in which the images that no file lists are still to be labelled."""
        if not self.samples and self.skipped:
            raise NadirError(self.skipped[0])
        samples = [*self.samples.values(), *(replace(s, done=False) for s in self.unlisted())]
        samples.sort(key=lambda sample: sample.name)
        return self.listing.dataset(format, classes, samples, self.skipped)

    def _locate(self, stated: str, file: Path, split: str) -> Sample:
        """Look only among the dataset's own files, so that no name can point outside them."""
        listing = self.listing
        if file not in self._splits:
            self._splits[file] = split_in(f"{listing.name(file.with_suffix(''))}/")
        split = split or self._splits[file]
        if not listing.all_images:
            name = "/".join(part for part in parts_of(stated) if part != "..") or "_"
            return Sample(name, listing.root / name, split=split)
        folder = file.parent.parts
        found = narrowed(
            self._beside(stated, file) or listing.index.find(stated, strict=False),
            lambda sample: sample.path.parts[: len(folder)] == folder,
            lambda sample: sample.split == split,
            lambda sample: sample.name == stated,
        )
        if len(found) != 1:
            problem = "fits several images" if found else "is not in the dataset's folder"
            raise NadirError(f"{stated}, which {file.name} lists, {problem}.")
        return replace(found[0], split=split or found[0].split)

    def _beside(self, stated: str, file: Path) -> list[Sample]:
        """Look in the label file's own folder, which is quick where many folders share names."""
        index = self.listing.index
        if index.count(stated) < 2 or file.parent == self.listing.root:
            return []
        found = index.find(f"{file.parent.as_posix()}/{stated}", strict=False)
        return found if len(found) == 1 and found[0].path.is_relative_to(file.parent) else []


def labelled(sample: Sample, labels: list[Label] | Labels, has_boxless: bool = False) -> Sample:
    """Give an image its labels. One that has only points or lines is no background."""
    if len(labels) > MAX_BOXES:
        raise too_many_boxes(sample.label_file or sample.path)
    columns = labels if isinstance(labels, Labels) else Labels.of(labels)
    return replace(sample, labels=columns, done=bool(labels) or not has_boxless)


def boxless_notes(kinds: Counter[str]) -> list[str]:
    """Say how many shapes of each kind were left out, such as points and lines."""
    return [
        f"Left out, since they have no box: {counted(count, 'shape')} of kind {kind}."
        for kind, count in sorted(kinds.items())
    ]
