"""Which images a model has seen in training."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from backends.card import Card
from studio.common.progress import Progress, quietly, tracked
from studio.datasets.dataset import Sample
from studio.media.picture_hash import HashIndex
from studio.workspace.picture_hashes import hash_of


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
    leaks = Leaks()
    for sample in tracked(others, "Looking for training images", progress):
        twin = index.nearest(hasher(sample) or "")
        if twin and twin.is_copy:
            leaks.copies.append(sample.name)
            continue
        leaks.unseen.append(sample)
        if twin:
            leaks.neighbours.append(sample.name)
    return leaks
