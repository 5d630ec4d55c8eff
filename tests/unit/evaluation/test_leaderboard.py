"""The statistics of a table of many runs."""

import numpy as np
import pytest
from scipy import stats

from studio.datasets.labels import Role
from studio.evaluation.gain import Doubt, holm, welch
from tests.helpers import dataset_of, study_of
from tests.simulation import board_of, detector, scenes


def test_holm_steps_down_and_keeps_the_order():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])
    assert holm([]) == []


def test_with_doubt_from_seeds_alone_the_gain_is_welchs():
    a = np.array([20.1, 20.9, 19.6])
    b = np.array([22.0, 24.5, 23.1, 21.7])
    doubts = [Doubt(each.var(ddof=1) / len(each), len(each) - 1) for each in (a, b)]
    gain = welch(b.mean() - a.mean(), Doubt(0, 9), doubts)
    expected = stats.ttest_ind(b, a, equal_var=False)
    assert gain.p_value == pytest.approx(expected.pvalue)
    assert gain.interval[1:] == pytest.approx(expected.confidence_interval(), abs=0.0001)


def test_two_seeds_that_agree_by_luck_do_not_make_a_finding():
    # The seeds' part is estimated from two runs a side, and the clips' part from 41 clips.
    random = np.random.default_rng(0)
    false = 0
    for seeds in random.normal(0, 6, (3000, 2, 2)):
        doubts = [Doubt(each.var(ddof=1) / 2, 1) for each in seeds]
        value = np.diff(seeds.mean(1))[0] + random.normal(0, 1.5)
        false += welch(value, Doubt(1.5**2, 40), doubts).p_value <= 0.05
    assert false <= 0.05 * 3000


def test_two_rows_of_one_seed_give_the_verdict_of_compare():
    dataset, clips = scenes([3] * 10)
    old, new = (detector(dataset, clips, skill, np.random.default_rng(0)) for skill in (0, 2))
    verdict = study_of(dataset, old, new).verdict
    board = board_of(dataset, {"old": [old], "new": [new]})
    row = board.rows[1]
    assert (row.verdict, row.delta, row.p_permutation) == ("better", verdict.delta, verdict.p_value)
    assert row.verdict_about == "weights" and "not about the method" in board.caveats[0]


def test_one_lucky_seed_does_not_make_a_method_better():
    dataset, clips = scenes([3] * 10)
    random = np.random.default_rng(0)
    rows = {
        name: [detector(dataset, clips, skill, random, 0.1) for skill in skills]
        for name, skills in {"old": (0, 0.1, 0.2), "new": (2.5, 0, 0.1)}.items()
    }
    assert study_of(dataset, rows["old"][0], rows["new"][0]).verdict.outcome == "better"
    row = board_of(dataset, rows).rows[1]
    assert (row.verdict, row.verdict_about) == ("cannot tell", "method")
    scores = [run.metrics["AP"] for run in row.runs]
    assert row.metrics["AP"] == pytest.approx((np.mean(scores), np.std(scores, ddof=1)), abs=0.001)


def test_a_gain_that_holds_alone_may_not_hold_among_many_rows():
    dataset, clips = scenes([3] * 10)
    random = np.random.default_rng(0)
    old, new = ([detector(dataset, clips, skill, random)] for skill in (0, 1.1))
    assert board_of(dataset, {"old": old, "new": new}).rows[1].verdict == "better"
    board = board_of(dataset, {"old": old, "new": new, **dict.fromkeys("vwxyz", old)})
    assert board.rows[1].verdict == "cannot tell"
    assert board.caveats[1].endswith("the correction: new.")


@pytest.mark.parametrize("protocol", ["visdrone", "dota", "coco"])
def test_every_protocol_has_ap_by_size(protocol):
    small = [0, 0, 10, 10]
    labels = [(small, 0), ([100, 0, 150, 50], 0), ([300, 0, 500, 200], 0, Role.CROWD)]
    large_alarm = [600, 600, 800, 800, 0.9, 0]
    study = study_of(dataset_of([labels]), [[large_alarm, [*small, 0.5, 0]]], protocol=protocol)
    sizes = study.models[0].ap_by_size
    assert (sizes["AP_small"], sizes["AP_medium"]) == (pytest.approx(100), 0)
