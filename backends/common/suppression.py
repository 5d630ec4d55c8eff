"""The one loop of non-maximum suppression, which runs on lists as it is, or `compiled`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backends.common.polygons import Floats, new_scratch, shared_area

Column = Sequence[Any] | NDArray[Any]


def survivors(
    corners: Floats | None,
    iou: float,
    lefts: Column,
    tops: Column,
    rights: Column,
    bottoms: Column,
    areas: Column,
    classes: Column,
    by_score: Column,
) -> NDArray[np.bool_]:
    """Mark the survivors of boxes sorted by class and left edge, so that rivals are neighbours."""
    count = len(lefts)
    kept = np.zeros(count, np.bool_)
    settled = np.zeros(count, np.bool_)
    scratch = new_scratch()
    # A rival that began further left would have too little of its area beside this box.
    reach = 1 / iou if corners is None else 2 / iou
    for i in by_score:
        if settled[i]:
            continue
        kept[i] = settled[i] = True
        left = lefts[i]
        top = tops[i]
        right = rights[i]
        bottom = bottoms[i]
        farthest = right - (right - left) * reach
        j = i
        while j > 0 and classes[j - 1] == classes[i] and lefts[j - 1] >= farthest:
            j -= 1
        while j < count and classes[j] == classes[i] and lefts[j] < right:
            height = min(bottom, bottoms[j]) - max(top, tops[j])
            if height > 0 and not settled[j]:
                both = areas[i] + areas[j]
                shared = height * (min(right, rights[j]) - max(left, lefts[j]))
                # Hulls share at least as much as their boxes do, and cost far less.
                if corners is not None and shared > iou * (both - shared):
                    shared = shared_area(corners[i], corners[j], scratch)
                settled[j] = shared > iou * (both - shared)
            j += 1
    return kept
