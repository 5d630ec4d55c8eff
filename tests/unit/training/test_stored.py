"""Cards and plans as files."""

import json
import os

import pytest

from backends.card import Card, Stage, read_card, write_card
from backends.common.errors import NadirError
from studio.training.plan import DatasetVersion, Plan, read_plan, save_plan
from studio.training.recipe import Recipe
from studio.workspace.home import WEIGHTS

LATIN_1_NAME = os.fsdecode(b"caf\xe9.jpg")


def test_a_shipped_card_is_written_as_it_was_read():
    file = WEIGHTS / "bpim-n.json"
    written = read_card(file).to_dict()
    assert written == json.loads(file.read_bytes())
    assert type(written["stages"][0]["loss_curve"][0][0]) is int


def test_a_wrong_value_on_a_card_is_named(tmp_path):
    stored = Card("mine", ["car"]).to_dict() | {"classes": "car"}
    (tmp_path / "mine.json").write_text(json.dumps(stored))
    with pytest.raises(NadirError, match=r"card \(classes must be of type list, not 'car'\)\.$"):
        read_card(tmp_path / "mine.json")


def test_file_names_that_are_no_unicode_survive_in_cards_and_plans(tmp_path):
    card = Card("mine", ["car"], stages=[Stage([], {}, 1, [LATIN_1_NAME])])
    write_card(card, tmp_path / "mine.json")
    assert read_card(tmp_path / "mine.json") == card
    plan = Plan([], [DatasetVersion(LATIN_1_NAME, 0)], Recipe(), [LATIN_1_NAME])
    save_plan(plan, tmp_path)
    assert read_plan(tmp_path) == plan
