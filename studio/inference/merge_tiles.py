"""Joining the boxes of overlapping tiles, so that each object comes out once and whole.

An object shorter than the overlap is whole in the tile whose share holds its centre. A longer one
may be cut in every tile: its pieces are stitched, or give way to the whole-image pass's box.
"""

from typing import NamedTuple

import numpy as np
import supervision as sv
from numpy.typing import NDArray

from backends.common.nms import nms
from studio.inference.grid import Tile

Boxes = NDArray[np.float64]
"""Rows of x1, y1, x2, y2, score and class, in the image's pixels."""
SCORE, CLASS = 4, 5

EDGE = 3.0
"""A box this near a tile's inner edge, in the network's pixels, counts as cut by it."""
SAME_OBJECT_IOU = 0.5
MIN_PIECE_SCORE = 0.02
"""Fainter pieces are not worth stitching, and would chain unrelated clutter together."""


class Piece(NamedTuple):
    box: Boxes
    frame: Boxes
    """Its tile, as xyxy."""


def merge_tiles(
    found: list[tuple[Tile, Boxes]], overview: Boxes, scale: float, iou: float | None
) -> sv.Detections:
    whole, pieces = [overview], []
    for tile, boxes in found:
        own, cut = _sort_out(boxes, tile, EDGE / scale)
        whole.append(own)
        pieces += [Piece(box, np.array(tile.window[:4], dtype=np.float64)) for box in cut]
    stitched = np.array([_complete(box, overview) for box in _stitch(pieces)]).reshape(-1, 6)
    boxes = np.concatenate([*whole, stitched])
    if len(found) > 1:
        # Even a model that needs no suppression sees an object again in the next tile.
        boxes = boxes[nms(boxes[:, :4], boxes[:, SCORE], boxes[:, CLASS].astype(int), iou or 0.7)]
    return sv.Detections(
        boxes[:, :4].astype(np.float32),
        confidence=boxes[:, SCORE].astype(np.float32),
        class_id=boxes[:, CLASS].astype(int),
    )


def _sort_out(boxes: Boxes, tile: Tile, edge: float) -> tuple[Boxes, Boxes]:
    """The whole boxes that this tile answers for, and the cut ones that no tile saw whole."""
    frame, share = np.array(tile.window[:4]), np.array(tile.share)
    inward = np.array([1, 1, -1, -1])
    cut = ((boxes[:, :4] - frame) * inward < edge) & np.isfinite(share)
    # The slack keeps an object right on the seam from being left to the other tile by both.
    centre = np.tile((boxes[:, :2] + boxes[:, 2:4]) / 2, 2)
    in_share = ((centre - share) * inward > -edge).all(1)
    is_cut = cut.any(1)
    return boxes[in_share & ~is_cut], boxes[
        in_share & is_cut & (boxes[:, SCORE] >= MIN_PIECE_SCORE)
    ]


def _stitch(pieces: list[Piece]) -> list[Boxes]:
    """Best first, each piece grows by those of other tiles that agree with it where tiles meet."""
    pieces = sorted(pieces, key=lambda piece: -piece.box[SCORE])
    boxes = np.array([piece.box for piece in pieces]).reshape(-1, 6)
    frames = np.array([piece.frame for piece in pieces]).reshape(-1, 4)
    free, stitched = np.ones(len(pieces), dtype=bool), []
    for first in range(len(pieces)):
        if not free[first]:
            continue
        free[first], members = False, [first]
        open_to = np.flatnonzero(free & (boxes[:, CLASS] == boxes[first, CLASS]))
        for member in members:
            while len(open_to := open_to[(frames[open_to] != frames[members[-1]]).any(1)]):
                agreement = _agreement(pieces[member], boxes[open_to], frames[open_to])
                if agreement.max() < SAME_OBJECT_IOU:
                    break
                members.append(open_to[agreement.argmax()])
                free[members[-1]] = False
        parts = boxes[members]
        stitched.append(np.r_[parts[:, :2].min(0), parts[:, 2:4].max(0), boxes[first, SCORE:]])
    return stitched


def _agreement(piece: Piece, boxes: Boxes, frames: Boxes) -> NDArray[np.float64]:
    """IoU within the part of the image that both tiles saw."""
    mine, theirs = _overlap(piece.box[:4], frames), _overlap(boxes[:, :4], piece.frame)
    shared = _area(_overlap(mine, theirs))
    return shared / (_area(mine) + _area(theirs) - shared + 1e-9)


def _complete(box: Boxes, overview: Boxes) -> Boxes:
    """Take the outline of a like box from the whole-image pass that holds this one."""
    inside = _area(_overlap(box[:4], overview[:, :4])) > 0.7 * _area(box[:4])
    credible = (overview[:, CLASS] == box[CLASS]) & (overview[:, SCORE] >= box[SCORE] / 2)
    holders = overview[inside & credible]
    return np.r_[holders[holders[:, SCORE].argmax(), :4], box[SCORE:]] if len(holders) else box


def _overlap(a: Boxes, b: Boxes) -> Boxes:
    start, end = np.maximum(a[..., :2], b[..., :2]), np.minimum(a[..., 2:], b[..., 2:])
    return np.concatenate([start, end], axis=-1)


def _area(xyxy: Boxes) -> NDArray[np.float64]:
    return np.asarray((xyxy[..., 2:] - xyxy[..., :2]).clip(0).prod(-1))
