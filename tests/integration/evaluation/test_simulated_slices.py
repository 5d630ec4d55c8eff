"""How often the search reports what is not there, and how often it finds what is."""

from dataclasses import replace

import numpy as np
import pytest

from tests.simulation import HOLDOUT_CLIPS
from tests.slice_simulation import finds_the_planted, trial

CLIPS = [1, 2, 3, 8] * 16


def false_findings(trials, sizes, skill):
    """The share of trials with any finding, when two runs are compared and when one is scored."""
    studies = (trial(seed, sizes, skill) for seed in range(trials))
    found = [(s.findings != [], replace(s, models=s.models[:1]).findings != []) for s in studies]
    return np.mean(found, axis=0)


def test_equal_runs_seldom_give_a_finding():
    assert max(false_findings(60, HOLDOUT_CLIPS, 0.5)) <= 0.05


@pytest.mark.slow
@pytest.mark.parametrize("skill", [-1.2, 0.5, 2])
@pytest.mark.parametrize("sizes", [HOLDOUT_CLIPS, CLIPS, [1] * 150], ids=len)
def test_equal_runs_give_a_finding_at_most_one_time_in_twenty(sizes, skill):
    assert max(false_findings(400, sizes, skill)) <= 0.05


@pytest.mark.slow
def test_a_planted_weakness_is_found():
    found = [finds_the_planted(trial(seed, CLIPS, planted=1.5)) for seed in range(100)]
    assert min(np.mean(found, axis=0)) >= 0.9
