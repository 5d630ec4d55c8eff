"""The matcher's inner loops, compiled. Columns are sorted by image; `starts` delimit the images."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from studio.evaluation.columns import Flags, Floats, Ints

Codes = NDArray[np.int8]

# What a label asks of detections.
ABSENT, WANTED, OPTIONAL, ABSORBING = 0, 1, 2, 3
# What became of a detection.
FALSE, HIT, IGNORED = 0, 1, 2


@njit(cache=True, nogil=True)
def _overlap(boxes: Floats, i: int, labels: Floats, j: int, over_own_area: bool) -> float:
    width = min(boxes[i, 2], labels[j, 2]) - max(boxes[i, 0], labels[j, 0])
    height = min(boxes[i, 3], labels[j, 3]) - max(boxes[i, 1], labels[j, 1])
    if min(width, height) <= 0:
        return 0.0
    own = (boxes[i, 2] - boxes[i, 0]) * (boxes[i, 3] - boxes[i, 1])
    other = (labels[j, 2] - labels[j, 0]) * (labels[j, 3] - labels[j, 1])
    shared = width * height
    return float(shared / (own if over_own_area else own + other - shared))


@njit(cache=True, nogil=True)
def candidates(
    boxes: Floats, box_class: Ints, box_image: Ints, active: Flags,
    labels: Floats, label_class: Ints, label_starts: Ints, gt_status: Codes, least: float,
) -> tuple[Ints, Ints, Floats]:  # fmt: skip
    """The (detection, label, overlap) pairs that could match, by detection and then by label."""
    pairs, first, last = [(0, 0, 0.0)], 0, 0
    while first < len(boxes):
        image = box_image[first]
        while last < len(boxes) and box_image[last] == image:
            last += 1
        own = np.arange(label_starts[image], label_starts[image + 1])
        own = own[gt_status[own] != ABSENT]
        regions = own[label_class[own] < 0]
        rivals = [
            np.concatenate((own[label_class[own] == class_id], regions))
            for class_id in range(box_class[first:last].max() + 1)
        ]
        for i in range(first, last):
            if active[i]:
                for j in rivals[box_class[i]]:
                    overlap = _overlap(boxes, i, labels, j, gt_status[j] == ABSORBING)
                    if overlap >= least:
                        pairs.append((i, j, overlap))
        first = last
    box, label = np.array([p[0] for p in pairs]), np.array([p[1] for p in pairs])
    return box[1:], label[1:], np.array([p[2] for p in pairs])[1:]


@njit(cache=True, nogil=True)
def assign(
    box: Ints, label: Ints, overlap: Floats, gt_status: Codes, threshold: float, voc: bool,
    outcome: Codes, partner: Ints,
) -> None:  # fmt: skip
    """Let each detection in turn take a label, and fill in its `outcome` and `partner`."""
    taken, pair = np.zeros(len(gt_status), np.bool_), 0
    while pair < len(box):
        i, best, best_overlap, best_tier = box[pair], -1, 0.0, -1
        while pair < len(box) and box[pair] == i:
            j, value = label[pair], overlap[pair]
            pair += 1
            if voc:
                # The nearest label decides even if it is taken, and ties go to the earlier one.
                tier = int(gt_status[j] != ABSORBING)
                better = value > threshold and (tier, value) > (best_tier, best_overlap)
            else:
                tier = int(gt_status[j] == WANTED)
                free = value >= threshold and not taken[j]
                better = free and (tier, value) >= (best_tier, best_overlap)
            if better:
                best, best_overlap, best_tier = j, value, tier
        if best >= 0 and not taken[best]:
            outcome[i], partner[i] = HIT if gt_status[best] == WANTED else IGNORED, best
            taken[best] = gt_status[best] == WANTED or (gt_status[best] == OPTIONAL and not voc)


@njit(cache=True, nogil=True)
def ranks(image: Ints, group: Ints, active: Flags, groups: int) -> Ints:
    """How many active detections of the same image and group come before each one."""
    rank, seen = np.zeros(len(image), np.int64), np.zeros(groups, np.int64)
    for i in range(len(image)):
        if i and image[i] != image[i - 1]:
            seen[:] = 0
        rank[i] = seen[group[i]]
        seen[group[i]] += active[i]
    return rank


@njit(cache=True, nogil=True)
def nearest(
    boxes: Floats, box_class: Ints, box_image: Ints,
    others: Floats, other_class: Ints, other_starts: Ints, usable: Flags,
) -> tuple[Floats, Ints]:  # fmt: skip
    """The IoU and row of each box's nearest other: of its own class (0), and of another (1)."""
    best, row = np.zeros((2, len(boxes))), np.full((2, len(boxes)), -1)
    for i in range(len(boxes)):
        for j in range(other_starts[box_image[i]], other_starts[box_image[i] + 1]):
            overlap = _overlap(boxes, i, others, j, False)
            if overlap > 0 and usable[j]:
                side = int(other_class[j] != box_class[i])
                if overlap > best[side, i]:
                    best[side, i], row[side, i] = overlap, j
    return best, row
