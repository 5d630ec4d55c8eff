"""Moving the sides of a guessed box toward the edges near them."""

import numpy as np

from backends.common.box_ops import Array
from backends.detector import Pixels
from studio.assist.patches import rotation, warped

BOX = 24
"""Each box is resampled to a square of this side, in a patch twice as large."""
STEPS = np.arange(2 * BOX) - BOX + 0.5
NEARNESS = np.exp(-(((STEPS - np.array([[-BOX / 2], [BOX / 2]])) / 2.5) ** 2) / 2)
PULL = 0.6
"""A side goes only part of the way, since a shadow has an edge too."""


def fit_to_edges(pixels: Pixels, xywhr: Array) -> tuple[Array, float]:
    """Fit one box. Also gives the log of how much stronger its edges are than those within."""
    sides = xywhr[2:4]
    upright = np.diag(BOX / sides) @ rotation(-xywhr[4])
    patch = warped(pixels, xywhr[:2], upright, 2 * BOX + 1).astype(np.float32)
    middle = slice(BOX - 9, BOX + 10)
    profiles = np.array([_profile(patch[middle].swapaxes(0, 1)), _profile(patch[:, middle])])
    weights = (profiles / (profiles.max(1, keepdims=True) + 1e-6))[:, None] ** 3 * NEARNESS
    weights += 1e-9 * NEARNESS
    edges = weights @ STEPS / weights.sum(-1)
    ends = (PULL * edges + (1 - PULL) * np.array([-BOX, BOX]) / 2) * sides[:, None] / BOX
    centre = xywhr[:2] + rotation(xywhr[4]) @ ends.mean(1)
    at_edges = np.abs(STEPS - edges[..., None]) < 2
    strength = (profiles[:, None] * at_edges).sum(-1) / at_edges.sum(-1)
    within = profiles[:, np.abs(STEPS) < BOX / 3].mean(1, keepdims=True)
    clarity = float(np.log(strength / (within + 2) + 0.1).mean())
    return np.array([*centre, *np.diff(ends)[:, 0].clip(1), xywhr[4]]), clarity


def _profile(strip: Array) -> Array:
    """Measure the edge between each two rows. One that runs straight across counts twice."""
    steps = np.diff(strip, axis=0)
    return np.asarray(np.abs(steps).mean((1, 2)) + np.abs(steps.mean(1)).mean(1)) / 2
