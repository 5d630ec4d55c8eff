"""A second view of a picture, mirrored and enlarged, and its fusion with the plain one."""

from dataclasses import replace

import numpy as np
import supervision as sv
from numpy.typing import NDArray

from backends.common.box_ops import Array, corners_to_xyxy, xyxy_intersection, xyxy_sides
from backends.common.detections import CORNERS, corners_of, joined, take, transformed
from backends.common.outlines import outline_hull, outline_iou, outlines_of
from backends.detector import Pixels
from studio.media.picture import Picture
from studio.media.window import Window

ENLARGEMENT = 1.4
SAME_OBJECT_IOU = 0.5


class Mirrored:
    """A picture with left and right exchanged."""

    def __init__(self, picture: Picture):
        self.picture = picture
        self.size = picture.size

    def read(self, window: Window) -> Pixels:
        return np.ascontiguousarray(self.picture.read(self._opposite(window))[:, ::-1])

    def has_data(self, window: Window) -> bool:
        return self.picture.has_data(self._opposite(window))

    def _opposite(self, window: Window) -> Window:
        width = self.size[0]
        return window._replace(left=width - window.right, right=width - window.left)


def unmirrored(found: sv.Detections, width: int) -> sv.Detections:
    """Move boxes from a mirrored picture back, with their corners in the same turning order."""
    moved = transformed(found, (-1, 1), (width, 0))
    data = dict(moved.data)
    if CORNERS in data:
        data[CORNERS] = np.asarray(data[CORNERS])[:, [1, 0, 3, 2]]
    return replace(moved, xyxy=moved.xyxy[:, [2, 1, 0, 3]], data=data)


def fuse_views(plain: sv.Detections, second: sv.Detections) -> sv.Detections:
    """Join two views' boxes, best first. A box's confidence is its mean over both views.

    The more confident box of a pair keeps its fields, and moves to the pair's weighted mean.
    """
    both = joined([plain, second])
    if not len(both):
        return plain
    assert both.confidence is not None
    leaders, partners = _pairs(both, np.arange(len(both)) >= len(plain))
    own = both.confidence[leaders]
    other = np.where(partners >= 0, both.confidence[partners], 0)
    fused = take(both, leaders)
    share = other / np.maximum(own + other, 1e-12)
    xyxy = fused.xyxy + share[:, None] * (both.xyxy[partners] - fused.xyxy)
    if (corners := corners_of(both)) is not None:
        mean = _mean_corners(corners[leaders], corners[partners], share)
        fused = replace(fused, data={**fused.data, CORNERS: mean})
        # The hulls are clipped to the picture, and the corners are not.
        xyxy = xyxy_intersection(outline_hull(mean), corners_to_xyxy(both.xyxy.reshape(-1, 2)))
    confidence = ((own + other) / 2).astype(np.float32)
    fused = replace(fused, xyxy=xyxy.astype(np.float32), confidence=confidence)
    return take(fused, np.argsort(-confidence, kind="stable"))


def _mean_corners(own: Array, other: Array, share: Array) -> Array:
    """Move each corner a share of the way to its partner's, in whatever order that lists them."""
    orders = [np.roll([0, 1, 2, 3], start)[::way] for start in range(4) for way in (1, -1)]
    steps = np.stack([other[:, order] - own for order in orders])
    shortest = np.square(steps).sum((2, 3)).argmin(0)
    return np.asarray(own + share[:, None, None] * steps[shortest, np.arange(len(own))])


def _pairs(both: sv.Detections, view: NDArray[np.bool_]) -> tuple[NDArray[np.intp], ...]:
    """Give each box, best first, the other view's best free box on the same object, or -1."""
    assert both.confidence is not None and both.class_id is not None
    outlines = outlines_of(both)
    hulls = outline_hull(outlines)
    by_left = np.argsort(hulls[:, 0])
    # Boxes that share half their union start within one width of each other.
    reach = hulls[:, :1] + xyxy_sides(hulls)[:, :1] * [-1, 1]
    spans = hulls[by_left, 0].searchsorted(reach)
    is_free = np.ones(len(both), dtype=bool)
    leaders, partners = [], []
    for box in np.argsort(-both.confidence, kind="stable"):
        if not is_free[box]:
            continue
        near = by_left[slice(*spans[box])]
        near = near[is_free[near] & (view[near] != view[box])]
        near = near[both.class_id[near] == both.class_id[box]]
        if len(near):
            near = near[outline_iou(outlines[box], outlines[near]) > SAME_OBJECT_IOU]
        partner = near[both.confidence[near].argmax()] if len(near) else -1
        is_free[[box, box if partner < 0 else partner]] = False
        leaders.append(box)
        partners.append(partner)
    return np.array(leaders), np.array(partners)
