"""Testing many slices of objects at once, with the clip as the unit of evidence.

Each clip votes on each slice. The votes' signs are flipped at random, in all slices alike, and a
slice is judged against the best that any slice reaches by chance (Westfall and Young's max-T).
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from studio.evaluation.columns import Flags, Floats, Ints

MIN_OBJECTS = 20
MAX_SLICES = 10_000
"""Of more, only the largest are searched."""
FLIPS = 999
CLIP_WORTH = 20
"""Objects from which a clip's vote grows little, since they share the clip's luck."""
TINY = 1e-12

PerObject = NDArray[Any]


class Facet(NamedTuple):
    """One way to divide objects."""

    name: str
    titles: Sequence[str]
    code: Ints
    """Each object's index in `titles`."""


class Slices:
    """Every combination of the objects' own facets with at most one facet of their images."""

    def __init__(self, own: Sequence[Facet], of_images: Sequence[Facet], clip: Ints) -> None:
        self.clip = clip
        self.clips = int(clip.max(initial=0)) + 1
        grids = sorted(_grids(_varied(own), _varied(of_images)), key=len)
        sizes = [np.bincount(_cell(grid)) for grid in grids]
        ranked = np.sort(np.concatenate([[0], *sizes]))[::-1]
        least = max(MIN_OBJECTS, ranked[min(MAX_SLICES, len(ranked) - 1)] + 1)
        self._cells: list[tuple[Sequence[Facet], int]] = []
        self._places: list[NDArray[np.int16]] = []
        """For each grid, each object's slice plus one, or 0."""
        for grid, size in zip(grids, sizes, strict=True):
            kept = np.flatnonzero((size >= least) & (size < len(clip)))
            place = np.zeros(len(size), dtype=np.int16)
            place[kept] = len(self) + 1 + np.arange(len(kept))
            self._places.append(place[_cell(grid)])
            self._cells += [(grid, cell) for cell in kept.tolist()]

    def __len__(self) -> int:
        return len(self._cells)

    def where(self, index: int) -> list[tuple[Facet, str]]:
        """Give the facets that make a slice, each with its value."""
        grid, cell = self._cells[index]
        codes = np.unravel_index(cell, [len(facet.titles) for facet in grid])
        return [(facet, facet.titles[int(code)]) for facet, code in zip(grid, codes, strict=True)]

    def members(self, index: int) -> Flags:
        grid, cell = self._cells[index]
        return np.asarray(_cell(grid) == cell)

    def sums(self, values: PerObject) -> Floats:
        """Add up the objects' values in each slice."""
        weights = values.astype(float)
        total = np.zeros(len(self) + 1)
        for place in self._places:
            total += np.bincount(place, weights, len(total))
        return total[1:]

    def sums_by_clip(self, values: PerObject) -> Floats:
        """Add up the objects' values, as (slices, clips)."""
        weights = values.astype(float)
        total = np.zeros((len(self) + 1) * self.clips)
        for place in self._places:
            np.add.at(total, place.astype(np.int64) * self.clips + self.clip, weights)
        return total.reshape(-1, self.clips)[1:]

    @cached_property
    def sizes_by_clip(self) -> Floats:
        return self.sums_by_clip(np.ones(len(self.clip)))


def _varied(facets: Sequence[Facet]) -> list[Facet]:
    return [facet for facet in facets if (facet.code != facet.code[:1]).any()]


def _grids(own: Sequence[Facet], of_images: Sequence[Facet]) -> Iterator[Sequence[Facet]]:
    for count in range(len(own) + 1):
        for chosen in combinations(own, count):
            if chosen:
                yield chosen
            yield from ((*chosen, facet) for facet in of_images)


def _cell(grid: Sequence[Facet]) -> Ints:
    cell = grid[0].code
    for facet in grid[1:]:
        cell = cell * len(facet.titles) + facet.code
    return cell


