"""Finding the images that predictions belong to, and what the labels there say of their classes."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from backends.common.box_ops import xyxy_iou
from backends.common.errors import NadirError
from studio.common.words import counted
from studio.datasets.dataset import Dataset, Sample
from studio.formats.names import ImageIndex, narrowed, stem_of
from studio.formats.results import Results, Table

Hits = Counter[tuple[int, int]]
"""How often a box of one class lies on a label of another, by both their indices."""

HIT_IOU = 0.5
BOXES_ASKED = 50
"""Of each image, the most confident."""
IMAGES_ASKED = 1000


@dataclass
class Collected:
    tables: dict[str, Table] = field(default_factory=dict)
    """By the name of a scored image."""
    unscored: int = 0
    """How many other images of the dataset the predictions cover."""
    strangers: list[str] = field(default_factory=list)
    """What they call images that the dataset does not have."""
    notes: list[str] = field(default_factory=list)


def collect_results(results: Results, dataset: Dataset, samples: list[Sample]) -> Collected:
    """Look every image up in the whole dataset, so that one split's boxes never go to another."""
    finder = _Finder(dataset, samples)
    by_id = finder.by_source_id(results.ids)
    by_stem = finder.by_numeric_stem(results.ids)
    results.names_images_by_stem |= bool(by_stem and not by_id)
    if not by_id or by_id == by_stem or len(by_stem) < max(len(by_id), len(results.ids)):
        return finder.collect(results, by_id or by_stem)
    # Every id fits an image's stem too, as in Ultralytics' results.
    as_stems = finder.collect(results, by_stem)
    as_ids = finder.collect(results, by_id)
    stem_hits, id_hits = (hits_in(each.tables, dataset).total() for each in (as_stems, as_ids))
    if id_hits > stem_hits or (id_hits == stem_hits and len(by_id) == len(by_stem)):
        return as_ids
    results.names_images_by_stem = True
    as_stems.notes.append("numbers its images by their file names, not by the dataset's ids.")
    return as_stems


class _Finder:
    def __init__(self, dataset: Dataset, samples: list[Sample]):
        self.dataset = dataset
        self.scored = {sample.name for sample in samples}

    @cached_property
    def index(self) -> ImageIndex:
        return ImageIndex(self.dataset.samples)

    @cached_property
    def exact(self) -> dict[str, str]:
        """Each image's name, by itself and by the stem that Nadir writes for it."""
        by_stem = {stem: name for name, stem in self.dataset.stems.items()}
        return by_stem | {name: name for name in self.dataset.by_name}

    def by_source_id(self, ids: set[str]) -> dict[str, list[Sample]]:
        found = defaultdict(list)
        for sample in self.dataset.samples:
            if sample.source_id in ids:
                found[sample.source_id].append(sample)
        return dict(found)

    def by_numeric_stem(self, ids: set[str]) -> dict[str, list[Sample]]:
        """Ultralytics turns the stem 000139 into the id 139."""
        found = defaultdict(list)
        for sample in self.dataset.samples if ids else ():
            stem = stem_of(sample.name.rpartition("/")[2])
            if stem.isdecimal() and (own := stem.lstrip("0") or "0") in ids:
                found[own].append(sample)
        return dict(found)

    def collect(self, results: Results, known: dict[str, list[Sample]]) -> Collected:
        collected = Collected()
        keys: dict[str, list[tuple[float, str]]] = defaultdict(list)
        guessed = 0
        usual = self.dataset.scored_split
        for key in results.tables:
            found, closeness = self._candidates(key, known, is_id=key in results.ids)
            guessed += len(found) > 1
            found = narrowed(found, lambda s: s.name in self.scored, lambda s: s.split == usual)
            if not found:
                collected.strangers.append(key)
            elif found[0].name not in self.scored:
                collected.unscored += 1
            elif len(found) > 1:
                raise NadirError(
                    f"The predictions for {key} could belong to {found[0].name} or "
                    f"{found[1].name}; name them with the image's folder and extension."
                )
            else:
                keys[found[0].name].append((closeness, key))
        for name, own in keys.items():
            key = _closest(own, name)
            collected.unscored += len(own) - 1
            if key in results.errors:
                raise results.errors[key]
            table = results.tables[key]
            is_relative = results.relative and len(table)
            collected.tables[name] = _in_pixels(table, self.dataset, name) if is_relative else table
        if guessed:
            count = counted(guessed, "image")
            collected.notes.append(f"does not give the split of {count}; the scored one was taken.")
        return collected

    def _candidates(
        self, key: str, known: dict[str, list[Sample]], is_id: bool
    ) -> tuple[list[Sample], float]:
        if is_id and key in known:
            return known[key], np.inf
        if is_id and key.isdecimal() and known:
            return [], 0
        if key in self.exact:
            return [self.dataset.by_name[self.exact[key]]], np.inf
        return self.index.match(key)


def _closest(keys: list[tuple[float, str]], name: str) -> str:
    (closeness, key), *others = sorted(keys, reverse=True)
    if others and others[0][0] == closeness:
        raise NadirError(
            f"The predictions for {others[0][1]} and for {key} could both belong to {name}; "
            "give only one run's results."
        )
    return key


def _in_pixels(table: Table, dataset: Dataset, name: str) -> Table:
    factors: Any = np.resize(dataset.by_name[name].size, table.shape[1])
    factors[4:6] = 1
    return table * factors


def hits_in(tables: dict[str, Table], dataset: Dataset) -> Hits:
    """Pair labels with the most confident box on each, whatever the classes."""
    hits: Hits = Counter()
    names = list(tables)
    for name in names[:: len(names) // IMAGES_ASKED + 1]:
        table = tables[name]
        best = table.take(np.argsort(-table[:, 4], kind="stable")[:BOXES_ASKED], 0)
        labels = dataset.by_name[name].labels
        if len(best) and len(labels):
            overlaps = xyxy_iou(best[:, None, :4], labels.xyxy) >= HIT_IOU
            found = overlaps.any(0) & (labels.class_id >= 0)
            theirs = best[overlaps.argmax(0)[found], 5].astype(int)
            hits.update(zip(theirs.tolist(), labels.class_id[found].tolist(), strict=True))
    return hits
