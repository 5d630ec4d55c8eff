"""Denoising queries: jittered copies of the labels, for the decoder to repair or reject."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torchvision.ops import box_convert

LABEL_NOISE = 0.5
BOX_NOISE = 1.0
MAX_COPIED = 300
"""Attention is quadratic in the queries, so only this many of an image's objects are copied."""


class Objects(NamedTuple):
    """One image's labels, with boxes as shares of the input."""

    cxcywh: Tensor
    class_id: Tensor


Pairs = list[tuple[Tensor, Tensor]]
"""For each image, queries and the objects that they answer for."""


class Noised(NamedTuple):
    class_id: Tensor
    """(B, D). An empty slot has the class one past the last."""
    cxcywh: Tensor
    group: Tensor
    """(D,). Each group holds a near and a far copy of every object."""
    pairs: Pairs


def noised_copies(objects: list[Objects], classes: int, budget: int) -> Noised | None:
    class_id = pad_sequence([o.class_id[:MAX_COPIED] for o in objects], True, classes)
    if not (slots := class_id.shape[1]):
        return None
    groups = max(budget // slots, 1)
    device = class_id.device
    class_id = class_id.repeat(1, 2 * groups)
    boxes = pad_sequence([o.cxcywh[:MAX_COPIED] for o in objects], True).repeat(1, 2 * groups, 1)
    copy = torch.arange(2 * groups * slots, device=device) // slots
    far = copy % 2

    # A near copy's edges move by under half its size; a far copy's by half to all of it.
    shift = (torch.rand_like(boxes) + far[:, None]) * (torch.randint_like(boxes, 2) * 2 - 1)
    xyxy = (
        box_convert(boxes, "cxcywh", "xyxy")
        + shift * boxes[..., 2:].repeat(1, 1, 2) / 2 * BOX_NOISE
    )
    noisy = box_convert(xyxy.clamp(0, 1), "xyxy", "cxcywh").clamp(1e-5)
    # The rate is halved, as in DINO, from which RT-DETR takes it.
    relabel = (torch.rand(class_id.shape, device=device) < LABEL_NOISE / 2) & (class_id < classes)
    class_id = torch.where(relabel, torch.randint_like(class_id, classes), class_id)

    starts = 2 * slots * torch.arange(groups, device=device)[:, None]
    own = [torch.arange(min(len(o.class_id), MAX_COPIED), device=device) for o in objects]
    return Noised(
        class_id, noisy, copy // 2, [((starts + i).flatten(), i.repeat(groups)) for i in own]
    )


def attention_mask(group: Tensor, ordinary: int) -> Tensor:
    """Let no query see the copies of a group other than its own. Copies come first."""
    groups = torch.cat([group, group.new_full((ordinary,), -1)])
    return (groups[:, None] == groups) | (groups == -1)
