"""Runs whose models learn from a teacher."""

from dataclasses import astuple

import pytest

import studio
from backends.card import read_card
from studio.training import jobs
from studio.training.request import Request, make_plan
from studio.workspace.models import add_model, find_model, remove_model
from tests.helpers import SAMPLE, nadir
from tests.integration.training.tiny import YOLO, execute, same_weights, stop_after_one_step, train

FROM_SCRATCH = ("--model", YOLO, "--scratch", "--steps", 2)
WEIGHTS = f"{YOLO}.safetensors"


def test_a_students_card_names_its_teacher_with_its_terms_and_images(patches, tmp_path):
    train(patches, tmp_path / "alone", *FROM_SCRATCH)
    train(patches, tmp_path / "taught", *FROM_SCRATCH, "--teacher", "rtdetr-n")
    alone, taught = (tmp_path / run / WEIGHTS for run in ("alone", "taught"))
    assert not same_weights(alone, taught)
    card = read_card(taught.with_suffix(".json"))
    model = find_model("rtdetr-n")
    teacher = model.card
    named = card.stages[-1].teacher
    assert astuple(named) == ("rtdetr-n", teacher.steps, model.version, teacher.terms)
    assert any("non-commercial" in terms for terms in card.terms)
    assert set(teacher.trained_on) < set(card.trained_on)
    assert set(teacher.picture_hashes) <= set(card.picture_hashes)
    unfair = studio.summarise(studio.compare(SAMPLE, alone, taught))["unfair"]
    assert any("no teacher" in each and "rtdetr-n" in each for each in unfair)


def test_a_card_trains_again_with_its_teacher_or_asks_for_it(patches, tmp_path):
    train(patches, tmp_path / "mentor", "--model", "bpim-n", "--scratch", "--steps", 1)
    mentor = tmp_path / "mentor/bpim-n.safetensors"
    train(patches, tmp_path / "first", *FROM_SCRATCH, "--teacher", mentor)
    again = ("train", patches, "--from-card", tmp_path / "first" / WEIGHTS, "--no-score", "--out")
    # The bundled model of that name is another.
    assert "learned from bpim-n" in nadir(*again, tmp_path / "second", status=1).err
    nadir(*again, tmp_path / "second", "--teacher", mentor)
    add_model(str(mentor), "mentor")
    nadir(*again, tmp_path / "third")
    for run in ("second", "third"):
        assert same_weights(tmp_path / "first" / WEIGHTS, tmp_path / run / WEIGHTS)


def test_a_run_resumes_to_the_same_weights_after_its_teacher_is_removed(patches, tmp_path):
    add_model("bpim-n", "mentor")
    settings = {"size": 64, "batch": 2, "steps": 3}
    plan = make_plan(Request([str(patches)], [YOLO], settings=settings, teacher="mentor"))
    execute(jobs.claim(plan, tmp_path / "straight"))
    stopped = stop_after_one_step(jobs.claim(plan, tmp_path / "stopped"))
    remove_model("mentor")
    assert execute(stopped) == "finished"
    assert same_weights(tmp_path / "straight" / WEIGHTS, stopped / WEIGHTS)


@pytest.mark.parametrize(
    ("teacher", "message"), [("bpim-l", "no trained weights"), ("nobody", "no file and no model")]
)
def test_a_teacher_without_weights_is_refused_before_anything_starts(
    patches, tmp_path, teacher, message
):
    assert message in train(patches, tmp_path / "run", "--teacher", teacher, status=1).err
    assert not (tmp_path / "run").exists()
