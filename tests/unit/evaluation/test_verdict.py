"""The verdict's statistics, against brute force and by simulation."""

from dataclasses import replace

import numpy as np
import pytest

from studio.evaluation.resampling import leave_one_out
from tests.helpers import study_of
from tests.simulation import HOLDOUT_CLIPS, detector, scenes


def verdicts(gain, trials, **options):
    dataset, clips = scenes(HOLDOUT_CLIPS)
    for seed in range(trials):
        random = np.random.default_rng(seed)
        pair = [detector(dataset, clips, skill, random, **options) for skill in (0.5, 0.5 + gain)]
        yield study_of(dataset, *pair).verdict


def test_equally_good_detectors_are_called_different_at_most_5_percent_of_the_time():
    outcomes = [verdict.outcome for verdict in verdicts(gain=0, trials=200)]
    assert outcomes.count("cannot tell") >= 190


def test_a_real_gain_is_found():
    found = list(verdicts(gain=1.2, trials=20, clip_spread=0.3))
    assert [verdict.outcome for verdict in found].count("better") >= 18
    assert found[0].effective_clips == pytest.approx(6.66, abs=0.01)


@pytest.mark.parametrize("protocol", ["visdrone", "dota", "coco"])
def test_the_jackknife_equals_scoring_again_without_each_clip(protocol):
    dataset, clips = scenes([1, 2, 3, 5], objects=13)
    found = detector(dataset, clips, 0.5, np.random.default_rng(0))
    quick = leave_one_out(
        study_of(dataset, found, protocol=protocol).models[0].matches, np.array(clips)
    )
    for clip in range(4):
        rest = [i for i, own in enumerate(clips) if own != clip]
        without = replace(dataset, samples=[dataset.samples[i] for i in rest])
        slow = (
            study_of(without, [found[i] for i in rest], protocol=protocol).models[0].metrics["AP"]
        )
        assert 100 * quick[clip].mean() == pytest.approx(slow, abs=0.02)


def test_the_verdict_is_symmetric_and_blind_to_the_scale_of_scores():
    (dataset, clips), random = scenes([3] * 10), np.random.default_rng(0)
    weak, strong = (detector(dataset, clips, skill, random) for skill in (0, 2))
    quiet = [np.column_stack([rows[:, :4], rows[:, 4] / 100 - 7, rows[:, 5]]) for rows in strong]
    up, scaled, down = (
        study_of(dataset, *pair).verdict for pair in ((weak, strong), (weak, quiet), (strong, weak))
    )
    assert (up.outcome, down.outcome) == ("better", "worse")
    assert (scaled.p_value, scaled.delta) == (up.p_value, up.delta)
    assert up.delta["AP"].low == pytest.approx(-down.delta["AP"].high, abs=0.001)
    assert up.sentence.startswith("new is better than old") and "COCO protocol" in up.sentence


@pytest.mark.parametrize(
    ("clip_sizes", "outcome"),
    [([20], "too few clips"), ([9] * 5, "too few clips"), ([1] * 230, "better")],
)
def test_how_many_clips_a_verdict_needs(clip_sizes, outcome):
    (dataset, clips), random = scenes(clip_sizes), np.random.default_rng(0)
    assert (
        study_of(
            dataset, *(detector(dataset, clips, skill, random) for skill in (0, 3))
        ).verdict.outcome
        == outcome
    )


def test_a_model_cannot_be_told_from_itself():
    dataset, clips = scenes([2] * 8)
    found = detector(dataset, clips, 1, np.random.default_rng(0))
    verdict = study_of(dataset, found, found).verdict
    assert (verdict.outcome, verdict.delta["AP"], verdict.p_value) == ("cannot tell", (0, 0, 0), 1)
