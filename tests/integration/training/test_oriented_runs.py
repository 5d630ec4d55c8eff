"""Oriented labels train an oriented head, unless the recipe, the family or the user says no."""

import json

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
from tests.helpers import nadir
from tests.integration.training.tiny import YOLO, moored, write_marina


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


def test_a_plan_from_before_oriented_heads_is_still_the_same_plan(patches, tmp_path):
    _, plan = heads(patches, YOLO, free_turns=0)
    save_plan(plan, tmp_path)
    stored = json.loads((tmp_path / "plan.json").read_text())
    stored["members"][0]["architecture"].pop("oriented", None)
    del stored["has_oriented_labels"], stored["recipe"]["free_turns"]
    (tmp_path / "plan.json").write_text(json.dumps(stored))
    assert read_plan(tmp_path).is_same(plan)


def test_a_short_run_finds_and_explains_boats_side_by_side(marina, patches, tmp_path):
    small = ("--set", "size=64", "--set", "batch=4", "--set", "rate=0.006", "--validation", 0)
    nadir("train", marina, "--model", YOLO, "--steps", 80, "--out", tmp_path / "run", *small)
    model = find_model(f"{YOLO} (run)").scaled(1)
    image = marina / "images/0.png"
    boats = moored(0.8)
    for runtime in ("torch", "auto"):
        found = above(predict_file(model, image, runtime), 0.05)
        overlaps = corners_iou(boats[:, None], found.data[CORNERS])
        # With a boat on the diagonal, the best upright box reaches 0.42.
        assert overlaps.max(1).min() > 0.4 and overlaps.max(1).mean() > 0.5

    corners = ",".join(map(str, boats[overlaps.max(1).argmax()].ravel()))
    explain = ("explain", image, "--model", model.name, "--confidence", 0.05, "--scale", 1)
    said = nadir(*explain, "--box", corners, "--out", tmp_path / "heat.png").out
    assert f"(overlap {overlaps.max():.2f})" in said and "of the heat is on or beside" in said

    assert heads(patches, model.name)[0] == [False]
    again = make_plan(as_on_card(Request([str(patches)]), model.name))
    assert is_oriented(again.members[0].architecture)
