"""The choices that shape a heatmap. Commands and the page list them without importing PyTorch."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from backends.common.errors import NadirError

if TYPE_CHECKING:
    from backends.common.network import Depth

METHODS = {
    "per-pixel": "Per-pixel Grad-CAM++",
    "layercam": "LayerCAM",
    "eigencam": "EigenCAM",
    "pooled": "Pooled Grad-CAM++ (the papers')",
}
DEPTHS = ("backbone", "neck", "head")
OPACITY = 0.75


@dataclass(frozen=True)
class Settings:
    method: str = "per-pixel"
    depth: "Depth" = "neck"
    confidence: float | None = None
    """Detections under this are not explained. None leaves it to the model's card."""
    one_per_object: bool = False
    """Of an object that is detected under two classes, explain only the more confident box."""

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise NadirError(f"No method is called {self.method}; choose {', '.join(METHODS)}.")
        if self.depth not in DEPTHS:
            raise NadirError(f"No depth is called {self.depth}; choose {', '.join(DEPTHS)}.")
        if self.confidence is not None and not 0 <= self.confidence <= 1:
            raise NadirError("The confidence must be between 0 and 1.")

    @property
    def title(self) -> str:
        return f"{METHODS[self.method]} at the {self.depth}"

    def threshold(self, usual: float) -> float:
        return usual if self.confidence is None else self.confidence


DEFAULTS = Settings()
