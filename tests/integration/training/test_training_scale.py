"""A run trains at the scale that its labels ask for, and its card says so."""

from dataclasses import replace

import numpy as np
import pytest

from backends.card import read_card
from studio.training import validation
from studio.training.crops import Crops
from studio.training.image_cache import ImageCache
from studio.training.request import Request, as_on_card, make_plan
from studio.training.split import load_split
from studio.training.status import read_status
from studio.workflows.leaks import Leaks
from studio.workspace.models import find_model
from tests.helpers import SAMPLE, nadir
from tests.integration.training.tiny import TINY, YOLO, plan_for, train, write_patches


def test_data_like_the_parents_or_zooms_set_by_hand_change_nothing(tmp_path):
    assert plan_for(SAMPLE, size=256).scale == find_model(YOLO).card.scale
    patches = write_patches(tmp_path / "data")
    for file in (patches / "labelTxt").iterdir():
        file.write_text("0 0 10 0 10 10 0 10 car")
    assert plan_for(patches).scale == plan_for(patches, scale="auto").scale == 2
    assert plan_for(patches, min_zoom=0.9, max_zoom=2).scale == 1
    assert plan_for(patches, scale=0.5).scale == 0.5


def test_the_scale_reaches_the_crops_and_the_card(tmp_path, monkeypatch):
    data = write_patches(tmp_path / "data")
    train(data, tmp_path / "run", "--model", YOLO, "--steps", 1, "--scale", 0.5)
    weights = tmp_path / f"run/{YOLO}.safetensors"
    card = read_card(weights.with_suffix(".json"))
    assert (card.scale, card.object_sizes["sheep"].median) == (0.5, 30)
    plan = make_plan(as_on_card(Request([str(data)]), str(weights)))
    assert plan.scale == 0.5
    split = load_split(plan)
    crops = Crops(
        ImageCache(split.training), replace(plan.recipe, min_zoom=1, max_zoom=1, free_turns=0)
    )
    drawn = crops.draw(np.random.default_rng(0), 0)
    assert (drawn.xyxy[:, 2:] - drawn.xyxy[:, :2]).max() == pytest.approx(15)

    for scores, chooses in (([50, 50], True), ([49, 50], False)):
        monkeypatch.setattr(validation, "_ap50", lambda _, scores=scores: scores.pop(0))
        validation.score_card(weights, split.validation, lambda *_: None)
        assert find_model(str(weights)).chooses_scale == chooses


def test_a_run_says_so_if_it_has_seen_every_image_that_was_set_aside(tmp_path, monkeypatch):
    monkeypatch.setattr(validation, "find_leaks", lambda *_: Leaks(copies=["0.png"]))
    data = write_patches(tmp_path / "data")
    said = nadir("train", data, *TINY, "--model", YOLO, "--steps", 1, "--out", tmp_path / "run").err
    note = validation.NO_UNSEEN_IMAGE.format(YOLO)
    assert note in said and note in read_status(tmp_path / "run").notes
