"""Joining the boxes of overlapping tiles, so that each object comes out once and whole.

An object shorter than the overlap is whole in the tile whose share holds its centre. A longer one
may be cut in every tile: its pieces are stitched, or give way to the whole-image pass's box.
Parts that a tile took for objects give way to it too.
All boxes are in the image's pixels.
"""

from dataclasses import replace

import numpy as np
import supervision as sv
from numpy.typing import NDArray

from backends.common.box_ops import (
    Array,
    corners_around,
    corners_shared_area,
    corners_to_xyxy,
    xyxy_centres,
    xyxy_intersection,
    xyxy_iou,
    xyxy_shared_area,
    xyxy_sides,
    xyxy_to_corners,
)
from backends.common.detections import CORNERS, corners_of, joined, rows_of, take
from backends.common.outlines import outline_coverage, outlines_of
from studio.inference.grid import OVERLAP, Tile
from studio.inference.objects import suppress

EDGE = 3.0
"""A box this near a tile's inner edge, in the network's pixels, counts as cut by it."""
SAME_OBJECT_IOU = 0.5
MIN_PIECE_SCORE = 0.02
"""Fainter pieces are not worth stitching, and would chain unrelated clutter together."""
HELD = 0.7
"""The share of a piece that a box must cover to be the object that it was cut from."""
LONG = 2 * OVERLAP
"""Only an object this long, in the network's pixels, has parts. Shorter ones hide each other."""
DEFAULT_IOU = 0.7
INWARD = np.array([1, 1, -1, -1])


def merge_tiles(
    found: list[tuple[Tile, sv.Detections]],
    overview: sv.Detections,
    scale: float,
    iou: float | None,
) -> sv.Detections:
    """Merge the tiles' detections with the whole-image pass's. Every field stays with its box."""
    boxes = joined([detections for _, detections in found])
    counts = [len(detections) for _, detections in found]
    frames = np.repeat(np.reshape([tile.window[:4] for tile, _ in found], (-1, 4)), counts, axis=0)
    shares = np.repeat(np.reshape([tile.share for tile, _ in found], (-1, 4)), counts, axis=0)
    is_whole, is_piece = _sort_out(boxes, frames, shares, EDGE / scale)
    stitched = _stitch(take(boxes, is_piece), frames[is_piece])
    merged = joined([overview, take(boxes, is_whole), _complete(stitched, overview)])
    assert merged.confidence is not None and merged.class_id is not None
    if len(found) > 1:
        # Even a model that needs no suppression sees an object again in the next tile.
        merged = suppress(merged, merged.class_id, iou or DEFAULT_IOU)
    return _in_usual_types(_without_parts(merged, overview, LONG / scale))


