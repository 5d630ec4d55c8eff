"""Polygons as the GeoJSON standard wants them: anticlockwise, and cut at the 180th meridian."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.float64]
DIGITS = 9
"""A tenth of a millimetre, so that boxes on the finest mosaics come back as they were."""


def polygon_of(ring: Points) -> dict[str, Any]:
    """Return the geometry of (N, 2) longitudes and latitudes, which need not be closed."""
    if np.ptp(ring[:, 0]) <= 180:
        return {"type": "Polygon", "coordinates": [_closed(ring)]}
    eastward = np.column_stack([ring[:, 0] % 360, ring[:, 1]])
    parts = (_cut(eastward, side=-1), _cut(eastward, side=1) - [360, 0])
    return {"type": "MultiPolygon", "coordinates": [[_closed(p)] for p in parts if len(p) > 2]}


def _closed(ring: Points) -> list[list[float]]:
    x, y = (ring - ring[0]).T
    is_anticlockwise = x[:-1] @ y[1:] >= x[1:] @ y[:-1]
    closed = np.vstack([ring, ring[:1]]).round(DIGITS)
    return (closed if is_anticlockwise else closed[::-1]).tolist()


def _cut(ring: Points, side: int) -> Points:
    """Return the part of a ring that lies west (-1) or east (1) of 180°."""
    points = []
    for start, end in zip(ring, np.roll(ring, -1, axis=0), strict=True):
        if (start[0] - 180) * side >= 0:
            points.append(start)
        if (start[0] - 180) * (end[0] - 180) < 0:
            share = (180 - start[0]) / (end[0] - start[0])
            points.append(np.array([180, start[1] + share * (end[1] - start[1])]))
    return np.array(points).reshape(-1, 2)