def difference_p(slices: Slices, gain: PerObject) -> tuple[Floats, Floats]:
    """Test whether B's gain for each object is zero on average in each slice.

    Returns two-sided p-values, corrected for the search, and the sign of each gain.
    """
    votes = slices.sums_by_clip(gain) / (slices.sizes_by_clip + CLIP_WORTH)
    votes /= np.linalg.norm(votes, axis=1, keepdims=True).clip(TINY)
    observed = votes.sum(1)
    return _corrected(np.abs(observed), np.abs(_flipped(votes))), np.sign(observed)


def weakness_p(slices: Slices, found: Flags) -> Floats:
    """Test whether recall in each slice is lower than outside it. Corrected for the search."""
    sizes = slices.sizes_by_clip
    hits = slices.sums_by_clip(found)
    all_sizes = np.bincount(slices.clip, minlength=slices.clips).astype(float)
    all_hits = np.bincount(slices.clip, found, slices.clips).astype(float)
    recall, between = _recall_and_spread(all_hits, all_sizes)
    other_sizes = all_sizes - sizes
    inside = _weights(sizes)
    outside = _weights(other_sizes)
    votes = outside * (all_hits - hits - recall * other_sizes) - inside * (hits - recall * sizes)
    spread = np.linalg.norm(votes, axis=1).clip(TINY)
    # Where recall is low, a slice without a lucky clip seems steadier than chance makes it.
    from_objects = (inside**2 * sizes + outside**2 * other_sizes) * recall * (1 - recall)
    from_clips = (inside * sizes - outside * other_sizes) ** 2 * between
    expected = np.sqrt((from_objects + from_clips).sum(1))
    observed = votes.sum(1) / np.maximum(spread, expected)
    return _corrected(observed, _flipped(votes / spread[:, None]))


def _weights(sizes: Floats) -> Floats:
    """Weigh each clip's objects, so that those of a slice add up to 1."""
    weights = 1 / (sizes + CLIP_WORTH)
    return np.asarray(weights / (weights * sizes).sum(-1, keepdims=True))


def _recall_and_spread(hits: Floats, sizes: Floats) -> tuple[float, float]:
    """Give the mean recall of clips, and its variance between them beyond that of counting."""
    weights = _weights(sizes)
    recall = float(weights @ hits)
    excess = (hits - recall * sizes) ** 2 - sizes * recall * (1 - recall)
    return recall, max(0.0, float(weights**2 @ excess / (weights**2 @ sizes**2)))


def _flipped(votes: Floats) -> NDArray[np.float32]:
    """Add up each slice's votes under each set of random signs, as (slices, flips)."""
    signs = np.random.default_rng(0).choice([-1, 1], (votes.shape[1], FLIPS))
    return votes.astype(np.float32) @ signs.astype(np.float32)


def _corrected(observed: Floats, by_chance: NDArray[np.float32]) -> Floats:
    best = np.sort(by_chance.max(0, initial=-math.inf))
    as_high = FLIPS - np.searchsorted(best, observed - 1e-4)
    return np.asarray((1 + as_high) / (1 + FLIPS))


def most_telling(slices: Slices, values: PerObject, signs: Floats, count: int) -> list[int]:
    """Pick, in turn, the slices whose mean stands out most from that of the other objects.

    `signs` is 1 or -1 for the direction in which a slice may stand out, or 0 to pass it over. A
    slice that only repeats an earlier one is not picked.
    """
    left = np.ones(len(values), dtype=bool)
    whole_size = slices.sizes_by_clip.sum(1)
    whole_gap = None
    picked: list[int] = []
    while len(picked) < count and signs.any():
        size = slices.sums(left)
        total = slices.sums(values * left)
        others = left.sum() - size
        gap = signs * (total / size.clip(1) - (values[left].sum() - total) / others.clip(1))
        whole_gap = gap if whole_gap is None else whole_gap
        is_new = (size >= whole_size / 2) & (gap >= whole_gap / 2) & (whole_gap > 0)
        explained = np.where(is_new, size * others * gap**2, 0)
        if not explained.any():
            break
        picked.append(int(explained.argmax()))
        left &= ~slices.members(picked[-1])
    return picked
