"""Each protocol's own rules, and the error kinds, on cases small enough to check by eye."""

from dataclasses import replace

import pytest

from studio.datasets.labels import Role
from studio.evaluation.study import Selection
from tests.helpers import dataset_of, study_of

CAR = [100, 100, 140, 120]
FAR = [500, 500, 540, 520]


def ap50(labels, found, protocol):
    return study_of(dataset_of([labels]), [found], protocol=protocol).models[0].metrics["AP50"]


@pytest.mark.parametrize("protocol", ["visdrone", "dota", "coco"])
@pytest.mark.parametrize(
    ("label", "expected"),
    [
        (([480, 480, 600, 600], -1, Role.REGION), 100),
        ((FAR, -1, Role.OTHER), 50),
        ((FAR, 0, Role.DIFFICULT), 100),
    ],
    ids=["a region excuses", "others does not", "a difficult object does"],
)
def test_a_box_on_something_unscored(protocol, label, expected):
    assert ap50([(CAR, 0), label], [[*FAR, 0.9, 0], [*CAR, 0.8, 0]], protocol) == pytest.approx(
        expected
    )


@pytest.mark.parametrize(("protocol", "expected"), [("visdrone", 50), ("coco", 100)])
def test_only_visdrone_counts_a_crowd_among_the_objects_to_find(protocol, expected):
    found = [[*FAR, 0.9, 0], [505, 505, 520, 515, 0.85, 0], [*CAR, 0.8, 0]]
    assert ap50([(CAR, 0), (FAR, 0, Role.CROWD)], found, protocol) == pytest.approx(expected)


def test_dota_does_not_fall_back_to_the_second_nearest_label():
    labels, found = (
        [(CAR, 0), ([104, 100, 144, 120], 0)],
        [[*CAR, 0.9, 0], [101, 100, 141, 120, 0.8, 0]],
    )
    assert ap50(labels, found, "coco") == pytest.approx(100)
    assert ap50(labels, found, "dota") == pytest.approx(600 / 11, abs=0.01)


def at(x, width=40):
    return [x, 0, x + width, 20]


@pytest.fixture
def every_kind():
    labels = [
        (at(x), 0, Role.OBJECT, occlusion)
        for x, occlusion in ((0, 0), (100, 1), (200, 2), (300, 0))
    ]
    found = [
        [*at(900), 0.95, 0], [*at(0), 0.9, 0], [*at(1), 0.8, 0],
        [*at(125), 0.7, 0], [*at(200), 0.6, 1], [*at(25), 0.5, 1],
    ]  # fmt: skip
    return study_of(dataset_of([labels]), [found], protocol="visdrone", threshold=0.1)


def test_each_false_positive_has_its_kind(every_kind):
    assert list(every_kind.tables["a"]["kind"]) == [
        "background",
        "hit",
        "duplicate",
        "localisation",
        "class",
        "both",
    ]


def test_an_object_is_missed_only_if_no_repair_would_find_it(every_kind):
    assert list(every_kind.tables["objects"]["a"]) == ["found", "mislocated", "confused", "missed"]
    assert every_kind.by_scale_and_occlusion(a="confused").loc["heavy", "16-32 px"] == 1


def test_a_kind_costs_what_repairing_only_it_would_gain(every_kind):
    # As it is, one of four cars is found, at precision 1/2: AP50 is 12.5.
    expected = {
        "background": 25 - 12.5, "duplicate": 0, "both": 0, "missed": 50 / 3 - 12.5,
        "localisation": 25 - 12.5, "class": 100 * (1 / 2 + 2 / 5) / 4 - 12.5,
    }  # fmt: skip
    assert every_kind.models[0].costs == pytest.approx(expected, abs=0.001)


def test_precision_and_recall_are_quoted_at_the_best_f1():
    found = [
        [*at(0), 0.9, 0],
        [*at(100), 0.6, 0],
        *([*at(500 + 50 * i), 0.5, 0] for i in range(5)),
        [*at(200), 0.2, 0],
    ]
    summary = study_of(dataset_of([[(at(x), 0) for x in (0, 100, 200)]]), [found]).models[0].summary
    assert (summary["threshold"], summary["precision"]) == (0.6, 100)
    assert summary["recall"] == pytest.approx(200 / 3, abs=0.001)


def test_overlap_stands_in_for_missing_occlusion_under_its_own_name():
    study = study_of(
        dataset_of([[(at(0), 0), (at(30), 0), (at(200), 0), (at(205, 20), 0), (at(400), 0)]]), [[]]
    )
    assert list(study.tables["objects"]["occlusion"]) == [
        "partial",
        "partial",
        "partial",
        "heavy",
        "none",
    ]
    assert study.occlusion_title == "overlap"


def test_fixed_broken_and_suspected_label_errors():
    labels = [(at(x), 0) for x in (0, 100, 200, 300)]
    old = [[*at(0), 0.6, 0], [*at(100), 0.6, 0], [*at(700), 0.9, 1], [*at(800), 0.9, 0]]
    new = [[*at(0), 0.6, 0], [*at(200), 0.6, 0], [*at(701), 0.9, 1]]
    study = study_of(dataset_of([labels]), [old], [new])
    assert list(study.tables["objects"]["change"]) == ["both", "broken", "fixed", "neither"]
    assert list(study.select(Selection("", "b", {"suspect": [True]}))["left"]) == [701]
    assert list(study.select(Selection("", "a", {"alone": [True]}))["left"]) == [800]


@pytest.mark.parametrize("protocol", ["visdrone", "dota", "coco"])
def test_only_finished_regions_of_an_image_are_judged(protocol):
    dataset = dataset_of([[([10, 10, 40, 40], 0), ([500, 500, 540, 540], 0)]])
    dataset.samples[0] = replace(dataset.samples[0], done=False, finished=[(0, 0, 200, 200)])
    found = [[700, 700, 740, 740, 0.9, 0], [10, 10, 40, 40, 0.8, 0], [100, 100, 130, 130, 0.7, 0]]
    [model] = study_of(dataset, [found], protocol=protocol, threshold=0.1).models
    assert model.metrics["AP50"] == pytest.approx(100)
    assert model.false.tolist() == [False, False, True]
    assert (model.count_error["counted"], model.count_error["labelled"]) == (2, 1)
