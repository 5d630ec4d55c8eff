"""Muon for hidden weights and AdamW for the rest, as one optimiser.

`torch.optim.Muon` takes only matrices, one at a time, and always iterates in bfloat16, which many
CPUs emulate slowly.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from backends.common.device import has_fast_bfloat16
from backends.common.network import Network

NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
ITERATIONS = 5


def orthogonalise(matrices: Tensor) -> Tensor:
    """Move every singular value of (B, rows, columns) close to 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    a, b, c = NEWTON_SCHULZ
    x = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-7)
    x = x.bfloat16() if has_fast_bfloat16(x.device) else x
    for _ in range(ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.to(matrices.dtype)


def hidden_weights(network: Network) -> set[Tensor]:
    """Select the dense convolutions and matrices, apart from those of the output layers."""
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
                self._update(group)
        super().step()
        return loss

    @torch.no_grad()
    def _update(self, group: dict[str, Any]) -> None:
        # Most weights are small, so those of one shape are cheaper to iterate together.
        by_shape = defaultdict(list)
        for weight in group["params"]:
            if weight.grad is not None:
                by_shape[weight.shape].append(weight)
        for weights in by_shape.values():
            directions = [self._direction(weight, group["betas"][0]) for weight in weights]
            updates = orthogonalise(torch.stack(directions))
            # This gives an update AdamW's typical size, so that one rate serves both.
            rate = group["lr"] * 0.2 * max(updates.shape[1:]) ** 0.5
            for weight, update in zip(weights, updates, strict=True):
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update.reshape(weight.shape), alpha=rate)
                weight.grad = None  # AdamW passes over weights without a gradient.

    def _direction(self, weight: Tensor, momentum: float) -> Tensor:
        """Return Nesterov's momentum, as a matrix."""
        assert weight.grad is not None
        gradient = weight.grad.flatten(1)
        # Adam expects a step count in every state that it loads.
        state = self.state[weight] or {"velocity": torch.zeros_like(gradient), "step": 0}
        self.state[weight] = state
        return gradient.lerp(state["velocity"].lerp_(gradient, 1 - momentum), momentum)
