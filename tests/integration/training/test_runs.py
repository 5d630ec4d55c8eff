"""Runs from start to card: fine-tuning, pairs, recipes and several processes."""

import os
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file

from backends.card import read_card
from backends.registry import DEFAULT_PAIR
from studio import open_dataset
from studio.training import jobs
from studio.training.request import Request, make_plan
from studio.training.split import load_split
from studio.training.status import read_status
from studio.workspace.home import bundled
from studio.workspace.models import find_model
from tests.helpers import NADIR, SAMPLE, nadir, write
from tests.integration.training.tiny import TINY, YOLO, execute, plan_for, same_weights, train

HEAVY_LIBRARIES = ["supervision", "av", "gradio", "fiftyone", "plotly", "platformdirs", "rasterio"]


def test_fine_tuning_onto_other_classes_learns_them_and_inherits_the_card(patches, tmp_path):
    size = ("--set", "size=128", "--set", "batch=2")
    nadir("train", patches, "--model", YOLO, "--steps", 60, "--out", tmp_path / "flock", *size)
    card = find_model(f"{YOLO} (flock)").card
    parent = find_model(YOLO).card
    assert (card.classes, card.steps) == (["sheep", "car"], parent.steps + 60)
    assert set(parent.trained_on) < set(card.trained_on)
    assert len(card.trained_on) == len(parent.trained_on) + 8
    assert parent.picture_hashes and set(parent.picture_hashes) <= set(card.picture_hashes)
    assert card.scores[0]["images"] == 2 and card.scores[0]["per_class_AP50"]["sheep"] > 50
    result = nadir("evaluate", patches, card.name, "--json").json
    assert (result["images"], result["left_out"]) == (2, 8)
    assert read_status(tmp_path / "flock").scores[YOLO][-1][0] == 60


def test_a_pair_shares_one_time_budget_and_gets_equal_steps(patches, tmp_path):
    train(patches, tmp_path / "run", "--minutes", 0.02, "--set", "optimiser=adamw")
    a, b = (read_card(tmp_path / f"run/{name}.json") for name in DEFAULT_PAIR)
    assert 0 < a.stages[-1].steps == b.stages[-1].steps < 100 and a.trained_on == b.trained_on
    assert "other settings" in train(patches, tmp_path / "run", "--steps", 5, status=1).err


def test_a_card_is_enough_to_train_the_same_weights_again(patches, tmp_path):
    own = ("--model", YOLO, "--scratch", "--seed", 7, "--validation", "3.png,4.png")
    settings = ("--steps", 2, "--set", "rate=0.01", "--set", "awf=true")
    first, again = (tmp_path / run / f"{YOLO}.safetensors" for run in ("first", "again"))
    train(patches, first.parent, *own, *settings)
    nadir("train", patches, "--from-card", first, "--no-score", "--out", again.parent)
    assert first.read_bytes() == again.read_bytes()
    assert find_model(str(first)).card == find_model(str(again)).card


def test_a_loss_that_is_not_finite_ends_the_run_for_good(patches, tmp_path):
    options = ("--model", YOLO, "--set", "rate=1e30", "--steps", 9)
    assert "stopped being finite" in train(patches, tmp_path / "run", *options, status=1).err
    status = jobs.status_of(tmp_path / "run")
    assert (status.state, status.resumable) == ("failed", False)


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--set", "rat=1", "There is no setting rat; choose from "),
        ("--set", "box_loss.grow=1", "no setting box_loss.grow; choose from name, inner_ratio"),
        ("--set", "pig=maybe", "pig must be of type bool, not 'maybe'."),
        ("--set", "steps=true", "steps must be of type int, not True."),
        ("--set", "rate=0", "rate should be greater than 0, not 0."),
        ("--set", "optimiser=lion", "optimiser cannot be lion; choose muon, adamw or sgd."),
        ("--set", "box_loss=l2", "No box loss"),
        ("--set", "size=100", "multiple of 32"),
        ("--seed", "-1", "from 0 up"),
        ("--device", "gpu", "No device is called gpu"),
    ],
)
def test_a_wrong_setting_is_named_before_anything_starts(patches, option, value, message):
    assert message in nadir("train", patches, option, value, status=1).err
    assert not jobs.run_names()


