"""Evaluate's Apply stores what was typed, where it belongs, and nothing else."""

import pytest

from studio import NadirError
from studio.ui.choice import Choice
from studio.ui.screens.evaluate_settings import Stored, store_settings
from studio.workspace.datasets import SAMPLE, remember_mapping
from studio.workspace.runs import import_predictions
from tests.helpers import write


@pytest.fixture
def choice(tmp_path):
    files = [write(tmp_path / side / "synthetic-street-1.txt", "0 .5 .5 .1 .1 .9") for side in "ab"]
    a, b = (import_predictions([file])[0].id for file in files)
    return Choice(a=a, b=b)


def test_each_run_keeps_its_own_class_numbers(choice):
    store_settings(choice, Stored.of(choice), "", {"a": "car,van", "b": "van,car"})
    assert [run.classes for run in choice.runs.values()] == ["car,van", "van,car"]
    store_settings(choice, Stored.of(choice), "", {"a": "", "b": "van,car"})
    assert [run.classes for run in choice.runs.values()] == ["", "van,car"]


@pytest.mark.parametrize(("mapping", "b"), [("auto=kar", "auto,van"), ("", "1=car,van")])
def test_one_wrong_field_stores_none(choice, mapping, b):
    before = Stored.of(choice)
    with pytest.raises(NadirError):
        store_settings(choice, before, mapping, {"a": "auto,van", "b": b})
    assert Stored.of(choice) == before


def test_an_untouched_field_does_not_undo_another_tabs_change(choice):
    before = Stored.of(choice)
    remember_mapping(SAMPLE, "car=van")
    store_settings(choice, before, "", {"a": "car,van", "b": ""})
    assert choice.mapping == "car=van"
