"""The Train screen, in a browser."""

import csv
import io
import re
import zipfile

import pytest
from playwright.sync_api import expect

from backends.common.box_ops import corners_iou
from studio import open_dataset
from studio.training import jobs
from studio.training.status import Status
from tests.helpers import SAMPLE, wait_for
from tests.integration.training.tiny import YOLO, moored, plan_for, write_marina


@pytest.fixture
def user(studio, visit, monkeypatch):
    monkeypatch.setenv("NADIR_HOME", str(studio.home))
    yield visit(studio, models=(YOLO, "(none)"), choice={"screen": "train"})
    for folder in map(jobs.run_folder, jobs.run_names()):
        jobs.stop(folder)
        wait_for(lambda folder=folder: not jobs.is_active(folder), 240)


def draw_the_unlabelled_boat(user, folder):
    """Draw it level, as the first image's middle one, and turn it by 45 degrees."""
    labels = folder / "labelTxt/0.txt"
    labels.write_text("\n".join(labels.read_text().splitlines()[::2]))
    user.add_dataset(folder)
    user.open("Annotate")
    user.stage("editor").focus()
    expect(user.page.get_by_role("button", name="Oriented")).to_have_attribute(
        "aria-pressed", "true"
    )
    user.drag((18, 32), (46, 32), holding="Control")
    user.press(*["Shift+E"] * 3)

    def is_on_the_boat():
        corners = open_dataset(folder).samples[0].labels.corners.reshape(-1, 4, 2)
        return len(corners) == 3 and corners_iou(corners[-1], moored(0.8)[1]) > 0.55

    wait_for(is_on_the_boat)
    user.saved()


def test_turned_boxes_train_a_run_that_stops_and_resumes_and_its_model_is_scored(
    user, studio, visit, tmp_path
):
    user.sees("labelled objects in 6 images of Sample (synthetic)")
    draw_the_unlabelled_boat(user, write_marina(tmp_path / "marina", "car"))
    user.open("Train")
    user.sees("12 labelled objects in 4 images of marina")
    state = user.page.locator("#monitor h2")
    user.page.get_by_label("Time budget").fill("")
    user.click("Train on the chosen dataset")
    user.sees("Give a time budget above 0 minutes")
    assert "flock" not in jobs.run_names()

    user.click("Advanced")
    user.page.get_by_label("Name of the run").fill("flock")
    user.page.get_by_label("Other settings").fill("steps=8 size=64 batch=2")
    user.click("Train on the chosen dataset")
    expect(state).to_have_text("Starting")
    user.click("Stop")
    expect(state).to_have_text("Stopped")
    user.page.reload()
    user.sees(re.compile("Step [1-7] of 8"))
    user.shot("train-stopped")
    user.click("Resume")
    expect(state).to_have_text("Finished")
    user.shot("train-finished")

    user.picker("Model A").click()
    expect(user.page.get_by_role("option", name=f"{YOLO} (flock)", exact=True)).to_be_visible()
    user.page.keyboard.press("Escape")
    user.click(f"Compare {YOLO} with {YOLO} (flock)")
    user.sees("that a model trained on")

    trained = {"dataset": user.choice["dataset"], "screen": "detect", "threshold.a": 0.002}
    user = visit(studio, models=(f"{YOLO} (flock)", "(none)"), choice=trained)
    assert user.boxes_shown("detect-viewer") and user.ink("detect-viewer")
    user.shot("oriented-detections")
    with zipfile.ZipFile(user.download("Download").path()) as saved:
        rows = list(csv.DictReader(io.StringIO(saved.read("detections.csv").decode("utf-8-sig"))))
    assert any(row["y1"] != row["y2"] for row in rows)
    user.open("Evaluate")
    user.sees("oriented boxes")


def test_the_watched_run_is_in_the_address_and_only_one_that_can_resume_offers_to(user):
    for name, resumable in (("unplugged", True), ("diverged", False)):
        folder = jobs.claim(plan_for(SAMPLE), None, name)
        Status("failed", f"It was {name}.", resumable=resumable).write(folder)
    resume = user.page.get_by_role("button", name="Resume")
    user.page.reload()
    user.sees("It was diverged.")
    expect(resume).to_have_count(0)
    expect(user.page.locator("#monitor .chart")).to_have_count(0)
    user.pick("Run", "unplugged")
    expect(resume).to_be_visible()
    user.page.reload()
    user.sees("It was unplugged.")
    user.type_into("Run", "typo")
    user.sees("There is no run called typo.")
    expect(user.picker("Run")).to_have_value("unplugged")
    user.page.go_back()
    user.sees("It was diverged.")
