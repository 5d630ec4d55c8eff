"""How often a table of six methods is wrong, by simulation."""

import pytest

from tests.simulation import simulated_verdicts

EQUAL = [0] * 5
LUCK = {
    "one seed": {"seeds": 1, "seed_spread": 0, "method_spread": 0.5},
    "two seeds that differ": {"seeds": 2, "seed_spread": 0.3, "method_spread": 0.05},
    "three seeds that differ": {"seeds": 3, "seed_spread": 0.3, "method_spread": 0.05},
    "three seeds and clips that differ": {"seeds": 3, "seed_spread": 0.02, "method_spread": 0.5},
}


def false_tables(trials, luck):
    tables = simulated_verdicts(EQUAL, trials, **luck)
    return sum(set(verdicts) != {"cannot tell"} for verdicts in tables)


def gains_found(trials, gain):
    """One of five methods has a real gain in skill, of which 0.1 is about a point of AP."""
    tables = simulated_verdicts([0, 0, 0, 0, gain], trials, 3, seed_spread=0.1, method_spread=0.15)
    return sum(verdicts[-1] == "better" for verdicts in tables)


def test_equal_methods_are_rarely_told_apart_and_a_real_gain_is_found():
    assert false_tables(40, LUCK["two seeds that differ"]) <= 2
    assert gains_found(5, gain=1.0) >= 4


@pytest.mark.slow
@pytest.mark.parametrize(("luck", "trials"), list(zip(LUCK, (400, 300, 200, 300), strict=True)))
def test_six_equal_methods_give_a_false_verdict_in_at_most_5_percent_of_tables(luck, trials):
    false = false_tables(trials, LUCK[luck])
    print(f"{luck}: {false} of {trials} tables have a false verdict")
    assert false <= 0.05 * trials


@pytest.mark.slow
def test_a_real_gain_is_found_in_most_tables():
    found = gains_found(30, gain=0.7)
    print(f"the gain is found in {found} of 30 tables")
    assert found > 15
