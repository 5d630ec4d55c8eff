"""AP on many subsets of the clips at once: the jackknife and the permutation test."""

import hashlib
from threading import Lock

import numpy as np
from cachetools import LRUCache, cached
from numba import njit
from numpy.typing import NDArray

from studio.evaluation.columns import Floats, Ints
from studio.evaluation.kernels import HIT, IGNORED, Codes
from studio.evaluation.matching import Matches
from studio.evaluation.protocols import Protocol

Singles = NDArray[np.float32]
Units = NDArray[np.int16]
PERMUTATIONS = 1000
REMEMBERED_BYTES = 32 * 2**20


def leave_one_out(matches: Matches, clip: Ints) -> Floats:
    """AP without each clip in turn, as (clips, thresholds). `clip` is given for each image."""
    protocol = matches.protocol
    clips = int(clip.max()) + 1
    members = 1 - np.eye(clips, dtype=np.float32)
    positives, images = (
        members @ _sum_by(clip, counts) for counts in (matches.gt_counts, matches.gt_counts > 0)
    )
    weights = images if protocol.weights_classes else positives > 0
    weights = weights / weights.sum(1, keepdims=True).clip(1)
    total = np.zeros((len(protocol.thresholds), clips))
    unit_of_box = clip.astype(np.int16)[matches.boxes.image]
    outcomes = np.ascontiguousarray(matches.outcome.T)
    for i, rows in enumerate(matches.by_class):
        unit = unit_of_box[rows]
        outcome = outcomes.take(rows, 0)
        total += weights[:, i] * _precision(outcome, unit, members, positives[:, i], protocol)
    return total.T


def swapped_gaps(a: Matches, b: Matches, clip: Ints, weights: Floats) -> Floats:
    """Give A's AP minus B's as it is, and then after each random swap of their clips.

    The swaps are the same in every call.
    """
    clips = int(clip.max()) + 1
    swapped = np.random.default_rng(0).integers(2, size=(clips, 1 + PERMUTATIONS))
    swapped[:, 0] = 0
    # A unit is one model's detections in one clip. The left half of the columns are the new As.
    members = np.block([[1 - swapped, swapped], [swapped, 1 - swapped]]).astype(np.float32)
    positives = a.positives
    total = np.zeros(members.shape[1])
    unit_of_box = np.r_[clip[a.boxes.image], clips + clip[b.boxes.image]].astype(np.int16)
    outcomes = np.ascontiguousarray(np.hstack([a.outcome, b.outcome]).T)
    for i in np.flatnonzero(weights):
        rows = _interleaved(a.by_class[i], len(a.boxes) + b.by_class[i])
        unit = unit_of_box[rows]
        outcome = outcomes.take(rows, 0)
        counts = np.full(len(total), positives[i])
        total += weights[i] * _precision(outcome, unit, members, counts, a.protocol).mean(0)
    return np.asarray(np.subtract(*np.split(total, 2)))


def _interleaved(first: Ints, second: Ints) -> Ints:
    """Merge two rankings by rank, which puts two models' scores on one scale."""
    both = min(len(first), len(second))
    in_turn = np.column_stack([first[:both], second[:both]]).ravel()
    return np.concatenate([in_turn, first[both:], second[both:]])


def _sum_by(clip: Ints, values: NDArray[np.generic]) -> Singles:
    sums = np.zeros((clip.max() + 1, values.shape[1]), dtype=np.float32)
    np.add.at(sums, clip, values)
    return sums


def _contents(*arguments: object) -> bytes:
    digest = hashlib.sha256()
    for each in arguments:
        if isinstance(each, np.ndarray):
            digest.update(np.ascontiguousarray(each).data)
            digest.update(repr((each.shape, each.dtype)).encode())
        else:
            digest.update(repr(each).encode())
    return digest.digest()


# A label edit changes one or two classes, and a new threshold none.
@cached(LRUCache(REMEMBERED_BYTES, getsizeof=lambda found: found.nbytes), _contents, Lock())
def _precision(
    outcome: Codes,
    unit: Units,
    members: Singles,
    positives: NDArray[np.generic],
    protocol: Protocol,
) -> Singles:
    """One class's AP as (thresholds, subsets). `members` is 1 where a unit is in a subset."""
    hit_rows = np.flatnonzero((outcome == HIT).any(1))
    end = hit_rows[-1] + 1 if len(hit_rows) else 0  # Nothing after the last hit matters.
    outcome = outcome[:end]
    unit = unit[:end]
    by_unit = [
        np.bincount(unit[outcome[:, t] == code], minlength=len(members))
        for code in (HIT, IGNORED)
        for t in range(outcome.shape[1])
    ]
    totals = np.array(by_unit, dtype=np.float32) @ members
    seen = np.bincount(unit, minlength=len(members)).astype(np.float32) @ members
    counts = positives.astype(np.float32).clip(1)
    # With sampled recall a hit earns the levels that it passes; otherwise each earns one.
    intervals = len(protocol.recall_levels or ()) - 1
    per_hit = np.float32(intervals) / counts if intervals > 0 else np.ones_like(counts)
    earned, best = _walk_back(outcome, unit, members, seen, *np.split(totals, 2), per_hit)
    return (earned + best) / np.float32(intervals + 1) if intervals > 0 else earned / counts


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _walk_back(
    outcome: Codes,
    unit: Units,
    members: Singles,
    seen: Singles,
    hits: Singles,
    ignored: Singles,
    per_hit: Singles,
) -> tuple[Singles, Singles]:
    """Walk from the worst detection to the best, carrying each subset's precision envelope."""
    earned = np.zeros_like(hits)
    best = np.zeros_like(hits)
    for i in range(len(unit) - 1, -1, -1):
        member = members[unit[i]]
        for t in range(outcome.shape[1]):
            if outcome[i, t] == HIT:
                _take_hit(member, seen, hits[t], ignored[t], per_hit, best[t], earned[t])
            elif outcome[i, t] == IGNORED:
                _subtract(ignored[t], member)
        _subtract(seen, member)
    return earned, best


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _take_hit(
    member: Singles,
    seen: Singles,
    hits: Singles,
    ignored: Singles,
    per_hit: Singles,
    best: Singles,
    earned: Singles,
) -> None:
    # No branches and only single precision, so that it compiles to vector instructions.
    one = np.float32(1)
    margin = np.float32(1e-5)
    for s in range(len(member)):
        before = hits[s] - member[s]
        best[s] = max(best[s], member[s] * hits[s] / max(seen[s] - ignored[s], one))
        levels = np.floor(hits[s] * per_hit[s] + margin) - np.floor(before * per_hit[s] + margin)
        earned[s] += best[s] * levels
        hits[s] = before


@njit(cache=True, nogil=True, fastmath=True)
def _subtract(counts: Singles, member: Singles) -> None:
    for s in range(len(member)):
        counts[s] -= member[s]
