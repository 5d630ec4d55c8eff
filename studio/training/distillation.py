"""Distillation: a network learns to hold, in its own feature maps, what a teacher's hold.

The two need not have like widths, classes or families. Each step fits the best linear map from the
student's features to the teacher's, and the loss is the share of the teacher's variance that it
leaves unexplained. So nothing is added to the student, or to a run's saved state.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor

from backends.common.folding import folded
from backends.common.network import Network, Target

FeatureMaps = dict[tuple[int, ...], Tensor]
"""The (B, C, H, W) maps that a head reads, by their height and width."""

MIN_CELLS_PER_CHANNEL = 8
"""With fewer, a linear map fits any teacher."""
RIDGE = 1e-3


class Distiller:
    def __init__(self, teacher: Network, gain: float):
        self.teacher = folded(teacher).to(memory_format=torch.channels_last)
        self.gain = gain

    def losses(self, student: Network, images: Tensor, targets: list[Target]) -> dict[str, Tensor]:
        """Run a training batch, and give the student's own terms with one for imitation."""
        with torch.no_grad(), recorded(self.teacher) as wanted:
            self.teacher(images)
        with recorded(student) as own:
            terms = student.losses(images, targets)
        with torch.autocast(images.device.type, enabled=False):
            shares = [
                unexplained_share(own[size], wanted[size], cell_weights(targets, size, images))
                for size in _compared_sizes(own, wanted)
            ]
        return terms | {"imitation": self.gain * torch.stack(shares).mean()}


@contextmanager
def recorded(network: Network) -> Iterator[FeatureMaps]:
    """Collect the maps that a network's head reads while it runs."""
    maps: FeatureMaps = {}

    def record(layer: object, inputs: object, output: Tensor) -> None:
        maps[tuple(output.shape[2:])] = output

    with ExitStack() as hooks:
        for layer in network.heatmap_layers("head"):
            hooks.enter_context(layer.register_forward_hook(record))
        yield maps


def _compared_sizes(own: FeatureMaps, wanted: FeatureMaps) -> list[tuple[int, ...]]:
    """Choose the levels with enough cells for a fit. The finest stays, so that there is one."""
    finest, *coarser = sorted(own.keys() & wanted.keys(), reverse=True)
    return [finest, *(size for size in coarser if _has_enough_cells(own[size]))]


def _has_enough_cells(features: Tensor) -> bool:
    return features[:, 0].numel() >= MIN_CELLS_PER_CHANNEL * features.shape[1]


def cell_weights(targets: list[Target], size: tuple[int, ...], images: Tensor) -> Tensor:
    """Weigh a map's (B, H, W) cells, to a sum of 1.

    Small objects cover few cells. So they share half of the weight, each as much as any other.
    """
    stride = images.shape[2] / size[0]
    objects = torch.stack([_object_weights(each.xyxy / stride, *size) for each in targets])
    weights = objects / objects.sum().clamp(min=1) + 1 / objects.numel()
    return weights / weights.sum()


def _object_weights(xyxy: Tensor, height: int, width: int) -> Tensor:
    left, top, right, bottom = xyxy.T[..., None]
    return _share_in_each_cell(top, bottom, height).T @ _share_in_each_cell(left, right, width)


def _share_in_each_cell(start: Tensor, end: Tensor, cells: int) -> Tensor:
    edges = torch.arange(cells + 1, device=start.device)
    return ((edges - start) / (end - start)).clamp(0, 1).diff()


def unexplained_share(own: Tensor, wanted: Tensor, weights: Tensor) -> Tensor:
    """Return 1 − R² of the weighted regression of one map's channels on another's."""
    weights = weights.flatten()
    x = _weighted_rows(own, weights)
    with torch.no_grad():
        y = _weighted_rows(wanted, weights)
        y = y / (y.square().sum(0) + 1e-6).sqrt()
        gram = x.T @ x
        # At the best map, the loss does not change with the map: so it needs no gradient.
        linear_map = torch.linalg.solve(gram + (RIDGE * gram.diag() + 1e-8).diag(), x.T @ y)
    return (x @ linear_map - y).square().sum(0).mean()


def _weighted_rows(features: Tensor, weights: Tensor) -> Tensor:
    """Give a row for each cell, centred, and scaled by the root of its weight."""
    rows = features.permute(0, 2, 3, 1).flatten(0, 2).float()
    return (rows - weights @ rows) * weights[:, None].sqrt()
