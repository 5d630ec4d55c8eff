"""The Library, in a browser."""

import shutil
from functools import partial

import pytest
from playwright.sync_api import expect

from studio.workspace.home import WEIGHTS
from studio.workspace.models import add_model
from studio.workspace.runs import Run, save_run
from tests.helpers import BUNDLED, blank, film, painted
from tests.uploads import zipped

ABOUT = "A model's training, scores and speed"


def test_datasets_come_and_go_and_a_slow_one_leaves_the_user_where_they_are(
    studios, home, visit, mirror, sample, tmp_path
):
    slow = save_run(Run("", "slow", "yolov5n-p2", scale=3))
    own = studios(home)
    user = visit(own, models=(slow.id, "(none)"), choice={"screen": "library"})
    dataset = expect(user.picker("Dataset"))
    user.click("Get VisDrone")
    user.click("Download", exact=True)
    user.sees("Downloading VisDrone2019-DET-test-dev.zip")
    user.open("Evaluate")
    for then in (partial(user.click, "Try again"), partial(user.sees, "Cancelled.")):
        user.sees("Detecting with slow")
        user.click("Cancel", exact=True)
        user.sees("Downloading VisDrone2019-DET-test-dev.zip")
        then()
    user.open("Annotate")
    user.stage("editor")
    mirror.flowing.set()
    dataset.to_have_value("VisDrone test-dev")
    expect(user.page.get_by_role("tab", selected=True)).to_have_text("Annotate")

    user.open("Library")
    user.choose_file("Add a zip", shutil.make_archive(tmp_path / "zipped", "zip", sample))
    dataset.to_have_value("zipped")
    user.click("Look for duplicates and faulty labels")
    user.click("Check the chosen dataset")
    user.sees("The check of zipped")
    user.click("Sample frames from a video")
    user.choose_file("Choose a video", film(tmp_path / "a.mp4", [painted((64, 64))] * 60))
    dataset.to_have_value("Frames")
    expect(user.page.locator("#datasets tr.marked td").nth(2)).to_have_text("3")

    user.settle()
    user.click("Rename Frames")
    user.page.get_by_label("New name of the dataset").fill("Flight 1")
    other = visit(own, choice=user.choice)
    user.click("Save", exact=True)
    dataset.to_have_value("Flight 1")
    user.page.go_back()
    other.open("Annotate")
    other.stage("editor")
    for each in (user, other):
        each.settle()
        assert each.choice["dataset"] == each.picker("Dataset").input_value() == "Flight 1"
    user.click("Remove Flight 1")
    assert "Remove Flight 1 from the library?" in user.confirm("Remove")
    dataset.to_have_value("Sample (synthetic)")

    user.drop(sample)
    dataset.to_have_value("streets")
    expect(user.page.locator("#datasets tr.marked td").nth(3)).to_have_text("6")
    user.drop(*(blank(tmp_path / name) for name in ("one.png", "two.png")))
    user.sees("Image 1 of 2")
    user.click("Delete this upload")
    assert "one.png" in user.confirm("Delete")
    user.sees("Image 1 of 1")
    user.open("Library")
    user.click("Remove Uploads")
    user.confirm("Remove")
    dataset.to_have_value("Sample (synthetic)")
    assert (tmp_path / "one.png").exists() and not (home / "uploads").exists()
    own.kill()


def test_runs_are_added_edited_and_removed_only_when_confirmed(studios, home, visit, tmp_path):
    weights = WEIGHTS / "bpim-n.safetensors"
    add_model(str(weights), "keep")
    own = studios(home)
    user = visit(own, models=(), choice={"screen": "library"})
    user.click(ABOUT)
    card = expect(user.picker("About"))
    card.to_have_value("bpim-resnet18")
    user.pick("About", "keep")
    user.settle()
    user.page.reload()
    user.click(ABOUT)
    card.to_have_value("keep")
    user.sees("at a scale chosen for each image")
    user.type_into("About", "kep")
    user.sees("No model is called kep")
    card.to_have_value("keep")
    names = expect(user.page.locator(":is(#models, #runs) tr:has(.actions) td:first-child"))

    def edit(name, **fields):
        user.click(f"Edit {name}", exact=True)
        for label, value in fields.items():
            field = user.page.locator(".run-panel").get_by_label(label)
            field.check() if value is True else field.fill(value)
        user.shot("run-form")
        user.click("Save", exact=True)

    user.choose_file("Add a file", [weights, weights.with_suffix(".json")])
    card.to_have_value("bpim-n-2")
    edit("bpim-n-2", Name="a new one")
    expect(user.picker("Model B")).to_have_value("a new one")
    edit("a new one", Scale="2", Thorough=True)
    user.choose_file("Add predictions: zips", [zipped(tmp_path, "old"), zipped(tmp_path, "new")])
    edit("old", Name="theirs", Class="car,van")
    user.sees("classes car,van")
    changed = "a new one (scale 2, thorough)"
    names.to_have_text([*BUNDLED, "a new one", "keep", changed, "theirs", "new"])

    user.click("Remove keep", exact=True)
    user.click("Keep it")
    user.click("Remove a new one", exact=True)
    user.sees("the model and 1 other run of it")
    user.shot("run-removal")
    user.click("Yes, remove it")
    names.to_have_text([*BUNDLED, "keep", "theirs", "new"])
    own.kill()


def test_the_library_shows_a_models_card_and_modules(studio, visit):
    user = visit(studio)
    user.open("Library")
    user.click(ABOUT)
    user.sees("non-commercial use; reported as")
    user.click("Measure its modules")
    expect(user.page.locator("#model-measures tr.marked")).to_contain_text(
        ["BIG", "PIG", "CSF", "TFF", "AWF"]
    )
    user.shot("library", full_page=True)


@pytest.mark.slow
def test_the_library_times_and_plots_every_bundled_model(studio, visit):
    user = visit(studio, models=())
    user.open("Library")
    user.click(ABOUT)
    user.click("Plot accuracy and speed")
    expect(user.page.locator("#model-measures .textpoint")).to_have_count(len(BUNDLED))
