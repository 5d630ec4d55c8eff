"""What the quick recipe does differently when it has only a few objects to learn from."""

from collections import Counter
from typing import Any

from backends.card import Card
from studio.datasets.dataset import Sample, normalise_class_name
from studio.inference.grid import MIN_SCALE
from studio.training.image_cache import trainable_objects
from studio.training.object_sizes import MIN_LENGTH, Sizes, training_scale
from studio.training.patches import patches_of

FEW_OBJECTS = 200
VERY_FEW_OBJECTS = 50
RARE_CLASS = 5
FEW_IMAGES_RECIPE: dict[str, Any] = {
    "size": 160,
    "quarter_turns": 1.0,
    "free_turns": 0.3,
    "paste": 3,
    "background": 0.4,
    "hue": 0.03,
}


def has_fewer_objects(samples: list[Sample], limit: int) -> bool:
    """Count the objects that can be learned from, but no further than needed."""
    count = 0
    for sample in samples:
        count += sum(len(trainable_objects(patch.labels)) for patch in patches_of(sample))
        if count >= limit:
            return False
    return True


def has_none_to_spare(samples: list[Sample]) -> bool:
    """Tell whether setting a fifth of some images aside could cost a class most of its objects."""
    if not (samples and has_fewer_objects(samples, VERY_FEW_OBJECTS)):
        return False
    patches = (patch for sample in samples for patch in patches_of(sample))
    counts = Counter(i for patch in patches for i in trainable_objects(patch.labels).class_id)
    return min(counts.values(), default=0) < RARE_CLASS


def knows_them_upright(parent: Card | None, classes: list[str]) -> bool:
    """Tell whether a parent learned all these classes in upright views, which turns would undo."""
    if not parent or any(stage.recipe.get("quarter_turns") for stage in parent.stages):
        return False
    return set(map(normalise_class_name, classes)) <= set(map(normalise_class_name, parent.classes))


def few_images_scale(sizes: Sizes, parent: Card | None, crop: int) -> float:
    """Choose the usual scale, or a smaller one at which a crop shows objects with their setting."""
    lengths = [size.median for size in sizes.values()]
    fitting = max(crop / 2 / max(lengths), MIN_LENGTH / min(lengths), MIN_SCALE)
    return min(training_scale(sizes, parent, crop), float(f"{fitting:.2g}"))
