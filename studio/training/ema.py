"""The exponential moving average of a network's weights, which is what a run saves."""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from backends.common.network import Network


def build_ema(network: Network, horizon: int) -> AveragedModel:
    """Average over the last tenth of the steps so far, but over at most `horizon` steps."""
    ema = AveragedModel(network, multi_avg_fn=partial(_update, horizon), use_buffers=True)
    # The starting weights count as the first, or the first update would discard them.
    ema.n_averaged += 1
    return ema.requires_grad_(False)


def _update(horizon: int, averaged: Any, current: Any, step: Tensor | int) -> None:
    if averaged[0].is_floating_point():
        decay = 1 - 1 / min(horizon, 1 + int(step) / 10)
        get_ema_multi_avg_fn(decay)(averaged, current, step)


def migrate_state(state: dict[str, Tensor], steps_done: int) -> None:
    """Bring up to date a version 1 state, whose `average` had no count or training-only layers."""
    if "ema.n_averaged" in state:
        return
    for key in [key for key in state if key.startswith("network.")]:
        name = key.removeprefix("network.")
        state[f"ema.module.{name}"] = state.pop(f"average.{name}", state[key])
    state["ema.n_averaged"] = torch.tensor(steps_done + 1)
