"""One track for one object, decided once the whole video is known.

The tracker sees one frame at a time, so it gives an object a second track when the model boxes it
twice, or when it is hidden or out of view for long.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise, product

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree

from backends.common.outlines import outline_area, outline_coverage, outlines_of
from studio.inference.objects import person_flags
from studio.tracking.camera import Array
from studio.tracking.ground import GroundPath, ground_paths
from studio.tracking.tracks import TRACK_CONFIDENCE, Tracks

CONFIRMATION = 3
"""How many boxes make a track. Its confidence is the one that so many of them reach."""
DOUBLE_COVERAGE = 0.7
DOUBLE_SHARE = 0.6
"""Two tracks are one object if one's box lies in the other's in this share of their frames."""
MOST_SIZE_RATIO = 1.7
LONGEST_GAP = 2.0
"""Seconds for which a moving object may be hidden. One that waits may be for any time."""
STEADY_FROM = 8
"""How many boxes it takes to know a velocity."""

Pair = tuple[int, int]


def link_tracks(tracks: Tracks, threshold: float) -> Tracks:
    """Join the pieces of each object, and give it one class, one confidence and its number.

    Tracks that reach `threshold` are numbered first, so that their numbers have no gaps.
    """
    needed = min(CONFIRMATION, len(tracks.times))
    ids, lengths = np.unique(tracks.track_id, return_counts=True)
    tracks = _voted(tracks.select(np.isin(tracks.track_id, ids[lengths >= needed])), needed)
    tracks = _voted(_merged(tracks, _doubles(tracks)), needed)
    tracks = _voted(_merged(tracks, _continuations(tracks)), needed)
    order = sorted(tracks.rows, key=lambda track: (tracks.confidence_of(track) < threshold, track))
    return _renamed(tracks, {track: number for number, track in enumerate(order, start=1)})


def _voted(tracks: Tracks, needed: int) -> Tracks:
    """Give all boxes of a track the class with the most confidence, and the track's confidence."""
    class_id = tracks.class_id.copy()
    confidence = np.zeros(len(class_id))
    for rows in tracks.rows.values():
        scores = tracks.score[rows]
        class_id[rows] = np.bincount(class_id[rows], scores).argmax()
        confidence[rows] = np.sort(scores)[-needed]
    data = {**tracks.boxes.data, TRACK_CONFIDENCE: confidence}
    return replace(tracks, boxes=replace(tracks.boxes, class_id=class_id, data=data))


def _renamed(tracks: Tracks, names: dict[int, int]) -> Tracks:
    ids = tracks.track_id.copy()
    for track, rows in tracks.rows.items():
        ids[rows] = names[track]
    return replace(tracks, boxes=replace(tracks.boxes, tracker_id=ids))


def _merged(tracks: Tracks, pairs: Iterable[Pair]) -> Tracks:
    """Make each pair one track, which keeps its most confident box in each frame."""
    groups = DisjointSet(tracks.rows)
    for pair in pairs:
        groups.merge(*pair)
    tracks = _renamed(tracks, {track: min(group) for group in groups.subsets() for track in group})
    order = np.lexsort((-tracks.score, tracks.track_id, tracks.frame))
    places = np.column_stack([tracks.frame, tracks.track_id])[order]
    return tracks.select(order[np.diff(places, axis=0, prepend=-1).any(1)])


def _doubles(tracks: Tracks) -> Iterator[Pair]:
    """Yield the pairs of tracks that follow the same object at the same time."""
    overlaps = _overlaps(tracks)

    def are_apart(pair: Pair) -> bool:
        first, second = (tracks.frame[tracks.rows[track]] for track in pair)
        shared = np.intersect1d(first, second, assume_unique=True)
        return overlaps[min(pair), max(pair)] < DOUBLE_SHARE * len(shared)

    groups = DisjointSet(tracks.rows)
    for (first, second), _ in overlaps.most_common():
        # One box around two cars must not make them one.
        if not any(map(are_apart, product(groups.subset(first), groups.subset(second)))):
            groups.merge(first, second)
            yield first, second


def _overlaps(tracks: Tracks) -> Counter[Pair]:
    """Count, for each two tracks, the frames in which one's box lies in the other's."""
    is_person = person_flags(tracks.classes)[tracks.class_id]
    overlaps: Counter[Pair] = Counter()
    every = outlines_of(tracks.boxes)
    for start, end in pairwise(tracks.frame_starts):
        outlines = every[start:end]
        areas = outline_area(outlines)
        inside = outline_coverage(outlines[:, None], outlines) > DOUBLE_COVERAGE
        inside &= areas[:, None] * MOST_SIZE_RATIO**2 > areas
        inside &= is_person[start:end, None] == is_person[start:end]
        ids = tracks.track_id[start:end][np.argwhere(np.triu(inside | inside.T, 1))]
        overlaps.update(map(tuple, np.sort(ids).tolist()))
    return overlaps


def _continuations(tracks: Tracks) -> Iterator[Pair]:
    """Yield the pairs of tracks of which the second takes up where the first left off."""
    paths = ground_paths(tracks)
    ids = list(paths)
    is_person = dict(zip(ids, person_flags([tracks.class_of(i) for i in ids]), strict=True))
    starts = KDTree(np.reshape([path.points[0] for path in paths.values()], (-1, 2)))
    candidates = []
    for track, path in paths.items():
        reach = 2 * path.size + 1.5 * LONGEST_GAP * np.linalg.norm(path.velocities[-1])
        for later in (ids[i] for i in starts.query_ball_point(path.points[-1], reach)):
            gap = paths[later].times[0] - path.times[-1]
            if gap > 0 and is_person[track] == is_person[later] and _continues(path, paths[later]):
                candidates.append((gap, track, later))
    ended = set()
    begun = set()
    for _, track, later in sorted(candidates):
        if track not in ended and later not in begun:
            ended.add(track)
            begun.add(later)
            yield track, later


def _continues(first: GroundPath, second: GroundPath) -> bool:
    smaller, larger = sorted([first.size, second.size])
    if larger > MOST_SIZE_RATIO * smaller:
        return False
    gap = second.times[0] - first.times[-1]
    step = second.points[0] - first.points[-1]
    distance = np.linalg.norm(step)
    if not first.speeds[-1] and not second.speeds[0] and distance < larger / 2:
        return True
    ends = ((first, -1), (second, 0))
    known: list[Array] = [path.velocities[i] for path, i in ends if len(path.times) >= STEADY_FROM]
    if gap > LONGEST_GAP or not known:
        return False
    error = np.linalg.norm(step - gap * np.array(known), axis=1).max()
    return bool(error < 0.6 * larger + 0.25 * distance)
