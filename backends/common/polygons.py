"""Exact areas of quadrilaterals and of their overlaps, as loops for `compiled`.

A quadrilateral is (4, 2) float64 corners in either winding, and need not be convex. OpenCV's
`intersectConvexConvex` takes only convex ones, and fails where edges coincide, as duplicates' do.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


def new_scratch() -> Floats:
    """Make room for `shared_area`. Each of its four cuts can at most double the corners."""
    return np.empty((2, 64, 2))


def area(quad: Floats) -> float:
    return abs(_turn(quad, 0, 1, 2) + _turn(quad, 0, 2, 3)) / 2


def shared_area(a: Floats, b: Floats, scratch: Floats) -> float:
    """Return the area that two quadrilaterals share."""
    winding = np.sign(_turn(b, 0, 1, 2) + _turn(b, 0, 2, 3))
    for dent in range(4):
        if _turn(b, dent - 1, dent, (dent + 1) % 4) * winding < 0:
            # The diagonal from the dent cuts it into two triangles, which are convex.
            one = _area_inside(a, b, dent, 3, winding, scratch)
            return one + _area_inside(a, b, dent + 2, 3, winding, scratch)
    return min(_area_inside(a, b, 0, 4, winding, scratch), area(b))


def shared_areas(a: Floats, a_rows: Ints, b: Floats, b_rows: Ints) -> Floats:
    """Return the area that each pair of rows shares, from two sets of (N, 4, 2) corners."""
    shared = np.empty(len(a_rows))
    scratch = new_scratch()
    for pair in range(len(shared)):
        shared[pair] = shared_area(a[a_rows[pair]], b[b_rows[pair]], scratch)
    return shared


def _turn(points: Floats, i: int, j: int, k: int) -> float:
    """Return twice the signed area of the triangle of three points."""
    forward = (points[j, 0] - points[i, 0]) * (points[k, 1] - points[i, 1])
    return float(forward - (points[j, 1] - points[i, 1]) * (points[k, 0] - points[i, 0]))


def _area_inside(
    a: Floats, b: Floats, first: int, sides: int, winding: float, scratch: Floats
) -> float:
    """Clip `a` to the convex polygon of some successive corners of `b` (Sutherland-Hodgman)."""
    points = scratch[0]
    clipped = scratch[1]
    count = 4
    for i in range(count):
        points[i, 0] = a[i, 0]
        points[i, 1] = a[i, 1]
    for side in range(sides):
        start = (first + side) % 4
        end = (first + (side + 1) % sides) % 4
        dx = (b[end, 0] - b[start, 0]) * winding
        dy = (b[end, 1] - b[start, 1]) * winding
        kept = 0
        for i in range(count):
            j = i + 1 if i + 1 < count else 0
            depth = dx * (points[i, 1] - b[start, 1]) - dy * (points[i, 0] - b[start, 0])
            next_depth = dx * (points[j, 1] - b[start, 1]) - dy * (points[j, 0] - b[start, 0])
            if depth >= 0:
                clipped[kept, 0] = points[i, 0]
                clipped[kept, 1] = points[i, 1]
                kept += 1
            if (depth < 0) != (next_depth < 0):
                share = depth / (depth - next_depth)
                clipped[kept, 0] = points[i, 0] + share * (points[j, 0] - points[i, 0])
                clipped[kept, 1] = points[i, 1] + share * (points[j, 1] - points[i, 1])
                kept += 1
        points, clipped = clipped, points
        count = kept
    doubled = 0.0
    for i in range(1, count - 1):
        doubled += _turn(points, 0, i, i + 1)
    return abs(doubled) / 2


HELPERS = (new_scratch, area, shared_area, _turn, _area_inside)
"""What compiled loops may call."""
