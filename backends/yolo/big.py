"""BIG, boundary information guidance."""

import torch
from torch import Tensor, nn

from backends.yolo.blocks import Fuse, GSConv

LONGEST_EXPORTED = 2048
"""The longest input side, in pixels, that an exported graph scans to its end."""


def running_max_by_doubling(x: Tensor, dim: int, reverse: bool, longest: int) -> Tensor:
    """Take a running maximum, which ONNX lacks, from plain maxima.

    The larger of each entry and the one 1, 2, 4, … places before it gives exactly the same.
    """
    for shift in (2**power for power in range((longest - 1).bit_length())):
        cuts = (
            [slice(shift, None), slice(-shift, None)] if reverse else [slice(shift), slice(-shift)]
        )
        x = torch.maximum(x, torch.cat([x[*[slice(None)] * dim, cut] for cut in cuts], dim))
    return x


def running_max(x: Tensor, dim: int, reverse: bool, longest: int) -> Tensor:
    if torch.jit.is_tracing():
        return running_max_by_doubling(x, dim, reverse, longest)
    if reverse:
        return x.flip(dim).cummax(dim).values.flip(dim)
    return x.cummax(dim).values


def scan_boundaries(x: Tensor, longest: int) -> Tensor:
    """Running maxima of four channel quarters: from the right, left, bottom and top."""
    directions = ((3, True), (3, False), (2, True), (2, False))
    quarters = zip(x.chunk(4, dim=1), directions, strict=True)
    return torch.cat([running_max(quarter, *way, longest) for quarter, way in quarters], dim=1)


class BIG(nn.Module):
    """Sharpen a backbone map's boundaries and fuse it with a neck map of the same shape."""

    def __init__(self, channels: int, stride: int):
        super().__init__()
        self.longest = LONGEST_EXPORTED // stride
        self.backbone = GSConv(channels, channels)
        self.neck = GSConv(channels, channels // 2)
        self.fuse = Fuse(channels)

    def forward(self, backbone: Tensor, neck: Tensor) -> Tensor:
        boundaries = scan_boundaries(backbone, self.longest)
        return self.fuse(self.backbone(backbone) + boundaries, self.neck(neck))
