"""How large the objects of the training images are, and the scale that suits them."""

import math
from collections.abc import Sequence
from dataclasses import astuple, replace
from statistics import median

import numpy as np

from backends.card import Card, ObjectSize
from backends.common.box_ops import xyxy_sides
from studio.datasets.dataset import Sample, normalise_class_name
from studio.datasets.labels import Labels
from studio.inference.scale import stepped
from studio.media.resolution import resolution_of
from studio.training.image_cache import trainable_objects

Sizes = dict[str, ObjectSize]

USUAL_LENGTH = 32.0
"""In pixels: what a new network is given, as in VisDrone."""
SMALLER = 1.5
LARGER = 2.0
"""Objects may be this many times smaller, or larger, than the wanted length."""
MIN_LENGTH = 12.0
"""No class is shrunk below this for the sake of larger ones."""
MAX_ENLARGEMENT = 2.0
ONE_RESOLUTION = 2.0
"""Images that lie further apart than this factor have no one resolution."""
RESOLUTIONS_READ = 200


def object_sizes(samples: Sequence[Sample], classes: list[str]) -> Sizes:
    """Measure each class that has any objects."""
    every = Labels.join([trainable_objects(sample.labels) for sample in samples])
    lengths = xyxy_sides(every.xyxy).max(1)
    return {
        classes[i]: _rounded(np.percentile(lengths[every.class_id == i], [10, 50, 90]))
        for i in np.unique(every.class_id)
    }


def training_scale(sizes: Sizes, parent: Card | None, crop: int) -> float:
    """Choose the scale at which the objects look like those the parent knows, or else usual."""
    card = parent if parent and parent.scale else Card("", [])
    assert card.scale
    if parent and not card.object_sizes:
        return card.scale
    lengths = [size.median for size in sizes.values()]
    known = [size.median for size in card.object_sizes.values()] or [USUAL_LENGTH]
    factor = _shared_ratio(card, sizes) or median(known) / median(lengths)
    if 1 / LARGER <= factor <= SMALLER:
        return card.scale
    if factor < 1:
        # Shrinking loses detail, so it goes no further than it must.
        factor *= LARGER
    least = min(MIN_LENGTH / (min(lengths) * card.scale), 1)
    most = max(crop / 2 / (max(lengths) * card.scale), 1)
    return stepped(card, min(max(factor, least), most, MAX_ENLARGEMENT))


def with_sizes(card: Card, samples: Sequence[Sample], parent: Card | None) -> Card:
    """Record on a card the sizes and the ground resolution of what it trains on."""
    sizes = object_sizes(samples, card.classes)
    ratio = _shared_ratio(parent, sizes) if parent else None
    stated = _stated_resolutions(samples)
    metres = None
    if stated:
        low, middle, high = np.percentile(stated, [10, 50, 90])
        metres = middle if high <= ONE_RESOLUTION * low else None
    elif parent and parent.metres_per_pixel and ratio:
        # A car is as long in these images as it was in the parent's.
        metres = parent.metres_per_pixel * ratio
    if parent and ratio:
        inherited = _by_own_name(parent, card.classes).items()
        sizes = {name: _rounded(np.divide(astuple(s), ratio)) for name, s in inherited} | sizes
    return replace(card, object_sizes=sizes, metres_per_pixel=metres and float(f"{metres:.3g}"))


def _stated_resolutions(samples: Sequence[Sample]) -> list[float]:
    """Return the resolutions of some of the images, or none unless most of those state one."""
    some = samples[:: math.ceil(len(samples) / RESOLUTIONS_READ)]
    stated = [found.metres_per_pixel for s in some if (found := resolution_of(s.path))]
    return stated if 2 * len(stated) > len(some) else []


def _shared_ratio(parent: Card, sizes: Sizes) -> float | None:
    """Return how many times longer the parent saw the classes that both have."""
    shared = _by_own_name(parent, list(sizes))
    return median(s.median / sizes[name].median for name, s in shared.items()) if shared else None


def _by_own_name(parent: Card, classes: list[str]) -> Sizes:
    theirs = {normalise_class_name(name): size for name, size in parent.object_sizes.items()}
    return {name: theirs[key] for name in classes if (key := normalise_class_name(name)) in theirs}


def _rounded(lengths: np.ndarray) -> ObjectSize:
    return ObjectSize(*(float(f"{length:.3g}") for length in lengths))
