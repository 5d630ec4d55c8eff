"""Where networks run."""

import os

import torch


def use_device(name: str) -> None:
    """Choose where this process and its children run networks: auto, cpu, cuda or mps."""
    os.environ["NADIR_DEVICE"] = name


def best_device() -> torch.device:
    if (name := os.environ.get("NADIR_DEVICE", "auto")) != "auto":
        return torch.device(name)
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def has_fast_bfloat16(device: torch.device) -> bool:
    """Emulated bfloat16 is many times slower than float32, so only hardware support counts."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
