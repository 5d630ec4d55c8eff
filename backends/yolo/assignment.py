"""Which predictions answer for which objects."""

from typing import NamedTuple, cast

import torch
from torch import Tensor

from backends.common.box_code import head_to_code, xywhr_to_code
from backends.common.network import Target
from backends.losses.geometry import iou
from backends.losses.oriented import probiou
from backends.yolo.config import STRIDES
from backends.yolo.head import OBJECTNESS, decode_xyxy

MAX_SIDE_RATIO = 4.0
BEST_PER_OBJECT = 10
SCORE_POWER = 0.5
IOU_POWER = 4


class Pairs(NamedTuple):
    """Predictions, each with an object that it may answer for."""

    place: Tensor
    """The prediction's position among all of the batch's, level after level."""
    level: Tensor
    logits: Tensor
    boxes: Tensor
    """As xyxy, or as the codes of oriented boxes."""
    owner: Tensor
    """The object's position among all of the batch's."""
    target_boxes: Tensor
    class_id: Tensor

    @property
    def is_oriented(self) -> bool:
        return self.boxes.shape[1] > 4

    def overlap(self) -> Tensor:
        """Return each pair's IoU, or its ProbIoU if oriented, without gradients."""
        return (probiou if self.is_oriented else iou)(self.boxes.detach(), self.target_boxes)

    def where(self, chosen: Tensor) -> "Pairs":
        return Pairs(*(column[chosen] for column in self))


def assign(
    xyxy: Tensor, anchors: Tensor, stride: int, grid_wh: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Give each box to the anchors of like shape, in its centre cell and the two nearest.

    For each pair: the box, the anchor and the cell's (column, row).
    """
    ratio = (xyxy[:, 2:] - xyxy[:, :2])[:, None] / anchors
    target, anchor = (torch.maximum(ratio, 1 / ratio).amax(-1) < MAX_SIDE_RATIO).nonzero().T
    centre = (xyxy[target, :2] + xyxy[target, 2:]) / (2 * stride)
    centre_cell = centre.long()
    toward = torch.where(centre - centre_cell < 0.5, -1, 1)
    steps = centre_cell.new_tensor([[0, 0], [1, 0], [0, 1]])
    cell = (centre_cell + toward * steps[:, None]).flatten(0, 1)
    inside = ((cell >= 0) & (cell < grid_wh)).all(1)
    return target.repeat(3)[inside], anchor.repeat(3)[inside], cell[inside]


def pair_by_shape(
    raw: list[Tensor],
    targets: list[Target],
    anchors: Tensor,
    strides: tuple[int, ...] = STRIDES,
    turns: list[Tensor] | None = None,
) -> Pairs:
    """Pair each object with the predictions around its centre whose anchors suit it.

    With an oriented head's `turns`, that is any anchor of like area: a turn changes a box's
    width and height on screen, and no anchor is as thin as a pier.
    """
    class_id = torch.cat([target.class_id for target in targets])
    if turns:
        truth = xywhr_to_code(torch.cat([cast(Tensor, each.xywhr) for each in targets]), torch)
        shapes, anchor_shapes = _as_squares(truth, anchors)
    else:
        truth = shapes = torch.cat([target.xyxy for target in targets])
        anchor_shapes = anchors
    image = torch.cat([torch.full_like(t.class_id, i) for i, t in enumerate(targets)])
    parts = []
    first = 0
    for number, (level, sizes, stride) in enumerate(zip(raw, anchors, strides, strict=True)):
        _, height, width, per_cell, _ = level.shape
        grid_wh = image.new_tensor([width, height])
        owner, anchor, cell = assign(shapes, anchor_shapes[number], stride, grid_wh)
        column, row = cell.T
        place = first + ((image[owner] * height + row) * width + column) * per_cell + anchor
        index = (image[owner], row, column, anchor)
        logits = level[index].float()
        boxes = decode_xyxy(logits, cell, sizes[anchor], stride)
        if turns:
            boxes = head_to_code(torch.cat([boxes, turns[number][index].float()], dim=1), torch)
        theirs = (truth[owner], class_id[owner])
        parts.append(Pairs(place, torch.full_like(place, number), logits, boxes, owner, *theirs))
        first += level.shape[:4].numel()
    return Pairs(*map(torch.cat, zip(*parts, strict=True)))


def _as_squares(codes: Tensor, anchors: Tensor) -> tuple[Tensor, Tensor]:
    """Return oriented objects and anchors as squares of their areas. Every object suits some."""
    sides = anchors.prod(-1, keepdim=True).sqrt()
    half = codes[:, 2:3].exp().clamp(sides.min() / 2, sides.max() * 3) / 2
    centres = codes[:, :2]
    return torch.cat([centres - half, centres + half], dim=1), sides.expand_as(anchors)


def best_aligned(pairs: Pairs) -> tuple[Pairs, Tensor]:
    """Return the pairs that task-aligned assignment keeps, and the weight of each."""
    with torch.no_grad():
        probabilities = pairs.logits[:, OBJECTNESS:].sigmoid()
        score = probabilities[:, 0] * probabilities.gather(1, pairs.class_id[:, None] + 1)[:, 0]
        weight = aligned_weights(pairs, score, pairs.overlap())
    return pairs.where(weight > 0), weight[weight > 0]


def aligned_weights(pairs: Pairs, score: Tensor, overlap: Tensor) -> Tensor:
    """Task-aligned assignment (Feng et al., 2021, TOOD), among the pairs of like shape.

    An object keeps the few predictions that are both confident and well placed. The best of them
    weighs as much as the object's best IoU, and a pair that is dropped weighs nothing.
    """
    overlap = overlap.clamp(min=1e-4)
    nearest = overlap == _largest_within(pairs.place, overlap)
    alignment = score**SCORE_POWER * overlap**IOU_POWER * nearest
    share = alignment / _largest_within(pairs.owner, alignment).clamp(min=1e-30)
    kept = _rank_within(pairs.owner, alignment) < BEST_PER_OBJECT
    return share * _largest_within(pairs.owner, overlap) * kept


def _largest_within(group: Tensor, values: Tensor) -> Tensor:
    member = group.unique(return_inverse=True)[1]
    return torch.zeros_like(values).scatter_reduce(0, member, values, "amax")[member]


def _rank_within(group: Tensor, values: Tensor) -> Tensor:
    """Rank the values within each group, from 0 for the largest."""
    order = values.argsort(descending=True, stable=True)
    groups, grouped = group[order].sort(stable=True)
    ranks = torch.arange(len(group), device=group.device) - torch.searchsorted(groups, groups)
    return ranks[order[grouped].argsort()]
