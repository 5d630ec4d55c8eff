"""EigenCAM: feature maps along their first principal component. It follows no class or object.

The library finds a component for each input, so that tiles would not agree, and its full SVD of a
stride-4 map needs gigabytes. Here all tiles share the components of a few.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from backends.common.network import Depth
from backends.detector import Explainable, Pixels
from studio.explain.canvas import Heat
from studio.explain.gradcam import TilePass, tile_pass

FITTED_TILES = 6


class EigenCam:
    def __init__(self, detector: Explainable, tiles: Sequence[Pixels], depth: Depth):
        samples = []
        for tile in tiles:
            with tile_pass(detector, tile, depth) as seen:
                samples.append([_positions(level, seen) for level in seen.features])
        self.components = [
            _first_component(torch.cat(level)) for level in zip(*samples, strict=True)
        ]

    def heat(self, seen: TilePass) -> Heat:
        """Map a tile, unscaled."""
        levels = [
            ((level[0].detach().cpu().permute(1, 2, 0) - mean) @ direction).relu()
            for level, (mean, direction) in zip(seen.features, self.components, strict=True)
        ]
        return seen.joined(levels)


def _positions(level: Tensor, seen: TilePass) -> Tensor:
    """Return (positions, C) for the part of a feature map that is not padding."""
    stride = seen.stride_of(level)
    rows, columns = (max(1, round(side / stride)) for side in seen.tile_shape)
    return level[0, :, :rows, :columns].detach().cpu().flatten(1).T


def _first_component(positions: Tensor) -> tuple[Tensor, Tensor]:
    """Return the mean, and the direction of most variance with its long tail positive."""
    mean = positions.mean(0)
    centred = positions - mean
    direction = torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -1]
    skew = (centred @ direction).pow(3).sum()
    return mean, direction if skew >= 0 else -direction
