"""Finding an image's scale from the sizes of the boxes that a model is sure of.

Sizes and scales are compared in octaves, the base-2 logarithm of their ratio. docs/scale.md says
how the constants were chosen.
"""

import math
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import supervision as sv

from backends.card import Card
from backends.common.box_ops import xyxy_sides
from backends.common.detections import above, joined, take
from studio.common.scales import ChosenScale
from studio.inference.grid import MIN_SCALE, tile_grid
from studio.inference.scale import STEP, stepped
from studio.inference.tiling import Passes

GLANCE_SIDE = 640
"""The first look shrinks the picture to this. A model with such tiles makes that pass anyway."""
MIN_GLANCE_ZOOM = 1 / 8
"""Relative to the card's scale. From farther away, houses pass for cars."""
BEST_BOXES = 3
MIN_CONVICTION = 0.4
"""How far the best boxes must stand from the card's threshold toward certainty."""
UNSEEN_SMALL = 0.3
"""A view in which objects look an octave too small finds only the larger ones, by this much."""
TOO_LARGE = 0.3
TOO_SMALL = 0.05
"""Octaves that are let pass, beside the estimate's own error. Large objects do less harm."""
FAR_TOO_LARGE = 2.0
FAR_ERROR = 0.2
"""Objects that far too large come in pieces, so a few boxes then count as much as many."""
MIN_SPREAD = 0.5
"""The least deviation of a class's sizes, in octaves, since a few labels understate it."""
CHEAP_PIXELS = 1920 * 1080
FEW_TILES = 16
"""A picture with no more tiles is searched whole, since that pass will probably be kept."""
SAMPLE_SHARE = 1 / 16
SAMPLE_TILES = (3, 32)
LEVEL_RATIO = 3
FAR_OFF = 1.7
"""A second pass is worth its time from two steps of scale up."""


class Estimate(NamedTuple):
    """What one view says of a picture's objects."""

    octaves: float
    """How much larger they are than those that the model learned."""
    error: float
    conviction: float

    @property
    def factor(self) -> float:
        """By how much to change the card's scale: only as far as the evidence surely reaches."""
        error = min(self.error, FAR_ERROR) if self.octaves > FAR_TOO_LARGE else self.error
        slack = error + (TOO_LARGE if self.octaves > 0 else TOO_SMALL)
        return float(2 ** -math.copysign(max(abs(self.octaves) - slack, 0), self.octaves))


def probe(passes: Passes) -> ChosenScale:
    """Choose a picture's scale. `passes` keeps what was detected, for the caller to use again."""
    card = passes.card
    estimate = _from_glance(passes) or _from_closer(passes)
    if estimate is None:
        return without_evidence(card)
    estimate = _checked(passes, estimate)
    scale = stepped(card, _economical(estimate.factor, passes.picture.size, card))
    size = "about" if scale == card.scale else f"{2**estimate.octaves:.2g} times"
    return ChosenScale(scale, "probe", f"its objects are {size} the size that the model learned")


def without_evidence(card: Card) -> ChosenScale:
    return ChosenScale(card.scale, "card", "too few sure boxes to judge the objects' size")


def _economical(factor: float, size: tuple[int, int], card: Card) -> float:
    """Enlarge a step less where it is costly, since each step doubles the time."""
    assert card.scale
    cheap_scale = max(math.sqrt(CHEAP_PIXELS / math.prod(size)), STEP)
    # A card that enlarges every image has already spent that much.
    cheap = max(cheap_scale / max(card.scale, 1), 1)
    return min(factor, max(cheap, factor / STEP))


def _from_glance(passes: Passes) -> Estimate | None:
    card = passes.card
    assert card.scale
    zoom = min(max(GLANCE_SIDE, card.tile) / max(passes.picture.size), 1.0)
    if zoom < max(MIN_GLANCE_ZOOM * min(card.scale, 1), MIN_SCALE):
        return None
    found = passes.overview if card.tile >= GLANCE_SIDE else passes.at(zoom)
    return estimate_from(found, card, zoom)


def _from_closer(passes: Passes) -> Estimate | None:
    """Look at the card's scale and, in a large picture, at smaller ones. The surest decides."""
    card = passes.card
    assert card.scale
    size = passes.picture.size
    if math.prod(size) * card.scale**2 <= FEW_TILES * GLANCE_SIDE**2:
        return estimate_from(passes.at(card.scale), card, card.scale)
    levels = (card.scale / LEVEL_RATIO**i for i in range(3))
    scales = [scale for scale in levels if scale >= max(GLANCE_SIDE / max(size), MIN_SCALE)]
    estimates = (estimate_from(_sampled(passes, scale), card, scale) for scale in scales)
    return max(filter(None, estimates), key=lambda each: each.conviction, default=None)


def _sampled(passes: Passes, scale: float) -> sv.Detections:
    """Detect in a few tiles, which are the same for every picture of this size."""
    grid = tile_grid(passes.picture.size, replace(passes.card, scale=scale))
    count = int(np.clip(len(grid) * SAMPLE_SHARE, *SAMPLE_TILES))
    shuffled = (grid[i].window for i in np.random.default_rng(0).permutation(len(grid)))
    windows = list(islice(filter(passes.picture.has_data, shuffled), count))
    return joined(passes.in_windows(windows))


def _checked(passes: Passes, estimate: Estimate) -> Estimate:
    """Look again at a shrunk scale, in case the first view saw only a picture's largest objects."""
    card = passes.card
    assert card.scale
    scale = stepped(card, estimate.factor)
    if scale < card.scale and (closer := estimate_from(passes.at(scale), card, scale)):
        is_far_off = stepped(card, closer.factor) > FAR_OFF * scale
        return _checked(passes, closer) if is_far_off else estimate
    return estimate


def estimate_from(found: sv.Detections, card: Card, zoom: float) -> Estimate | None:
    """Compare the sure boxes of a view with the card's sizes. None if they prove nothing."""
    if not len(found):
        return None
    assert card.scale and found.class_id is not None
    is_known = np.array([name in card.object_sizes for name in card.classes])
    sure = above(take(found, is_known[found.class_id]), card.threshold)
    assert sure.confidence is not None and sure.class_id is not None
    margins = np.sort(sure.confidence)[-BEST_BOXES:] - card.threshold
    conviction = float(margins.sum()) / BEST_BOXES / max(1 - card.threshold, 1e-9)
    if conviction < MIN_CONVICTION:
        return None
    sizes = [card.object_sizes[card.classes[i]] for i in sure.class_id]
    ratios = xyxy_sides(sure.xyxy).max(1) / [size.median for size in sizes]
    octaves = float(np.log2(np.median(ratios)))
    as_seen = octaves + math.log2(zoom / min(card.scale, 1))
    spread = max(float(np.mean([size.spread for size in sizes])), MIN_SPREAD)
    # The standard error of a median.
    error = 1.25 * spread / math.sqrt(len(sure))
    return Estimate(octaves + UNSEEN_SMALL * min(as_seen, 0), error, conviction)