def test_a_recipes_card_settings_are_checked_before_anything_starts(patches, tmp_path):
    recipe = write(tmp_path / "mine.toml", 'extends = "quick"\n[card]\nnms = 0.5')
    assert "no setting nms;" in nadir("train", patches, "--recipe", recipe, status=1).err
    assert not jobs.run_names()


def test_images_without_objects_are_refused_before_anything_starts(patches):
    for file in (patches / "labelTxt").iterdir():
        file.write_text("" if file.stem != "0" else file.read_text())
    result = nadir("train", patches, "--validation", "0.png", status=1)
    assert "no labelled objects" in result.err and not jobs.run_names()


def test_two_processes_train_one_model_with_none_of_the_heavy_libraries(tmp_path):
    absent = f"import sys; sys.modules.update(dict.fromkeys({HEAVY_LIBRARIES}))"
    site = write(tmp_path / "site/sitecustomize.py", absent).parent
    options = ["--model", "bpim-n", "--steps", "2", "--set", "optimiser=sgd", *TINY]
    command = ["train", SAMPLE, *options, "--devices", "2", "--no-score", "--out", tmp_path / "two"]
    local = {"NADIR_DEVICE": "cpu", "GLOO_SOCKET_IFNAME": "lo"}
    local["PYTHONPATH"] = os.pathsep.join([str(site), *sys.path])
    result = subprocess.run(
        [*NADIR, *command], env=os.environ | local, capture_output=True, text=True, timeout=600
    )
    assert result.returncode == 0 and "MEMBER: 2/2" in result.stderr, result.stderr
    assert read_card(tmp_path / "two/bpim-n.json").stages[-1].steps == 2

    # The first process starts on the batch that a lone one would, and then both move the weights.
    execute(jobs.claim(plan_for(SAMPLE, "bpim-n", steps=2), tmp_path / "one"))
    one, two = (read_status(tmp_path / run).losses["bpim-n"] for run in ("one", "two"))
    assert two[0][1] == pytest.approx(one[0][1], rel=0.02)
    assert not same_weights(*(tmp_path / run / "bpim-n.safetensors" for run in ("one", "two")))


@pytest.mark.parametrize("recipe", bundled("recipes"))
def test_each_recipe_runs(patches, tmp_path, recipe):
    model = "cbw-detr-n" if "detr" in recipe else "bpim-n"
    options = ("--recipe", recipe, "--model", model, "--set", "epochs=0.5", "--set", "size=96")
    train(patches, tmp_path / "run", *options)
    stage = read_card(tmp_path / f"run/{model}.json").stages[-1]
    optimiser = {"quick": "muon", "bpim": "sgd", "cbw": "adamw"}[recipe.split("-")[0]]
    assert (stage.steps, stage.recipe["optimiser"]) == (2, optimiser)


def test_a_datasets_own_validation_and_test_splits_are_never_trained_on(patches, tmp_path):
    nadir("convert", patches, "--format", "coco", "--validation", 0.3, "--out", tmp_path / "split")
    split = load_split(make_plan(Request([str(tmp_path / "split")])))
    assert {sample.split for sample in split.training} == {"train"}
    in_val = sum(sample.split == "val" for sample in open_dataset(tmp_path / "split").samples)
    assert len(split.validation.samples) == in_val == 3


def test_a_pretrained_backbone_starts_from_imagenet(patches, tmp_path):
    import timm

    train(patches, tmp_path / "run", "--model", "yolo-resnet18", "--scratch", "--steps", 1)
    ours = load_file(tmp_path / "run/yolo-resnet18.safetensors")["backbone.body.conv1.weight"]
    imagenet = timm.create_model("resnet18.a1_in1k", pretrained=True).conv1.weight
    assert torch.allclose(ours.float(), imagenet, atol=0.01)
