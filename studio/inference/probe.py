"""Finding an image's scale from the sizes of the boxes that a model is sure of."""

import numpy as np

from backends.common.box_ops import xyxy_sides
from backends.common.detections import above
from studio.common.scales import ChosenScale
from studio.inference.scale import stepped
from studio.inference.tiling import Passes

MIN_BOXES = 3


def probe(passes: Passes) -> ChosenScale:
    card = passes.card
    sure = above(passes.at(card.scale), card.threshold)
    assert sure.class_id is not None
    sizes = [card.object_sizes.get(card.classes[i]) for i in sure.class_id]
    lengths = xyxy_sides(sure.xyxy).max(1)
    ratios = [length / size.median for length, size in zip(lengths, sizes, strict=True) if size]
    if len(ratios) < MIN_BOXES or 0.5 < (ratio := float(np.median(ratios))) < 2:
        return ChosenScale(card.scale, "probe", "nothing suggests another")
    reason = f"its objects are {ratio:.2g} times as long as those the model learned"
    return ChosenScale(stepped(card, 1 / ratio), "probe", reason)
