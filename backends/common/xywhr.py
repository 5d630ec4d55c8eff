"""Oriented boxes as five numbers: centre, width, height, and the width's turn in radians.

A positive turn is clockwise on screen. Many rows describe one box, so compare corners.
"""

import numpy as np

from backends.common.box_ops import Array, corners_to_xyxy

CORNER_SIGNS = ((-1, -1), (1, -1), (1, 1), (-1, 1))


def is_xywhr(boxes: Array) -> bool:
    """Tell a network's oriented boxes from its upright ones, which are xyxy."""
    return bool(boxes.shape[-1] == 5)


def xywhr_to_corners(xywhr: Array) -> Array:
    """Return (..., 4, 2) corners, clockwise on screen."""
    x, y, width, height, turn = np.moveaxis(xywhr, -1, 0)
    cos = np.cos(turn) / 2
    sin = np.sin(turn) / 2
    # Whole columns are several times faster than a small matrix for each box.
    points = [
        (
            x + along * width * cos - across * height * sin,
            y + along * width * sin + across * height * cos,
        )
        for along, across in CORNER_SIGNS
    ]
    return np.ascontiguousarray(np.moveaxis(np.array(points), (0, 1), (-2, -1)))


def corners_to_xywhr(corners: Array) -> Array:
    """Return the smallest rectangle along an edge of each of (N, 4, 2) quadrilaterals."""
    edges = np.roll(corners, -1, axis=1) - corners
    turns = np.arctan2(edges[..., 1], edges[..., 0])
    axes = _axes(turns)
    extents = corners_to_xyxy(corners[:, None] @ axes.swapaxes(-1, -2))
    sides = extents[..., 2:] - extents[..., :2]
    best = np.arange(len(corners)), sides.prod(-1).argmin(1)
    middle = extents[best][:, :2] + sides[best] / 2
    return np.column_stack([(middle[:, None] @ axes[best])[:, 0], sides[best], turns[best]])


def trimmed(xywhr: Array, frame: Array) -> Array:
    """Shorten (N, 5) boxes until their two centre lines end within an xyxy frame.

    The turn stays, so an upright box is simply clipped.
    """
    boxes = xywhr.astype(np.float64)
    rows = np.arange(len(boxes))
    axes = _axes(boxes[:, 4])
    longer = boxes[:, 2:4].argmax(1)
    # The first pass misses a box that lies along an edge with its centre outside.
    for side in (longer, 1 - longer, longer):
        direction = axes[rows, side]
        half = boxes[rows, 2 + side] / 2
        divisor = np.where(np.abs(direction) < 1e-9, 1e-9, direction)
        crossings = (np.reshape(frame, (2, 1, 2)) - boxes[:, :2]) / divisor
        start = np.maximum(crossings.min(0).max(1), -half)
        end = np.minimum(crossings.max(0).min(1), half)
        meets = start < end
        boxes[meets, :2] += (direction * (start + end)[:, None] / 2)[meets]
        boxes[rows, 2 + side] = np.where(meets, end - start, 2 * half)
    return boxes


def _axes(turn: Array) -> Array:
    """Return (..., 2, 2): the directions of the width and of the height."""
    cos = np.cos(turn)
    sin = np.sin(turn)
    return np.stack([np.stack([cos, sin], -1), np.stack([-sin, cos], -1)], -2)
