"""ContextGFE: gated kernels beside a frequency branch, under spatial and channel attention."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from backends.detr.blocks import ConvNorm
from backends.detr.config import DetrConfig

GROUPS = 8
SQUEEZE = 16
KERNELS = ((3, 1), (5, 1), (7, 1), (3, 3))
"""Size and dilation."""


def _haar_filters(channels: int, like: Tensor) -> Tensor:
    """Depthwise 2×2 filters for the mean and the three details. They are orthonormal."""
    signs = like.new_tensor([[1, 1, 1, 1], [1, -1, 1, -1], [1, 1, -1, -1], [1, -1, -1, 1]])
    return (signs / 2).view(4, 1, 2, 2).repeat(channels, 1, 1, 1)


def haar(x: Tensor) -> Tensor:
    """Take the Haar transform, from (B, C, H, W) to (B, C, 4, ⌈H/2⌉, ⌈W/2⌉)."""
    _, channels, height, width = map(int, x.shape)
    even = (
        F.pad(x, (0, width % 2, 0, height % 2), mode="replicate") if height % 2 or width % 2 else x
    )
    bands = F.conv2d(even, _haar_filters(channels, x), stride=2, groups=channels)
    return bands.reshape(-1, channels, 4, *bands.shape[2:])


def inverse_haar(bands: Tensor, size: tuple[int, ...]) -> Tensor:
    channels = int(bands.shape[1])
    filters = _haar_filters(channels, bands)
    x = F.conv_transpose2d(bands.flatten(1, 2), filters, stride=2, groups=channels)
    return x[..., : size[0], : size[1]]


def _dft(length: int, like: Tensor) -> tuple[Tensor, Tensor]:
    """Return the real and imaginary parts of the orthonormal DFT matrix."""
    steps = torch.arange(length, device=like.device)
    angle = (steps[:, None] * steps % length) * (-2 * math.pi / length)
    return angle.cos().to(like) / length**0.5, angle.sin().to(like) / length**0.5


def fourier(x: Tensor) -> Tensor:
    """Take `rfft2`, as (B, C, 2, H, W/2 + 1), by matrix products that export at any precision."""
    height, width = map(int, x.shape[-2:])
    cos, sin = _dft(height, x)
    real, imaginary = (x @ part[:, : width // 2 + 1] for part in _dft(width, x))
    return torch.stack([cos @ real - sin @ imaginary, cos @ imaginary + sin @ real], dim=2)


def inverse_fourier(spectrum: Tensor, size: tuple[int, ...]) -> Tensor:
    height, width = map(int, size)
    real, imaginary = spectrum.unbind(2)
    cos, sin = _dft(height, spectrum)
    real, imaginary = cos @ real + sin @ imaginary, cos @ imaginary - sin @ real
    # Each column that has a mirror image in the half left out counts twice.
    twice = spectrum.new_tensor([[2 if 2 * k % width else 1] for k in range(width // 2 + 1)])
    cos, sin = (twice * part[: width // 2 + 1] for part in _dft(width, spectrum))
    return real @ cos + imaginary @ sin


class FrequencyBranch(nn.Module):
    """Transform, apply one small network φ to every band, and transform back."""

    def __init__(self, channels: int, config: DetrConfig):
        super().__init__()
        transforms = {"haar": (haar, inverse_haar), "fft": (fourier, inverse_fourier)}
        self.transform, self.inverse = transforms[config.frequency]
        self.phi = nn.Sequential(
            nn.Conv2d(channels, channels // 2, 1),
            nn.ReLU(),
            nn.Conv2d(channels // 2, channels, 1),
            nn.ReLU() if config.frequency_relu else nn.Identity(),
        )

    def forward(self, x: Tensor) -> Tensor:
        bands = self.transform(x)
        return self.inverse(self.phi(bands.flatten(2, 3)).reshape(bands.shape), x.shape[-2:])


class GatedKernels(nn.Module):
    """Σ gₖ·Convₖ(x) over four kernel shapes, with gates that differ from image to image."""

    def __init__(self, channels: int):
        super().__init__()
        # The narrow model's quarters do not divide by eight.
        self.groups = math.gcd(GROUPS, channels)
        self.kernels = nn.ParameterList(
            nn.Conv2d(channels, channels, size, groups=self.groups).weight for size, _ in KERNELS
        )

    def forward(self, x: Tensor, gates: Tensor) -> Tensor:
        # Convolution is linear in its kernel, so mixing the kernels takes one pass and not four.
        bank = torch.stack(
            [_in_seven(w, d) for w, (_, d) in zip(self.kernels, KERNELS, strict=True)]
        )
        mixed = (gates @ bank.flatten(1)).view(-1, *bank.shape[2:])
        together = x.reshape(1, -1, *x.shape[2:])
        return F.conv2d(together, mixed, padding=3, groups=self.groups * len(gates)).view(x.shape)


def _in_seven(kernel: Tensor, dilation: int) -> Tensor:
    """Return the 7×7 kernel that has the same effect."""
    size = int(kernel.shape[-1])
    first = 3 - size // 2 * dilation
    spread = torch.eye(7).to(kernel)[first : 7 - first : dilation]
    return spread.T @ kernel @ spread


class ContextGFE(nn.Module):
    def __init__(self, channels: int, config: DetrConfig):
        super().__init__()
        half = channels // 2
        quarter = channels // 4
        squeezed = max(channels // SQUEEZE, 2)
        self.reduce = nn.Sequential(ConvNorm(channels, half), nn.PReLU(half))
        self.gate = nn.Linear(half, len(KERNELS))
        self.spatial = GatedKernels(quarter)
        self.frequency = (
            nn.Identity() if config.frequency == "none" else FrequencyBranch(quarter, config)
        )
        self.expand = ConvNorm(half, channels)
        self.where = nn.Conv2d(2, 1, 7, padding=3)
        self.which = nn.Sequential(
            nn.Conv2d(channels, squeezed, 1), nn.ReLU(), nn.Conv2d(squeezed, channels, 1)
        )

    def forward(self, x: Tensor) -> Tensor:
        reduced = self.reduce(x)
        gates = self.gate(reduced.mean((2, 3))).softmax(1)
        a, z = reduced.chunk(2, dim=1)
        fused = self.expand(torch.cat([self.spatial(a, gates), self.frequency(z)], dim=1))
        summary = torch.cat([fused.amax(1, keepdim=True), fused.mean(1, keepdim=True)], dim=1)
        which = self.which(fused.mean((2, 3), keepdim=True)).sigmoid()
        return x + self.where(summary).sigmoid() * which * fused
