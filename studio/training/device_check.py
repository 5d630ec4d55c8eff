"""Checking that a device gives the CPU's detections, gradients and training losses."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from backends.common.checkpoint import load_checkpoint
from backends.common.device import device_lock
from backends.common.network import Network, Target
from studio.training.batches import Batches
from studio.training.crops import Crops
from studio.training.image_cache import ImageCache
from studio.training.optimisers import build_optimiser, set_rates
from studio.training.recipe import Recipe
from studio.workspace.datasets import open_dataset
from studio.workspace.home import ASSETS, WEIGHTS

TOLERANCE = 0.05
"""The largest relative difference that rounding, and the ties that it turns, may explain."""
RECIPE = Recipe(steps=3, batch=2, size=128, rate=0.001)
BEST_CANDIDATES = 20

Measure = Callable[[Network, Tensor, list[Target]], Tensor]


class Check(NamedTuple):
    name: str
    problem: str
    """Empty if the device agrees with the CPU."""
    difference: float = float("nan")


def check_device(name: str) -> Iterator[Check]:
    """Run both families' small models on a device and on the CPU, on crops of the sample."""
    images = ImageCache(open_dataset(ASSETS / "sample").samples)
    pixels, targets = Batches(Crops(images, RECIPE), RECIPE, seed=0).batch(0)
    # A DETR's denoising draws other random numbers on each device, so its losses must differ.
    for title, model, measure in (
        ("Detection", "bpim-n", _detections),
        ("Detection", "cbw-detr-n", _detections),
        ("Heatmap gradients", "bpim-n", _gradients),
        ("Heatmap gradients", "cbw-detr-n", _gradients),
        ("Training", "bpim-n", _losses),
    ):
        expected = _measured(measure, model, pixels, targets, "cpu")
        try:
            found = _measured(measure, model, pixels, targets, name)
        except (RuntimeError, TypeError) as error:
            yield Check(f"{title}, {model}", str(error).partition("\n")[0])
            continue
        difference = float((found - expected).norm() / expected.norm())
        problem = "" if difference <= TOLERANCE else f"{difference:.0%} away from the CPU's result"
        yield Check(f"{title}, {model}", problem, difference)


def _measured(
    measure: Measure, model: str, pixels: Tensor, targets: list[Target], device: str
) -> Tensor:
    network, _ = load_checkpoint(WEIGHTS / f"{model}.safetensors")
    full_precision = torch.backends.cudnn.flags(enabled=True, allow_tf32=False)
    with device_lock(torch.device(device)), full_precision:
        network.to(device).to(memory_format=torch.channels_last)
        images = pixels.to(device).permute(0, 3, 1, 2) / 255
        targets = [Target(each.xyxy.to(device), each.class_id.to(device)) for each in targets]
        return measure(network, images, targets).detach().cpu()


@torch.no_grad()
def _detections(network: Network, images: Tensor, targets: list[Target]) -> Tensor:
    """Return the best scores and their boxes' weighted mean, which no order of ties changes."""
    xyxy, scores = network.decode(network(images))
    best = scores.amax(-1)
    mean_box = (xyxy * best[..., None]).sum(1) / best.sum(1, keepdim=True) / RECIPE.size
    return torch.cat([best.topk(BEST_CANDIDATES).values, mean_box], dim=1)


def _gradients(network: Network, images: Tensor, targets: list[Target]) -> Tensor:
    logits = network.logits(network(images.requires_grad_()))
    return torch.autograd.grad(logits.flatten(1).logsumexp(1).sum(), images)[0]


def _losses(network: Network, images: Tensor, targets: list[Target]) -> Tensor:
    optimiser = build_optimiser(network.train(), RECIPE, RECIPE.rate)
    losses = []
    for step in range(RECIPE.steps):
        losses.append(torch.stack(list(network.losses(images, targets).values())).sum())
        optimiser.zero_grad()
        losses[-1].backward()
        set_rates(optimiser, RECIPE, step)
        optimiser.step()
    return torch.stack(losses)
