"""Changes to the use of memory that make a training step faster."""

import ctypes
import platform

import torch
from torch import Tensor, nn


def keep_memory() -> None:
    """glibc hands every large tensor back to the system, which nearly doubles a step's time."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 2**31 - 1)
        libc.mallopt(mmap_max, 0)


def pack_gradients(network: nn.Module) -> None:
    """A concatenation hands back strided slices, on which SiLU's backward pass is very slow."""
    for layer in network.modules():
        if isinstance(layer, nn.SiLU):
            layer.register_forward_hook(_pack_gradient)


def _pack_gradient(layer: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
    if output.requires_grad and output.ndim == 4 and output.is_cpu:
        output.register_hook(lambda slope: slope.contiguous(memory_format=torch.channels_last))
