"""Layers that both detector families use."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class CBS(nn.Sequential):
    """Convolution, BatchNorm and SiLU."""

    def __init__(self, c_in: int, c_out: int, kernel: int = 1, stride: int = 1, groups: int = 1):
        super().__init__(
            nn.Conv2d(c_in, c_out, kernel, stride, (kernel - 1) // 2, groups=groups, bias=False),
            nn.BatchNorm2d(c_out, eps=1e-3, momentum=0.03),
            nn.SiLU(),
        )


def upsample(x: Tensor, like: Tensor) -> Tensor:
    """Resize `x` to the height and width of `like` by repeating pixels."""
    return F.interpolate(x, size=like.shape[-2:], mode="nearest")


def imagenet_normalise(images: Tensor) -> Tensor:
    mean, deviation = images.new_tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
    return (images - mean[:, None, None]) / deviation[:, None, None]


def sine_positions(height: int, width: int, channels: int, device: torch.device) -> Tensor:
    """Two-dimensional sine-cosine positions, (height·width, channels), rows first."""
    quarter = channels // 4
    frequency = 10000.0 ** (-torch.arange(quarter, device=device) / quarter)
    rows, columns = torch.meshgrid(
        torch.arange(height, device=device), torch.arange(width, device=device), indexing="ij"
    )
    y = rows.reshape(-1, 1) * frequency
    x = columns.reshape(-1, 1) * frequency
    return torch.cat([y.sin(), y.cos(), x.sin(), x.cos()], dim=1)


class Attention(nn.Module):
    """Multi-head self-attention whose positions join the queries and keys, not the values."""

    def __init__(self, channels: int, heads: int):
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(channels, channels)
        self.key = nn.Linear(channels, channels)
        self.value = nn.Linear(channels, channels)
        self.out = nn.Linear(channels, channels)

    def forward(self, tokens: Tensor, positions: Tensor, allowed: Tensor | None = None) -> Tensor:
        """(B, N, C) in and out. `allowed` is an (N, N) mask of who may attend to whom."""
        placed = tokens + positions
        q, k, v = (
            part.view(*part.shape[:2], self.heads, -1).transpose(1, 2)
            for part in (self.query(placed), self.key(placed), self.value(tokens))
        )
        mixed = F.scaled_dot_product_attention(q, k, v, attn_mask=allowed)
        return self.out(mixed.transpose(1, 2).flatten(2))


class AIFI(nn.Module):
    """One post-norm transformer layer over the pixels of a feature map."""

    def __init__(self, channels: int, heads: int = 8, hidden: int = 1024):
        super().__init__()
        self.attention = Attention(channels, heads)
        self.attention_norm = nn.LayerNorm(channels)
        self.mlp = nn.Sequential(
            nn.Linear(channels, hidden), nn.GELU(), nn.Linear(hidden, channels)
        )
        self.mlp_norm = nn.LayerNorm(channels)

    def forward(self, x: Tensor) -> Tensor:
        channels = int(x.shape[1])
        height, width = x.shape[2:]
        tokens = x.flatten(2).transpose(1, 2)
        positions = sine_positions(height, width, channels, x.device).to(tokens.dtype)
        tokens = self.attention_norm(tokens + self.attention(tokens, positions))
        tokens = self.mlp_norm(tokens + self.mlp(tokens))
        return tokens.reshape(-1, height, width, channels).permute(0, 3, 1, 2)
