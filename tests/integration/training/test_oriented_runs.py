"""Oriented labels train an oriented head, unless the recipe, the family or the user says no."""

import json
from pathlib import Path

import pytest

from backends.common.box_ops import corners_iou
from backends.common.detections import CORNERS, above
from backends.common.errors import NadirError
from backends.registry import is_oriented
from studio.inference.predict import predict_file
from studio.training.few_images import FEW_IMAGES_RECIPE
from studio.training.orientation import hull_notes
from studio.training.plan import read_plan, save_plan
from studio.training.request import Request, as_on_card, make_plan
from studio.workspace.models import find_model
from tests.helpers import nadir, write
from tests.integration.training.tiny import YOLO, moored, write_marina

STORED_RUN = Path(__file__).parents[2] / "stored/version_1/home/runs/stopped"


@pytest.fixture
def marina(tmp_path):
    return write_marina(tmp_path / "marina")


def heads(data, *models, recipe="quick", grid=None, **settings):
    plan = make_plan(Request([str(data)], list(models), recipe, settings, grid=grid))
    return [is_oriented(member.architecture) for member in plan.members], plan


def test_the_labels_choose_the_head_and_a_run_names_those_that_learn_hulls(marina, patches):
    oriented, plan = heads(marina, YOLO, "bpim-n", "rtdetr-n")
    assert (oriented, plan.recipe.free_turns) == ([True, True, False], 0.5)
    assert hull_notes(plan) == [
        "Training rtdetr-n on the hulls of the oriented labels: "
        "only the YOLO family has an oriented head."
    ]
    oriented, plan = heads(marina, recipe="bpim-dota")
    assert not any(oriented) and "papers' recipes are upright" in hull_notes(plan)[0]
    oriented, plan = heads(marina, YOLO, oriented=False)
    assert (oriented, plan.recipe.free_turns) == ([False], FEW_IMAGES_RECIPE["free_turns"])
    assert heads(marina, YOLO, box_loss="giou")[0] == [False]
    assert not any(heads(marina, YOLO, grid="cbw-detr-losses")[0])
    oriented, plan = heads(patches, YOLO)
    assert (oriented, hull_notes(plan)) == ([False], [])
    with pytest.raises(NadirError, match="Only the YOLO family"):
        heads(marina, "rtdetr-n", oriented=True)
    with pytest.raises(NadirError, match="giou is for upright boxes"):
        heads(marina, YOLO, oriented=True, box_loss="giou")


def test_the_command_that_began_a_version_1_run_resumes_it(marina, home, monkeypatch):
    """Today that command plans an oriented head, and other values for so few images."""
    # A rare class, for whose sake no clip is set aside any more.
    write(marina / "labelTxt/1.txt", "5 5 15 5 15 15 5 15 buoy")
    stored = json.loads((STORED_RUN / "plan.json").read_text())
    stored |= {"datasets": {str(marina): 0}, "validation_clips": ["0"]}
    stored["recipe"] |= {"steps": 4, "size": 256, "batch": 2}
    stored["members"][0]["parent"] = None
    folder = write(home / "runs/old/plan.json", stored).parent
    started = []
    monkeypatch.setattr("studio.cli.train._execute", lambda run, *_: started.append(run))
    command = ("train", marina, "--model", YOLO, "--scratch", "--steps", 4, "--set", "batch=2")

    nadir(*command, "--out", folder)
    save_plan(read_plan(folder), folder)  # As a resume does.
    nadir(*command)
    assert started == [folder, folder]
    for other in ("oriented=true", "size=64", "rate=0.1"):
        assert "other settings" in nadir(*command, "--set", other, "--out", folder, status=1).err


def test_a_short_run_finds_and_explains_boats_side_by_side(marina, patches, tmp_path):
    # So few steps fit the boats closely only if they see them unchanged.
    off = "flip free_turns quarter_turns paste background hue saturation brightness"
    values = dict.fromkeys(off.split(), 0) | {"min_zoom": 1, "max_zoom": 1}
    values |= {"size": 64, "batch": 4, "rate": 0.004}
    settings = [f"--set={name}={value}" for name, value in values.items()]
    options = ("--steps", 130, "--scale", 1, "--validation", 0, "--out", tmp_path / "run")
    nadir("train", marina, "--model", YOLO, *options, *settings)
    model = find_model(f"{YOLO} (run)").scaled(1)
    image = marina / "images/0.png"
    boats = moored(0.8)
    for runtime in ("torch", "auto"):
        found = above(predict_file(model, image, runtime), 0.05)
        overlaps = corners_iou(boats[:, None], found.data[CORNERS])
        # With a boat on the diagonal, the best upright box reaches 0.42. Runs reach over 0.8.
        assert overlaps.max(1).min() > 0.6

    corners = ",".join(map(str, boats[overlaps.max(1).argmax()].ravel()))
    explain = ("explain", image, "--model", model.name, "--confidence", 0.05, "--scale", 1)
    said = nadir(*explain, "--box", corners, "--out", tmp_path / "heat.png").out
    assert f"(overlap {overlaps.max():.2f})" in said and "of the heat is on or beside" in said

    assert heads(patches, model.name)[0] == [False]
    again = make_plan(as_on_card(Request([str(patches)]), model.name))
    assert is_oriented(again.members[0].architecture)
