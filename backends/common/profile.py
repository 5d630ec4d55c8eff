"""What each part of a network costs: parameters, operations and time."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from statistics import median
from time import perf_counter
from typing import NamedTuple

import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from backends.common.folding import folded
from backends.common.network import Network

PAPER_MODULES = {"BIG", "PIG", "TFF", "CSF", "AWF", "ContextGFE", "SAFPN", "CCFF"}


class Cost(NamedTuple):
    part: str
    parameters: int
    gflops: float
    """Twice the multiply-adds of convolutions and matrix products."""
    milliseconds: float


def profile(network: Network, size: int = 640, repeats: int = 3) -> list[Cost]:
    """Measure each part, none twice, then the total. Times are PyTorch's on the CPU."""
    weights: dict[str, int] = defaultdict(int)
    for part, module in _parts(network):
        weights[part] += sum(weight.numel() for weight in module.parameters(recurse=False))
    network = folded(network).cpu()
    images = torch.rand(1, size, size, 3).permute(0, 3, 1, 2)
    # The counter cannot see into the fused attention kernel.
    with FlopCounterMode(display=False) as counter, sdpa_kernel(SDPBackend.MATH):
        flops = _spent(network, images, counter.get_total_flops)
    times = [_spent(network, images, perf_counter) for _ in range(repeats)]
    rows = [
        Cost(part, count, flops[part] / 1e9, 1000 * median(each[part] for each in times))
        for part, count in weights.items()
        if count or flops[part]
    ]
    _, parameters, gflops, milliseconds = zip(*rows, strict=True)
    rows.append(Cost("total", sum(parameters), sum(gflops), sum(milliseconds)))
    return [Cost(part, count, round(ops, 2), round(ms, 1)) for part, count, ops, ms in rows]


def _parts(module: nn.Module, part: str = "") -> Iterator[tuple[str, nn.Module]]:
    """Yield every module, under the paper's module that holds it or else the top-level one."""
    for name, child in module.named_children():
        kind = type(child).__name__
        own = kind if kind in PAPER_MODULES else part or name
        yield own, child
        yield from _parts(child, own)


def _spent(
    network: nn.Module, images: torch.Tensor, meter: Callable[[], float]
) -> dict[str, float]:
    """Measure how far a meter advances while each part is the innermost one running."""
    spent: dict[str, float] = defaultdict(float)
    running = [""]
    last = meter()

    def switch(entering: str | None) -> None:
        nonlocal last
        spent[running[-1]] += (now := meter()) - last
        last = now
        if entering:
            running.append(entering)
        else:
            running.pop()

    hooks = []
    for part, module in _parts(network):
        hooks.append(module.register_forward_pre_hook(lambda *_, part=part: switch(part)))
        hooks.append(module.register_forward_hook(lambda *_: switch(None)))
    with torch.no_grad():
        network(images)
    for hook in hooks:
        hook.remove()
    return spent
