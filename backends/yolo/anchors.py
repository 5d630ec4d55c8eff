"""Anchor sizes, by k-means on the logarithms of box sizes."""

import torch
from torch import Tensor


def default_anchors(count: int) -> Tensor:
    """Return squares from 5 to 160 pixels, (count, 2), for a network that has seen no data."""
    return (5 * 32 ** torch.linspace(0, 1, count))[:, None].repeat(1, 2)


def fit_anchors(sizes: Tensor, count: int) -> Tensor:
    """Cluster (N, 2) widths and heights into (count, 2) anchors, smallest first."""
    points = sizes.clamp(min=2).log()
    points = points[points.sum(1).argsort(stable=True)]
    # Starting from quantiles needs no seed, so the two models of a pair get the same anchors.
    centres = points[((torch.arange(count) + 0.5) / count * len(points)).long()]
    for _ in range(100):
        nearest = torch.cdist(points, centres).argmin(1)
        centres = centres.scatter_reduce(
            0, nearest[:, None].expand(-1, 2), points, "mean", include_self=False
        )
    return centres[centres.sum(1).argsort()].exp()
