"""Learning from finished regions in the background."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from backends.card import Card
from backends.common.detections import detections_of
from backends.common.errors import NadirError
from studio import open_dataset
from studio.annotation import editing
from studio.annotation.classes import merge_class, name_class
from studio.common.progress import quietly
from studio.datasets.dataset import Sample
from studio.datasets.finished import training_marks
from studio.datasets.labels import Label, Labels
from studio.datasets.revisions import Edit, to_rows
from studio.inference.tiling import detect_picture
from studio.media.picture import Photo
from studio.teaching import background, fine_tune, proposals, rehearsal, worker
from studio.teaching.background import Background
from studio.teaching.fine_tune import learn
from studio.teaching.keeping import keep_model
from studio.teaching.rounds import Round, last_round, region_keys, weights_of
from studio.teaching.suggestion import suggest_region
from studio.training.augment import Example
from studio.training.crops import Crops
from studio.training.few_images import FEW_IMAGES_RECIPE
from studio.training.image_cache import ImageCache
from studio.training.paste import pasted
from studio.training.recipe import Recipe
from studio.training.request import Request, make_plan
from studio.ui import teaching_routes
from studio.workspace.datasets import add_dataset
from studio.workspace.models import find_model
from tests.helpers import SAMPLE, BlobDetector, painted, subset, wait_for

START = "yolov5n-p2"
RED = [[20, 20, 50, 50], [80, 60, 110, 90], [220, 120, 250, 150]]
BLUE = [[250, 20, 280, 50]]
FIRST = [0, 0, 140, 120]
SECOND = [180, 100, 300, 200]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "pond").mkdir()
    Image.fromarray(painted((300, 200), RED, BLUE)).save(tmp_path / "pond/a.png")
    name_class(open_dataset(tmp_path / "pond"), "unused")
    name_class(open_dataset(tmp_path / "pond"), "buoy")
    return tmp_path / "pond"


def finish(folder, *regions):
    dataset = open_dataset(folder)
    rows = to_rows(Labels.of(Label(box, 1) for box in RED), dataset.class_keys)
    edit = Edit(rows, False, dismissed=BLUE, negatives=BLUE, finished=list(regions))
    editing.save(dataset, "a.png", edit, editing.load(dataset, "a.png")[1])
    return open_dataset(folder)


def test_pasted_objects_keep_their_boxes_and_rejected_ones_have_none(folder):
    recipe = Recipe(**FEW_IMAGES_RECIPE | {"hue": 0}, saturation=0, brightness=0)
    crops = Crops(ImageCache(finish(folder, FIRST).samples), replace(recipe, free_turns=0))
    random = np.random.default_rng(0)
    drawn = [crops.draw(random, 0) for _ in range(30)]
    seen = [BlobDetector().find(each.pixels.astype(int)) for each in drawn]
    assert max(len(each.xyxy) for each in drawn) > 2
    assert any(1 in found.class_id for found in seen if len(found))
    for each in drawn:
        for left, top, right, bottom in each.xyxy.round().astype(int):
            red, _, blue = each.pixels[top:bottom, left:right].mean((0, 1))
            assert red > blue + 80


def test_a_pasted_outline_ends_where_the_pasted_piece_does():
    pixels = np.zeros((64, 64, 3), np.uint8)
    crop = Example(pixels, np.empty((0, 4)), np.empty(0, np.int64))
    donor = Example(pixels, np.array([[10.0, 10, 40, 20]]), np.array([0]))
    [outline] = pasted(crop, donor, np.array([0, 0, 35, 30])).outlines
    assert outline[:, 0].max() == pytest.approx(35)


def test_few_objects_change_the_defaults_but_not_what_was_asked_for(folder):
    finish(folder, FIRST, SECOND)
    plan = make_plan(Request([str(folder)], [START], settings={"paste": 1}))
    assert (plan.recipe.size, plan.recipe.quarter_turns, plan.recipe.paste) == (160, 1, 1)
    assert (plan.validation_clips, plan.classes) == ([], ["buoy"])
    assert make_plan(Request([str(SAMPLE)], [START])).recipe == Recipe()
    dataset = open_dataset(folder)
    name_class(dataset, "Car", dataset.class_keys[1])
    assert make_plan(Request([str(folder)], [START])).recipe == Recipe()


def test_each_round_checks_the_last_model_and_goes_on_from_it(folder, tmp_path, monkeypatch):
    with pytest.raises(NadirError, match="No finished region holds a label"):
        learn(finish(folder, [150, 0, 200, 50]), START, quietly)
    assert learn(finish(folder, FIRST), START, quietly, steps=1).check is None
    name_class(open_dataset(folder), "float", open_dataset(folder).class_keys[1])
    dataset = finish(folder, FIRST, SECOND)
    second = learn(dataset, "ignored", quietly, steps=1)
    assert (second.number, second.start, second.check.objects) == (2, START, 1)
    card = find_model(str(weights_of(dataset, 2))).card
    assert card.classes == ["float"] and card.steps == find_model(START).card.steps + 2

    name_class(dataset, "marker", dataset.class_keys[1])
    renamed = find_model(keep_model(open_dataset(folder), second)).card
    assert renamed.classes == list(renamed.object_sizes) == ["marker"]

    def cancel_at_the_first_step(task, done, total):
        if done:
            raise worker.Cancelled

    job = {"kind": "learn", "source": str(folder), "start": START}
    assert worker._outcome(job, cancel_at_the_first_step) == {} and last_round(dataset) == second

    monkeypatch.setattr(proposals, "LARGEST_WHOLE", 100)
    monkeypatch.setattr(proposals, "PART_SIDE", 128 * card.scale)
    part = proposals.propose(dataset, second, dataset.samples[0], (290, 0))
    assert part.frame == (172, 0, 300, 128)

    subset(SAMPLE, tmp_path / "assets/sample", sorted((SAMPLE / "images").iterdir())[:1])
    monkeypatch.setattr(rehearsal, "ASSETS", tmp_path / "assets")
    kept = find_model(rehearsal.keep_with_starting_classes(dataset, quietly, steps=1))
    assert kept.card.classes == ["float", *find_model(START).card.classes]


def test_a_region_that_is_finished_again_or_enlarged_is_checked_only_where_it_is_new(folder):
    card = Card("", [], trained_on=training_marks(finish(folder, FIRST).samples[0]))
    assert fine_tune._unlearned(finish(folder, FIRST), card) == []
    [sample] = fine_tune._unlearned(finish(folder, [0, 0, 300, 120]), card)
    assert sample.finished == [(140, 0, 300, 120)]


def test_a_part_is_tiled_by_windows_as_detect_would_tile_its_pixels():
    pixels = painted((300, 200), RED, BLUE)
    card = replace(BlobDetector().card, scale=0.7, tile=128)
    part = proposals.Part(Photo(pixels), (70, 10, 300, 200))
    found = detect_picture(BlobDetector(), part, card)
    expected = detect_picture(BlobDetector(), Photo(pixels[10:, 70:]), card)
    assert len(found) == 3 and found.xyxy.tolist() == expected.xyxy.tolist()


def test_merging_the_taught_class_starts_a_round(folder, monkeypatch):
    dataset = finish(folder, FIRST)
    add_dataset(folder)
    unused, buoy = dataset.class_keys
    last = Round(1, START, [buoy], region_keys(dataset))
    submitted = []
    monkeypatch.setattr(teaching_routes, "last_round", lambda _: last)
    monkeypatch.setattr(Background, "submit", lambda self, id, job: submitted.append(job))
    name_class(dataset, "float", buoy)
    teaching_routes.update(str(folder))
    assert not submitted
    merge_class(open_dataset(folder), buoy, unused)
    teaching_routes.update(str(folder))
    assert [job.kind for job in submitted] == ["learn"]


def test_oriented_labels_teach_a_model_that_proposes_corners(folder, monkeypatch):
    dataset = open_dataset(folder)
    diamonds = (
        Label(
            [x, y, x + 30, y + 30],
            1,
            corners=[x + 10, y, x + 30, y + 20, x + 20, y + 30, x, y + 10],
        )
        for x, y, *_ in RED
    )
    edit = Edit(to_rows(Labels.of(diamonds), dataset.class_keys), False, finished=[FIRST])
    editing.save(dataset, "a.png", edit, 0)
    add_dataset(folder)
    monkeypatch.setattr(fine_tune, "THRESHOLD", 0.0001)
    learn(open_dataset(folder), START, quietly, steps=1)
    monkeypatch.setattr(proposals, "LEAST_CONFIDENCE", 0.0001)
    monkeypatch.setattr(teaching_routes, "MOST_DOUBTFUL", 0)
    # Every confident box is sent, since the count needs it.
    best = teaching_routes.proposals(str(folder), "a.png")["boxes"][0]
    assert (len(best["corners"]), best["name"]) == (8, "buoy")


def test_the_suggested_region_holds_the_doubts_and_is_not_finished(tmp_path):
    def cluster(x, score):
        return [[x + 25 * i, 100, x + 25 * i + 20, 120, score, 0] for i in range(3)]

    found = detections_of([*cluster(0, 0.95), *cluster(300, 0.3), *cluster(600, 0.4)])
    sample = Sample("a", tmp_path, stated_size=(800, 300), done=False)
    assert 250 < suggest_region(found, 0.3, sample)[0] < 320
    sample = replace(sample, finished=[[280, 50, 400, 150]])
    assert 550 < suggest_region(found, 0.3, sample)[0] < 620


ENDS_WHEN_CANCELLED = """
import sys
for line in sys.stdin:
    print('{"ended": true}' if "cancel" in line else '{"share": 0.5}', flush=True)
"""


def test_a_stopped_round_waits_for_the_next_region_and_a_dead_process_is_told(folder, monkeypatch):
    monkeypatch.setattr(background, "COMMAND", [sys.executable, "-c", ENDS_WHEN_CANCELLED])
    monkeypatch.setattr(teaching_routes, "BACKGROUND", queue := Background())
    add_dataset(folder)

    def job():
        return teaching_routes.update(str(folder))["job"]

    assert job() is None
    finish(folder, FIRST)
    wait_for(lambda: job()["share"] == 0.5)
    process = queue.process
    teaching_routes.cancel(str(folder))
    assert job()["state"] == "cancelled"
    finish(folder, FIRST, SECOND)
    wait_for(lambda: job()["state"] == "running")
    assert queue.process is process
    process.kill()
    wait_for(lambda: "process ended" in job()["problem"])
    assert not job()["is_active"]


def test_the_process_ends_with_its_input():
    assert subprocess.run(background.COMMAND, input="", timeout=120).returncode == 0
