"""PIG, position information guidance."""

from torch import Tensor, nn

from backends.common.layers import AIFI, CBS
from backends.yolo.blocks import Fuse


def guide_widths(widths: tuple[int, ...]) -> tuple[int, int, int]:
    """Return the channels of G2, G3 and G4."""
    return widths[0], widths[0], widths[1]


class PIG(nn.Module):
    """Global attention over B5, as guides G2 to G4 that are still at stride 32."""

    def __init__(self, widths: tuple[int, ...]):
        super().__init__()
        top = widths[-1]
        self.attention = AIFI(top)
        self.local = CBS(top, top // 2)
        self.fuse = Fuse(top)
        self.guides = nn.ModuleList(CBS(top, width) for width in guide_widths(widths))

    def forward(self, b5: Tensor) -> list[Tensor]:
        fused = self.fuse(self.attention(b5), self.local(b5))
        return [guide(fused) for guide in self.guides]
