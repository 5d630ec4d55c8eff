"""Where networks run. Importing this does not import PyTorch."""

import os
import sys
from functools import cache
from pathlib import Path
from shutil import which
from threading import RLock
from typing import TYPE_CHECKING

from backends.common.errors import NadirError

if TYPE_CHECKING:
    import torch

DEVICES = ("auto", "cpu", "cuda", "mps")
_MPS_LOCK = RLock()


def use_device(name: str) -> None:
    """Choose where this process and its children run networks.

    `auto` leaves the choice to NADIR_DEVICE, or else takes the first GPU that works.
    """
    if _validated(name) != "auto":
        os.environ["NADIR_DEVICE"] = name
    if chosen_device() in ("cuda", "mps"):
        # A CPU runtime never asks for the device, and the user must still hear of a fallback.
        best_device()


def chosen_device() -> str:
    return _validated(os.environ.get("NADIR_DEVICE") or "auto")


def _validated(name: str) -> str:
    if name not in DEVICES:
        raise NadirError(f"No device is called {name}; choose {', '.join(DEVICES)}.")
    return name


def best_device() -> "torch.device":
    """Return the chosen device if it works, and otherwise the CPU."""
    import torch

    return torch.device(_resolve(chosen_device())[0])


def fallback_note() -> str:
    """Say why the CPU is used in place of a GPU. Empty if no GPU failed."""
    return _resolve(chosen_device())[1]


def has_gpu() -> bool:
    """Tell whether networks run on a GPU, importing PyTorch only where the answer could be yes."""
    if chosen_device() == "auto":
        possible = sys.platform == "darwin" or which("nvidia-smi") or Path("/dev/kfd").exists()
    else:
        possible = chosen_device() != "cpu"
    return bool(possible) and best_device().type != "cpu"


@cache
def _resolve(name: str) -> tuple[str, str]:
    if name == "auto":
        name = next(filter(_is_present, ("cuda", "mps")), "cpu")
    if name == "cpu" or not (problem := device_problem(name)):
        return name, ""
    note = f"The CPU is used, since {name} does not work here: {problem}."
    print(note, file=sys.stderr)
    return "cpu", note


def _is_present(name: str) -> bool:
    import torch

    return bool(getattr(torch, name).is_available())


def device_problem(name: str) -> str:
    """Run a small convolution on a device, and return what went wrong, if anything.

    PyTorch calls a GPU available even where it has no kernels for it.
    """
    import torch

    if not _is_present(name):
        return "PyTorch finds no such device"
    try:
        device = _own_device(name)
        with device_lock(device):
            ones = torch.ones(1, 1, 3, 3, device=device)
            total = torch.nn.functional.conv2d(ones, ones).item()
    except (RuntimeError, AssertionError) as error:
        return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
    return "" if total == 9 else "a small convolution gave a wrong result"


def _own_device(name: str) -> "torch.device":
    """Return this process's GPU, so that processes that train together do not crowd the first."""
    import torch

    if name != "cuda":
        return torch.device(name)
    rank = int(os.environ.get("LOCAL_RANK") or os.environ.get("SLURM_LOCALID") or 0)
    return torch.device(name, rank % max(torch.cuda.device_count(), 1))


def device_lock(device: "torch.device") -> RLock:
    """Return a lock for one network. On MPS all share one, since two threads can crash it."""
    return _MPS_LOCK if device.type == "mps" else RLock()


def has_fast_bfloat16(device: "torch.device") -> bool:
    """Tell whether the hardware has bfloat16. Emulated, it is many times slower than float32."""
    import torch

    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
