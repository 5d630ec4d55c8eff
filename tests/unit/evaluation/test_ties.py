"""The matcher against the protocols' rules, followed one detection at a time."""

import numpy as np
import pytest

from backends.common.box_ops import xyxy_coverage, xyxy_iou
from studio.datasets.labels import Role
from studio.evaluation.kernels import ABSENT, ABSORBING, WANTED
from tests.helpers import dataset_of, study_of


def tied_scene(seed):
    """On so coarse a grid, many overlaps and scores are equal."""
    random = np.random.default_rng(seed)

    def box():
        corner = random.integers(0, 4, 2) * 16
        return [*corner, *(corner + random.integers(2, 5, 2) * 16)]

    roles = random.choice(list(Role), 40, p=[0.7, 0.15, 0.05, 0.05, 0.05])
    labels = [(box(), -1 if role > Role.CROWD else random.integers(2), role) for role in roles]
    # VisDrone's protocol drops what lies in a region, so one object stands apart.
    labels.append(([500, 500, 520, 520], 0, Role.OBJECT))
    return labels, [[*box(), random.integers(1, 4) / 4, random.integers(2)] for _ in range(80)]


def taken_in_turn(matches, threshold):
    labels = matches.truth.labels
    status = matches.gt_status
    voc = matches.protocol.voc_matching
    last_pixel = np.array([0, 0, voc, voc])
    pair = (matches.boxes.xyxy + last_pixel)[:, None], labels.xyxy + last_pixel
    overlap = np.where(status == ABSORBING, xyxy_coverage(*pair), xyxy_iou(*pair))
    is_free = np.ones(len(labels), dtype=bool)
    taken = {}
    for box in np.flatnonzero(matches.active):
        own = overlap[box]
        fits = np.isin(labels.class_id, [matches.boxes.class_id[box], -1]) & (status != ABSENT)
        if voc:
            rows = np.flatnonzero(fits & (own > threshold))
            ranks = {row: (status[row] != ABSORBING, own[row], -row) for row in rows}
        else:
            rows = np.flatnonzero(fits & is_free & (own >= threshold))
            ranks = {row: (status[row] == WANTED, own[row], row) for row in rows}
        if ranks and is_free[best := max(ranks, key=ranks.get)]:
            taken[box] = best
            is_free[best] = status[best] != WANTED if voc else status[best] == ABSORBING
    return taken


@pytest.mark.parametrize("protocol", ["visdrone", "dota", "coco"])
@pytest.mark.parametrize("seed", range(4))
def test_every_detection_takes_the_label_that_the_rules_give_it(protocol, seed):
    labels, found = tied_scene(seed)
    matches = study_of(dataset_of([labels]), [found], protocol=protocol).models[0].matches
    in_file_order = sorted(found, key=lambda row: -row[4])
    assert matches.boxes.xyxy.tolist() == [row[:4] for row in in_file_order]
    for threshold, pairs in zip(matches.protocol.thresholds, matches.taken, strict=True):
        assert dict(zip(pairs.box, pairs.label, strict=True)) == taken_in_turn(matches, threshold)
