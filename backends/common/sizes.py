"""How many parameters an untrained architecture has."""

import torch

from backends.registry import architecture_of, build_network


def parameters_of(name: str, classes: int = 10) -> int:
    # On the meta device nothing is allocated or initialised.
    with torch.device("meta"):
        network = build_network(architecture_of(name), classes)
    return sum(weight.numel() for weight in network.parameters())
