"""Which images a model has seen in training."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from backends.card import Card
from studio.common.progress import Progress, quietly, tracked
from studio.datasets.dataset import Sample
from studio.datasets.finished import trained_regions, unseen_part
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
    partly: list[str] = field(default_factory=list)
    """The names of those unseen images from which regions that were trained on are taken out."""


def find_leaks(
    samples: Sequence[Sample],
    cards: Sequence[Card],
    progress: Progress = quietly,
    hasher: Callable[[Sample], str | None] = hash_of,
) -> Leaks:
    """Sort out the images that any of the models trained on, whatever they are called now."""
    seen = {image for card in cards for image in card.trained_on}
    others = [s for s in samples if not (seen and s.path.is_file() and s.content_hash in seen)]
    regions = trained_regions(seen)
    partly = {
        s.name: unseen_part(s, regions[s.content_hash])
        for s in others
        if regions and s.path.is_file() and s.content_hash in regions
    }
    leaks = _by_likeness([s for s in others if s.name not in partly], cards, progress, hasher)
    partly = {name: sample for name, sample in partly.items() if sample.finished}
    unseen = {sample.name: sample for sample in leaks.unseen} | partly
    in_order = [unseen[sample.name] for sample in others if sample.name in unseen]
    return replace(leaks, unseen=in_order, partly=list(partly))


def _by_likeness(
    others: list[Sample],
    cards: Sequence[Card],
    progress: Progress,
    hasher: Callable[[Sample], str | None],
) -> Leaks:
    """Sort out the copies of training images, and note those that only resemble one."""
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
