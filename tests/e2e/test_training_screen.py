"""The Train screen, in a browser."""

import re

import pytest
from playwright.sync_api import expect

from studio.training import jobs
from studio.training.status import Status
from tests.helpers import SAMPLE, wait_for
from tests.integration.training.tiny import YOLO, plan_for


@pytest.fixture
def user(studio, visit, monkeypatch):
    monkeypatch.setenv("NADIR_HOME", str(studio.home))
    yield visit(studio, models=(YOLO, "(none)"), choice={"screen": "train"})
    for folder in map(jobs.run_folder, jobs.run_names()):
        jobs.stop(folder)
        wait_for(lambda folder=folder: not jobs.is_active(folder), 240)


def test_a_run_is_started_stopped_and_resumed_and_its_model_reaches_the_pickers(user):
    state = user.page.locator("#monitor h2")
    user.sees("labelled objects in 6 images of Sample (synthetic)")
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
