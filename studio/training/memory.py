"""Changes to the use of memory that make a training step faster."""

import ctypes
import platform

import torch
from torch import Tensor, nn

# From glibc's malloc.h.
M_TRIM_THRESHOLD = -1
M_MMAP_MAX = -4


def keep_memory() -> None:
    """Make glibc keep freed memory. Handing large tensors back nearly doubles a step's time."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
        libc.mallopt(M_MMAP_MAX, 0)


def pack_gradients(network: nn.Module) -> None:
    """Give each SiLU a dense gradient. It is very slow on the strided ones of a concatenation."""
    for layer in network.modules():
        if isinstance(layer, nn.SiLU):
            layer.register_forward_hook(_pack_gradient)


def _pack_gradient(layer: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
    if output.requires_grad and output.ndim == 4 and output.is_cpu:
        output.register_hook(lambda grad: grad.contiguous(memory_format=torch.channels_last))
