"""A recipe's optimiser, and its rates step by step."""

from collections import defaultdict
from typing import Any, NamedTuple

import torch
from torch import Tensor

from backends.common.network import Network
from studio.training.muon import Muon, hidden_weights
from studio.training.recipe import Recipe

SGD_WARMUP_BIAS_RATE = 0.1
SGD_WARMUP_MOMENTUM = 0.8


class ParameterKind(NamedTuple):
    """What sets a parameter group apart. Saved states rely on the order that these sort in."""

    decays: bool
    pretrained: bool
    bias: bool


def build_optimiser(network: Network, recipe: Recipe, rate: float) -> torch.optim.Optimizer:
    groups = _parameter_groups(network, recipe, rate)
    if recipe.optimiser == "sgd":
        return torch.optim.SGD(groups, rate, recipe.momentum, nesterov=True)
    if recipe.optimiser == "adamw":
        return torch.optim.AdamW(groups, rate, (recipe.momentum, 0.999))
    return Muon(groups, rate, (recipe.momentum, 0.99))


def _parameter_groups(network: Network, recipe: Recipe, rate: float) -> list[dict[str, Any]]:
    hidden = hidden_weights(network)
    pretrained = {weight for layer in network.pretrained_layers() for weight in layer.parameters()}
    by_kind: dict[ParameterKind, list[Tensor]] = defaultdict(list)
    for name, weight in network.named_parameters():
        kind = ParameterKind(
            decays=weight in hidden if recipe.optimiser == "muon" else weight.ndim > 1,
            pretrained=weight in pretrained and weight.ndim > 1,
            bias=name.endswith("bias"),
        )
        by_kind[kind].append(weight)
    return [
        {
            "params": by_kind[kind],
            "weight_decay": recipe.weight_decay if kind.decays else 0.0,
            "peak_rate": rate * (recipe.pretrained_rate_share if kind.pretrained else 1),
            "first_rate": SGD_WARMUP_BIAS_RATE if kind.bias and recipe.optimiser == "sgd" else 0.0,
            "muon": kind.decays and recipe.optimiser == "muon",
        }
        for kind in sorted(by_kind)
    ]


def set_rates(optimiser: torch.optim.Optimizer, recipe: Recipe, step: int) -> None:
    """Set the rates from the step alone, so that a resumed run has no schedule to restore."""
    warmup = recipe.warmup_share(step)
    for group in optimiser.param_groups:
        scheduled = group["peak_rate"] * recipe.decay_share(step)
        group["lr"] = _lerp(group["first_rate"], scheduled, warmup)
        if recipe.optimiser == "sgd":
            group["momentum"] = _lerp(SGD_WARMUP_MOMENTUM, recipe.momentum, warmup)


def _lerp(start: float, end: float, share: float) -> float:
    return start + (end - start) * share
