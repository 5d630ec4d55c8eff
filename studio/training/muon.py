"""Muon for hidden weights and AdamW for the rest, as one optimiser.

`torch.optim.Muon` takes only matrices and always iterates in bfloat16, which most CPUs emulate
slowly.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from backends.network import Network

NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
ITERATIONS = 5


def orthogonalise(matrix: Tensor) -> Tensor:
    """Move every singular value close to 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    a, b, c = NEWTON_SCHULZ
    x = matrix / (matrix.norm() + 1e-7)
    for _ in range(ITERATIONS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


def hidden_weights(network: Network) -> set[Tensor]:
    """Dense convolutions and matrices, apart from those of the output layers."""
    outputs = {module for layer in network.output_layers() for module in layer.modules()}
    return {
        module.weight
        for module in network.modules()
        if isinstance(module, nn.Conv2d | nn.Linear)
        and module not in outputs
        and min(module.weight.shape[:2]) > 1
    }


class Muon(torch.optim.AdamW):
    """AdamW, except in the parameter groups whose `muon` is true."""

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        for group in self.param_groups:
            if group["muon"]:
                for weight in group["params"]:
                    self._update(weight, group)
        super().step()
        return loss

    @torch.no_grad()
    def _update(self, weight: Tensor, group: dict[str, Any]) -> None:
        if weight.grad is None:
            return
        gradient, momentum = weight.grad.flatten(1), group["betas"][0]
        # Adam expects a step count in every state that it loads.
        state = self.state[weight] or {"velocity": torch.zeros_like(gradient), "step": 0}
        self.state[weight] = state
        velocity = state["velocity"].lerp_(gradient, 1 - momentum)
        update = orthogonalise(gradient.lerp(velocity, momentum))
        # This gives the update AdamW's typical size, so that one rate serves both.
        rate = group["lr"] * 0.2 * max(update.shape) ** 0.5
        weight.mul_(1 - group["lr"] * group["weight_decay"])
        weight.sub_(update.reshape(weight.shape), alpha=rate)
        weight.grad = None  # AdamW passes over weights without a gradient.
