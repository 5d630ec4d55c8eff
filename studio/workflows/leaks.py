"""Which images a model has seen in training."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from backends.card import Card
from studio.common.progress import Progress, quietly, tracked
from studio.datasets.dataset import Sample
from studio.media.picture_hash import HashIndex
from studio.workspace.picture_hashes import hash_of

STILL_FRAMES = 8
"""So many images as alike as copies are taken for the frames of a camera that stands still."""


@dataclass(frozen=True)
class Leaks:
    unseen: list[Sample] = field(default_factory=list)
    copies: list[str] = field(default_factory=list)
    """The names of resized or re-encoded training images, which are not among the unseen."""
    neighbours: list[str] = field(default_factory=list)
    """The names of those unseen images that closely resemble a training image."""


def find_leaks(
    samples: Sequence[Sample],
    cards: Sequence[Card],
    progress: Progress = quietly,
    hasher: Callable[[Sample], str | None] = hash_of,
) -> Leaks:
    """Sort out the images that any of the models trained on, whatever they are called now."""
    seen = {image for card in cards for image in card.trained_on}
    others = [s for s in samples if not (seen and s.path.is_file() and s.content_hash in seen)]
    hashes = {each for card in cards for each in card.picture_hashes}
    if not hashes:
        return Leaks(others)
    index = HashIndex(list(hashes))
    pictures = [hasher(s) or "" for s in tracked(others, "Looking for training images", progress)]
    twins = {each: twin for each in set(pictures) if (twin := index.nearest(each))}
    alike = [each for each in pictures if each in twins and twins[each].is_copy]
    copies = set(alike) - _still_frames(alike, index)
    leaks = Leaks()
    for sample, picture in zip(others, pictures, strict=True):
        if picture in copies:
            leaks.copies.append(sample.name)
            continue
        leaks.unseen.append(sample)
        if picture in twins:
            leaks.neighbours.append(sample.name)
    return leaks


def _still_frames(alike: list[str], training: HashIndex) -> set[str]:
    """Pick the hashes that too many images share to tell a copy from a new frame."""
    own = HashIndex(alike)
    counts = {each: own.count_copies(each) + training.count_copies(each) for each in set(alike)}
    frames = [each for each in alike if counts[each] >= STILL_FRAMES]
    # Where most are plain copies, the rest came with them, from clips in which a drone hovered.
    return set(frames) if len(frames) > len(alike) / 2 else set()
