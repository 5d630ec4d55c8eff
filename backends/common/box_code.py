"""The code in which an oriented head gives its boxes. Like boxes always have like numbers in it.

An angle jumps where it wraps around, and where a box's sides swap. So a box is coded as:

- x and y of its centre
- its size, ln √(wh)
- its stretch, ln(w / h) · (cos 2θ, sin 2θ), which shrinks to nothing for a square
- its heading, (cos 4θ, sin 4θ), which is the same after a quarter turn and so holds a square's too

Each function takes NumPy's arrays, or PyTorch's with `xp=torch`.
"""

from typing import Any

import numpy as np

HEAD_COLUMNS = 8
"""An upright xyxy, a stretch to add to its own, and a heading."""
STRETCH_WEIGHT = 2.0
"""How much a box's stretch counts beside its heading, when its turn is read from both."""


def xywhr_to_code(xywhr: Any, xp: Any = np) -> Any:
    """Return the (..., 7) codes of labels."""
    x, y, width, height, turn = _columns(xywhr)
    size, log_aspect = _size_and_aspect(width.clip(1), height.clip(1), xp)
    stretch = log_aspect * xp.cos(2 * turn), log_aspect * xp.sin(2 * turn)
    return xp.stack([x, y, size, *stretch, xp.cos(4 * turn), xp.sin(4 * turn)], -1)


def head_to_code(boxes: Any, xp: Any = np) -> Any:
    """Return the (..., 7) codes of an oriented head's (..., 8) boxes."""
    left, top, right, bottom, cos2, *rest = _columns(boxes)
    size, log_aspect = _size_and_aspect(right - left + 1e-3, bottom - top + 1e-3, xp)
    return xp.stack([(left + right) / 2, (top + bottom) / 2, size, cos2 + log_aspect, *rest], -1)


def code_to_xywhr(code: Any, xp: Any = np) -> Any:
    """Return (..., 5) boxes, each turned by at most 45°."""
    x, y, size, cos2, sin2, cos4, sin4 = _columns(code)
    # Squared as a complex number, the stretch is a heading too, and the surer the longer the box.
    cos4 = cos4 + STRETCH_WEIGHT * (cos2 * cos2 - sin2 * sin2)
    sin4 = sin4 + 2 * STRETCH_WEIGHT * cos2 * sin2
    twice = xp.atan2(sin4, cos4) / 2
    half_log_aspect = (cos2 * xp.cos(twice) + sin2 * xp.sin(twice)) / 2
    sides = xp.exp(size + half_log_aspect), xp.exp(size - half_log_aspect)
    return xp.stack([x, y, *sides, twice / 2], -1)


def decoded(boxes: Any, xp: Any = np) -> Any:
    """Make xywhr of an oriented head's boxes, and leave any others as they are."""
    return code_to_xywhr(head_to_code(boxes, xp), xp) if boxes.shape[-1] == HEAD_COLUMNS else boxes


def _size_and_aspect(width: Any, height: Any, xp: Any) -> tuple[Any, Any]:
    return xp.log(width * height) / 2, xp.log(width / height)


def _columns(rows: Any) -> list[Any]:
    return [rows[..., i] for i in range(rows.shape[-1])]
