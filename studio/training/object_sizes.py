"""How large the objects of the training images are, and the scale that suits them."""

from collections.abc import Sequence

import numpy as np

from backends.card import ObjectSize
from backends.common.box_ops import xyxy_sides
from studio.datasets.labels import Labels


def object_sizes(objects: Sequence[Labels], classes: list[str]) -> dict[str, ObjectSize]:
    """Measure each class that has any objects."""
    every = Labels.join(objects)
    lengths = xyxy_sides(every.xyxy).max(1)
    return {
        classes[i]: ObjectSize(*_percentiles(lengths[every.class_id == i]))
        for i in np.unique(every.class_id)
    }


def _percentiles(lengths: np.ndarray) -> list[float]:
    return [float(f"{length:.3g}") for length in np.percentile(lengths, [10, 50, 90])]
