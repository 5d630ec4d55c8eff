"""From a sensor's 16-bit or float values to 8 bits."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backends.detector import Pixels

PERCENTILES = (0.1, 99.9)
USUAL_FILLS = (0, 32767, 65535)
"""Each is also a possible measurement, so it must stand apart from the data, if only a little."""
USUAL_FILL_GAP = 0.02


@dataclass(frozen=True)
class Stretch:
    """One range for all bands, which keeps colours."""

    low: float
    high: float
    fills: tuple[Any, ...] = ()
    """Values that stand for no data, although the file does not declare them."""

    @classmethod
    def of(cls, values: NDArray[Any], valid: NDArray[np.bool_]) -> "Stretch":
        """Find the range that (H, W, bands) values use, from a sample of a whole raster."""
        if not valid.any():
            return cls(0, 1)
        extremes = (values[valid].min(), values[valid].max())
        fills = []
        for value in extremes:
            filled = valid & (values == value).all(-1)
            others = valid & ~filled & ~np.isin(values, extremes).all(-1)
            if _is_fill(float(value), filled, values[others]):
                fills.append(value)
                valid = valid & ~filled
        return cls(*_range(values[valid]), tuple(fills))

    def is_fill(self, values: NDArray[Any]) -> NDArray[np.bool_]:
        return np.asarray(np.isin(values, self.fills).all(-1))

    def to_bytes(self, values: NDArray[Any]) -> Pixels:
        inside = np.nan_to_num(values).astype(np.float64).clip(self.low, self.high)
        return ((inside - self.low) * (255 / (self.high - self.low or 1))).round().astype(np.uint8)


def _is_fill(value: float, filled: NDArray[np.bool_], data: NDArray[Any]) -> bool:
    """Tell fill from an extreme of the scene: it lies far from the data, around the survey."""
    if not (filled.any() and data.size):
        return False
    low, high = _range(data)
    gap = max(low - value, value - high)
    if value < 0 and value < low - 10 * (high - low) and high > low:
        return True
    # A saturated spot in the scene is as far from the rest, but does not line its border.
    border = np.concatenate([filled[0], filled[-1], filled[:, 0], filled[:, -1]])
    least_gap = USUAL_FILL_GAP if value in USUAL_FILLS else 10
    return bool(border.mean() > 0.05 and gap > least_gap * (high - low) > 0)


def _range(values: NDArray[Any]) -> tuple[float, float]:
    low, high = np.percentile(values.astype(np.float64), PERCENTILES)
    return float(low), float(high)
