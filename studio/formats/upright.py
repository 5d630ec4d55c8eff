"""Labels from formats that state the image's size, lined up with the upright image."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backends.common.box_ops import corners_to_xyxy
from backends.common.errors import NadirError
from studio.datasets.dataset import Sample
from studio.datasets.labels import MAX_COORDINATE, FieldError
from studio.formats.text import number
from studio.media.images import QUARTER_TURNS, image_size, orientation


def line_up(sample: Sample, stated_width: Any, stated_height: Any) -> Sample:
    """Turn the labels of a tool that ignored an EXIF quarter turn, as its stated size shows."""
    width = _side(stated_width)
    height = _side(stated_height)
    if not (width and height):
        return sample
    if not os.path.exists(sample.path):  # noqa: PTH110, since Path.exists raises on long names
        return replace(sample, stated_size=(width, height))
    actual = image_size(sample.path)
    if actual == (width, height):
        return replace(sample, stated_size=actual)
    if actual != (height, width) or (turn := orientation(sample.path)) not in QUARTER_TURNS:
        raise NadirError(
            f"{sample.name} is {actual[0]}×{actual[1]}, but its labels were drawn at "
            f"{width}×{height}; use the image that was labelled."
        )
    xyxy = corners_to_xyxy(_turn(sample.labels.xyxy.reshape(-1, 2, 2), turn, actual))
    corners = _turn(sample.labels.corners.reshape(-1, 4, 2), turn, actual).reshape(-1, 8)
    labels = replace(sample.labels, xyxy=xyxy, corners=corners)
    return replace(sample, labels=labels, stated_size=actual)


def _side(stated: Any) -> int:
    """Return a stated width or height, or 0 where the file does not really state one."""
    try:
        side = int(number(stated))
    except FieldError:
        return 0
    return side if 0 < side < MAX_COORDINATE else 0


def _turn(points: NDArray[np.float64], turn: int, size: tuple[int, int]) -> NDArray[np.float64]:
    """Each of the four orientations is a transposition, then a mirroring of some axes."""
    transposed = points[..., ::-1]
    return np.where([turn in (6, 7), turn in (7, 8)], size - transposed, transposed)
