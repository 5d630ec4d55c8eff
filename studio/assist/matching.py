"""How much each place in an image resembles the views of the examples.

A place's descriptor is the features of nine cells around it. They are whitened by the image's own
covariance, so that what is common there, such as water or asphalt, counts for little.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from backends.common.device import has_fast_bfloat16
from studio.assist.encoder import CELL
from studio.assist.examples import VIEW

COMPONENTS = (12, 20, 24, 16, 12, 3)
"""How many principal components are kept of each of the encoder's maps."""
AROUND = torch.cartesian_prod(torch.arange(-1, 2), torch.arange(-1, 2))
AROUND_WEIGHTS = 0.7 ** AROUND.abs().sum(1, keepdim=True)
SHRINKAGE = 80.0
"""Stronger whitening would hide a class that fills the image, as boats fill a marina."""
SAMPLE = 4000
SOFTNESS = 0.07
"""The temperature of the soft maximum over the views."""
CHUNK = 8192


class Matcher:
    """Places are (N, 2) rows and columns of cells. The nine lie `spacing` cells apart."""

    def __init__(self, maps: list[Tensor], view_maps: list[Tensor], spacing: int):
        self.shape = maps[0].shape[:2]
        self.spacing = spacing
        self.places = torch.cartesian_prod(*map(torch.arange, self.shape))
        sample = self.places[torch.linspace(0, len(self.places) - 1, SAMPLE).long().unique()]
        rows = torch.arange(VIEW // CELL // 2, len(view_maps[0]), VIEW // CELL)
        middles = torch.stack([rows, rows[:1].expand_as(rows)], dim=1)
        pairs = [
            _reduced(level, views, _at(level, sample), self._around(views, middles), components)
            for level, views, components in zip(maps, view_maps, COMPONENTS, strict=True)
        ]
        self.features, view_features = (torch.cat(parts, -1) for parts in zip(*pairs, strict=True))
        background = self._stacked(self.features, sample)
        self.whitening = _whitening(background)
        self.usual_norm = _product(background, self.whitening).norm(dim=1).median()
        self.templates = F.normalize(self._stacked(view_features, middles) @ self.whitening)

    def descriptors(self, places: Tensor) -> Tensor:
        """Return descriptors of about unit length. One that stands out from the image is longer."""
        whitened = _product(self._stacked(self.features, places), self.whitening)
        return whitened / (whitened.norm(dim=1, keepdim=True) * self.usual_norm + 1e-9).sqrt()

    def by_view(self, descriptors: Tensor) -> Tensor:
        """Return the (N, views) similarities."""
        return descriptors @ self.templates.T

    def similarity(self) -> Tensor:
        """Return the (rows, columns) similarity to the views that fit best."""
        parts = [
            torch.logsumexp(self.by_view(self.descriptors(places)) / SOFTNESS, dim=1)
            for places in self.places.split(CHUNK)
        ]
        return SOFTNESS * (torch.cat(parts).view(self.shape) - math.log(len(self.templates)))

    def _around(self, level: Tensor, places: Tensor) -> Tensor:
        return _at(level, places[:, None] + self.spacing * AROUND)

    def _stacked(self, level: Tensor, places: Tensor) -> Tensor:
        return (self._around(level, places) * AROUND_WEIGHTS).flatten(1)


def peaks(similarity: Tensor, most: int) -> tuple[Tensor, Tensor]:
    """Find the highest local maxima. Gives their places, and their x and y in pixels."""
    padded = F.pad(similarity[None], (1, 1, 1, 1), "replicate")
    places = torch.nonzero(F.max_pool2d(padded, 3, 1)[0] == similarity)
    places = places[_at(similarity, places).argsort(descending=True, stable=True)[:most]]
    steps = torch.eye(2, dtype=torch.long)
    before, after = (_at(similarity, places[:, None] + sign * steps) for sign in (-1, 1))
    # The top of a parabola through each peak and its two neighbours.
    curvature = 2 * _at(similarity, places)[:, None] - before - after
    between = ((after - before) / (2 * curvature + 1e-9)).clamp(-0.5, 0.5)
    return places, (places + between).flip(1) * CELL + 0.5


def _at(level: Tensor, places: Tensor) -> Tensor:
    rows, columns = (places[..., i].clamp(0, level.shape[i] - 1) for i in (0, 1))
    return level[rows, columns].float()


def _reduced(
    level: Tensor, views: Tensor, background: Tensor, objects: Tensor, components: int
) -> tuple[Tensor, Tensor]:
    """Project both maps on the directions in which the image and the examples vary most."""
    mean = background.mean(0)
    background = background - mean
    covariance = _covariance(background) + 0.3 * _covariance(objects.flatten(0, 1) - mean)
    variances, axes = torch.linalg.eigh(covariance)
    floor = 1e-4 * variances[-1] + 1e-12
    projection = (axes / (variances.clamp(min=0) + floor) ** 0.25)[:, -components:]
    projection /= (background @ projection).square().mean().sqrt() + 1e-6
    rows = [(part.float() - mean) @ projection for part in level.split(16)]
    return torch.cat(rows), (views.float() - mean) @ projection


def _whitening(background: Tensor) -> Tensor:
    covariance = _covariance(background)
    identity = torch.eye(len(covariance))
    covariance += (SHRINKAGE * covariance.diag().mean() + 1e-6) * identity
    lower = torch.linalg.cholesky(covariance)
    return torch.linalg.solve_triangular(lower, identity, upper=False).T


def _covariance(centred: Tensor) -> Tensor:
    return _product(centred.T, centred) / len(centred)


def _product(a: Tensor, b: Tensor) -> Tensor:
    with torch.autocast("cpu", torch.bfloat16, enabled=has_fast_bfloat16(a.device)):
        return (a @ b).float()
