"""A recipe's optimiser, and its rates step by step."""

from itertools import groupby
from typing import Any

import torch
from torch import Tensor

from backends.common.network import Network
from studio.training.muon import Muon, hidden_weights
from studio.training.recipe import Recipe

SGD_WARMUP_BIAS_RATE, SGD_WARMUP_MOMENTUM = 0.1, 0.8


def build_optimiser(network: Network, recipe: Recipe, rate: float) -> torch.optim.Optimizer:
    groups = _groups(network, recipe, rate)
    if recipe.optimiser == "sgd":
        return torch.optim.SGD(groups, rate, recipe.momentum, nesterov=True)
    if recipe.optimiser == "adamw":
        return torch.optim.AdamW(groups, rate, (recipe.momentum, 0.999))
    return Muon(groups, rate, (recipe.momentum, 0.99))


def _groups(network: Network, recipe: Recipe, rate: float) -> list[dict[str, Any]]:
    hidden = hidden_weights(network)
    pretrained = {weight for layer in network.pretrained_layers() for weight in layer.parameters()}

    def traits(named: tuple[str, Tensor]) -> tuple[bool, bool, bool]:
        name, weight = named
        decays = weight in hidden if recipe.optimiser == "muon" else weight.ndim > 1
        return decays, weight in pretrained and weight.ndim > 1, name.endswith("bias")

    groups = []
    for (decays, slow, bias), members in groupby(
        sorted(network.named_parameters(), key=traits), traits
    ):
        groups.append({
            "params": [weight for _, weight in members],
            "weight_decay": recipe.weight_decay * decays,
            "peak_rate": rate * (recipe.pretrained_rate_share if slow else 1),
            "first_rate": SGD_WARMUP_BIAS_RATE if bias and recipe.optimiser == "sgd" else 0.0,
            "muon": decays and recipe.optimiser == "muon",
        })  # fmt: skip
    return groups


def set_rates(optimiser: torch.optim.Optimizer, recipe: Recipe, step: int) -> None:
    """From the step alone, so that a resumed run has no schedule to restore."""
    warmth = recipe.warmth(step)
    for group in optimiser.param_groups:
        due = group["peak_rate"] * recipe.decay_share(step)
        group["lr"] = group["first_rate"] + (due - group["first_rate"]) * warmth
        if recipe.optimiser == "sgd":
            group["momentum"] = (
                SGD_WARMUP_MOMENTUM + (recipe.momentum - SGD_WARMUP_MOMENTUM) * warmth
            )