def _sort_out(
    boxes: sv.Detections, frames: Array, shares: Array, edge: float
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Mark the whole boxes that their tile answers for, and the cut ones that no tile saw whole."""
    assert boxes.confidence is not None
    is_cut = (((boxes.xyxy - frames) * INWARD < edge) & np.isfinite(shares)).any(1)
    # The slack keeps an object right on the seam from being left to the other tile by both.
    centres = np.tile(xyxy_centres(boxes.xyxy), 2)
    in_share = ((centres - shares) * INWARD > -edge).all(1)
    return in_share & ~is_cut, in_share & is_cut & (boxes.confidence >= MIN_PIECE_SCORE)


def _stitch(pieces: sv.Detections, frames: Array) -> sv.Detections:
    """Make one box of each object's pieces, with the other fields of its best piece."""
    groups = _group_pieces(pieces, frames)
    if not groups:
        return pieces
    best = take(pieces, np.array([group[0] for group in groups]))
    xyxy = np.array([corners_to_xyxy(pieces.xyxy[group].reshape(-1, 2)) for group in groups])
    if (corners := corners_of(pieces)) is None:
        return replace(best, xyxy=xyxy)
    outlines = [corners_around(corners[g]) if len(g) > 1 else corners[g[0]] for g in groups]
    return replace(best, xyxy=xyxy, data={**best.data, CORNERS: np.array(outlines)})


def _group_pieces(pieces: sv.Detections, frames: Array) -> list[list[int]]:
    """Grow each piece, best first, by those of other tiles that agree with it where tiles meet."""
    assert pieces.confidence is not None and pieces.class_id is not None
    order = np.argsort(-pieces.confidence, kind="stable")
    free = np.ones(len(pieces), dtype=bool)
    groups = []
    for first in order:
        if not free[first]:
            continue
        free[first] = False
        members = [first]
        open_to = order[(free & (pieces.class_id == pieces.class_id[first]))[order]]
        for member in members:
            while len(open_to := open_to[(frames[open_to] != frames[members[-1]]).any(1)]):
                agreement = _agreement(pieces, frames, member, open_to)
                if agreement.max() < SAME_OBJECT_IOU:
                    break
                members.append(open_to[agreement.argmax()])
                free[members[-1]] = False
        groups.append(members)
    return groups


def _agreement(pieces: sv.Detections, frames: Array, one: int, others: NDArray[np.intp]) -> Array:
    """Return the IoU of one piece with others, within the part that both their tiles saw."""
    if (corners := corners_of(pieces)) is None:
        mine = xyxy_intersection(pieces.xyxy[one], frames[others])
        theirs = xyxy_intersection(pieces.xyxy[others], frames[one])
        return xyxy_iou(mine, theirs)
    # The hulls of a diagonal object's pieces meet only at their corners.
    shared = corners_shared_area(corners[one], corners[others])
    mine = corners_shared_area(corners[one], xyxy_to_corners(frames[others]))
    theirs = corners_shared_area(corners[others], xyxy_to_corners(frames[one]))
    return shared / np.maximum(mine + theirs - shared, 1e-12)


def _complete(stitched: sv.Detections, overview: sv.Detections) -> sv.Detections:
    """Give each box the outline of a like box from the whole-image pass that holds it."""
    if not (len(stitched) and len(overview)):
        return stitched
    assert stitched.confidence is not None and stitched.class_id is not None
    assert overview.confidence is not None
    holds = outline_coverage(outlines_of(stitched)[:, None], outlines_of(overview)) > HELD
    holds &= stitched.class_id[:, None] == overview.class_id
    holds &= overview.confidence >= stitched.confidence[:, None] / 2
    is_held = np.asarray(holds.any(1))
    holders = take(overview, np.where(holds, overview.confidence, -1).argmax(1))
    data = dict(stitched.data)
    if CORNERS in data:
        data[CORNERS] = np.where(is_held[:, None, None], holders.data[CORNERS], data[CORNERS])
    xyxy = np.where(is_held[:, None], holders.xyxy, stitched.xyxy)
    return replace(stitched, xyxy=xyxy, data=data)


def _without_parts(found: sv.Detections, overview: sv.Detections, long: float) -> sv.Detections:
    """Drop the boxes inside a long, more confident one of their class from the whole-image pass.

    A tile sees a large car from so near that its bonnet passes for a car.
    """
    assert found.confidence is not None and overview.confidence is not None
    is_long = xyxy_sides(overview.xyxy).max(1) > long
    wholes = take(overview, is_long & (overview.confidence >= MIN_PIECE_SCORE))
    outlines = outlines_of(found)
    is_part = np.zeros(len(found), dtype=bool)
    for whole, (box, score, class_id) in zip(outlines_of(wholes), rows_of(wholes), strict=True):
        rows = np.flatnonzero((found.class_id == class_id) & (found.confidence < score))
        rows = rows[xyxy_shared_area(found.xyxy[rows], np.array(box)) > 0]
        is_part[rows[outline_coverage(outlines[rows], whole) > HELD]] = True
    return take(found, ~is_part)


def _in_usual_types(found: sv.Detections) -> sv.Detections:
    return replace(
        found,
        xyxy=found.xyxy.astype(np.float32),
        confidence=np.asarray(found.confidence, dtype=np.float32),
        class_id=np.asarray(found.class_id, dtype=int),
    )
