"""Hungarian matching, and the loss of one set of guesses."""

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import box_convert, generalized_box_iou, sigmoid_focal_loss

from backends.detr.decoder import Guess
from backends.detr.denoising import Objects, Pairs
from backends.losses.geometry import iou

CLASS_COST = 2.0
L1_WEIGHT = 5.0
BOX_WEIGHT = 2.0
FOCAL_ALPHA = 0.25
VARIFOCAL_ALPHA = 0.75
GAMMA = 2.0


def corners(cxcywh: Tensor) -> Tensor:
    return box_convert(cxcywh, "cxcywh", "xyxy")


@torch.no_grad()
def hungarian(guess: Guess, objects: list[Objects]) -> Pairs:
    """Match one query to each object, or to as many objects as there are queries."""
    pairs = []
    for logits, boxes, (targets, class_id) in zip(*guess, objects, strict=True):
        logits = logits[:, class_id].float()
        as_object, as_nothing = (
            sigmoid_focal_loss(logits, torch.full_like(logits, truth), FOCAL_ALPHA, GAMMA)
            for truth in (1, 0)
        )
        cost = (
            CLASS_COST * (as_object - as_nothing)
            + L1_WEIGHT * (boxes[:, None] - targets).abs().sum(2)
            - BOX_WEIGHT * generalized_box_iou(corners(boxes), corners(targets))
        )
        queries, rows = linear_sum_assignment(cost.nan_to_num(1e6).cpu().numpy())
        pairs.append((class_id.new_tensor(queries), class_id.new_tensor(rows)))
    return pairs


def paired(pairs: Pairs, objects: list[Objects]) -> tuple[tuple[Tensor, Tensor], Objects]:
    """Return the (image, query) index of every pair, and its object."""
    image = torch.cat([torch.full_like(queries, i) for i, (queries, _) in enumerate(pairs)])
    rows = [(o.cxcywh[i], o.class_id[i]) for o, (_, i) in zip(objects, pairs, strict=True)]
    index = image, torch.cat([queries for queries, _ in pairs])
    return index, Objects(*map(torch.cat, zip(*rows, strict=True)))


def set_losses(
    guess: Guess,
    pairs: Pairs,
    objects: list[Objects],
    pixels: Tensor,
    box_loss: nn.Module,
    focal: bool,
) -> Tensor:
    """Return the weighted class, L1 and box losses. `pixels` scales xyxy to the input's size."""
    index, target = paired(pairs, objects)
    boxes = guess.cxcywh[index]
    logits = guess.logits.float()
    xyxy = corners(boxes) * pixels
    target_xyxy = corners(target.cxcywh) * pixels
    truth = torch.zeros_like(logits)
    if focal:
        truth[*index, target.class_id] = 1
        classes = sigmoid_focal_loss(logits, truth, FOCAL_ALPHA, GAMMA, "sum")
    else:
        # Varifocal: a match should be as confident as its box is good.
        weight = VARIFOCAL_ALPHA * logits.detach().sigmoid() ** GAMMA
        quality = iou(xyxy.detach(), target_xyxy)
        truth[*index, target.class_id] = weight[*index, target.class_id] = quality
        classes = F.binary_cross_entropy_with_logits(logits, truth, weight, reduction="sum")
    l1 = L1_WEIGHT * (boxes - target.cxcywh).abs().sum()
    terms = [classes, l1, BOX_WEIGHT * box_loss(xyxy, target_xyxy).sum()]
    return torch.stack(terms) / max(len(boxes), 1)
