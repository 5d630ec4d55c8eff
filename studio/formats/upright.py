"""Labels from formats that state the image's size, lined up with the upright image."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from backends.common.errors import NadirError
from studio.datasets.dataset import Sample
from studio.media.images import QUARTER_TURNS, image_size, orientation


def line_up(sample: Sample, width: int, height: int) -> Sample:
    """A tool that ignored an EXIF quarter turn gives itself away by the size that it states."""
    if not (width and height):
        return sample
    if not sample.path.exists():
        return replace(sample, stated_size=(width, height))
    actual = image_size(sample.path)
    if actual == (width, height):
        return replace(sample, stated_size=actual)
    if actual != (height, width) or (turn := orientation(sample.path)) not in QUARTER_TURNS:
        raise NadirError(
            f"{sample.name} is {actual[0]}×{actual[1]}, but its labels were drawn at "
            f"{width}×{height}; use the image that was labelled."
        )
    ends = _turn(sample.labels.xyxy.reshape(-1, 2, 2), turn, actual)
    corners = _turn(sample.labels.corners.reshape(-1, 4, 2), turn, actual).reshape(-1, 8)
    labels = replace(sample.labels, xyxy=np.hstack([ends.min(1), ends.max(1)]), corners=corners)
    return replace(sample, labels=labels, stated_size=actual)


def _turn(points: NDArray[np.float64], turn: int, size: tuple[int, int]) -> NDArray[np.float64]:
    """Each of the four orientations is a transposition, then a mirroring of some axes."""
    transposed = points[..., ::-1]
    return np.where([turn in (6, 7), turn in (7, 8)], size - transposed, transposed)
