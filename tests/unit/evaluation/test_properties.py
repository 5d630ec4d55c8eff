"""What holds for any labels and detections, under every protocol."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backends.common.box_ops import xyxy_area
from studio.evaluation.kernels import HIT
from tests.helpers import dataset_of, study_of

# On so small a grid, boxes often overlap and tie.
corners = st.integers(0, 6).map(lambda step: 4 * step)
sides = st.sampled_from([8, 12, 16, 40])
boxes = st.builds(lambda x, y, w, h: [x, y, x + w, y + h], corners, corners, sides, sides)
objects = st.tuples(boxes, st.integers(0, 1))
protocols = st.sampled_from(["visdrone", "dota", "coco"])
few = settings(max_examples=30)


@st.composite
def cases(draw):
    """Each image's labels and detections. No two scores are equal."""
    labels = draw(st.lists(st.lists(objects, min_size=1, max_size=5), min_size=1, max_size=3))
    found = [draw(st.lists(objects | st.sampled_from(own), max_size=6)) for own in labels]
    scores = iter(draw(st.permutations(range(10, 30))))
    return labels, [[[*box, next(scores) / 40, kind] for box, kind in own] for own in found]


def scored(labels, found, protocol):
    return study_of(dataset_of(labels), found, protocol=protocol).models[0]


@few
@given(cases(), protocols)
def test_a_hit_takes_one_overlapping_label_of_its_own_image_and_class(case, protocol):
    matches = scored(*case, protocol).matches
    hits = matches.outcome[0] == HIT
    found = matches.boxes[hits]
    taken = matches.partner[hits]
    labels = matches.truth.labels[taken]
    assert len(set(taken)) == len(taken)
    assert list(labels.class_id) == list(found.class_id)
    assert list(matches.truth.image[taken]) == list(found.image)
    start = np.maximum(labels.xyxy, found.xyxy)[:, :2]
    end = np.minimum(labels.xyxy, found.xyxy)[:, 2:]
    shared = (end - start).clip(0).prod(1)
    # DOTA's added pixel lets a slightly smaller overlap pass.
    least = 0.45 if protocol == "dota" else 0.5
    assert (shared >= least * (xyxy_area(labels.xyxy) + xyxy_area(found.xyxy) - shared)).all()


@few
@given(cases(), protocols)
def test_scores_depend_on_no_order_and_on_no_scale_of_confidence(case, protocol):
    labels, found = case
    turned = [[[*row[:4], row[4] ** 3, row[5]] for row in own[::-1]] for own in found[::-1]]
    before = scored(labels, found, protocol).metrics
    assert scored(labels[::-1], turned, protocol).metrics == pytest.approx(before, abs=0.001)
    assert all(0 <= value <= 100 for value in before.values() if value is not None)


@few
@given(cases(), protocols, st.floats(0.01, 0.99))
def test_a_false_alarm_never_helps_and_the_least_confident_one_is_free(case, protocol, score):
    labels, found = case

    def with_alarm(confidence):
        first = [*found[0], [900, 900, 920, 920, confidence, 0]]
        return scored(labels, [first, *found[1:]], protocol).metrics["AP"]

    before = scored(labels, found, protocol).metrics["AP"]
    assert with_alarm(score) <= before == with_alarm(0.001)


@few
@given(cases(), st.sampled_from(["visdrone", "coco"]))
def test_the_labels_themselves_score_100(case, protocol):
    labels, _ = case
    found = [[[*box, 0.9, kind] for box, kind in own] for own in labels]
    assert scored(labels, found, protocol).metrics["AP"] == pytest.approx(100)


@few
@given(cases())
def test_the_tables_count_what_the_matcher_found(case):
    labels, found = case
    study = study_of(dataset_of(labels), found, [own[1:] for own in found], threshold=0.01)
    for side, model in study.sides.items():
        objects = study.objects[study.objects["run"] == model.name]
        detections = study.detections[study.detections["run"] == model.name]
        hits = (model.matches.outcome[0] == HIT).sum()
        assert (objects["outcome"] == "found").sum() == (detections["kind"] == "hit").sum() == hits
        assert list(objects["outcome"]) == list(study.tables["objects"][side])
