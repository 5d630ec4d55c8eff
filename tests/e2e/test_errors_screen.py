"""The FiftyOne App inside the page."""

import io

import numpy as np
import psutil
from PIL import Image
from playwright.sync_api import expect

from studio import open_dataset
from studio.annotation import editing
from tests.helpers import wait_for

IMAGE = "synthetic-street-1.jpg"


def app_of(user):
    return user.page.frame_locator("#fiftyone iframe")


def shows(user, text):
    expect(app_of(user).locator("[data-cy=entry-counts]")).to_contain_text(text, timeout=400_000)


def count_on_evaluate(user, view):
    user.open("Evaluate")
    user.settle()
    return user.page.get_by_role("button", name=view).locator("b").inner_text()


def green_pixels(user):
    shot = app_of(user).locator("[data-cy=fo-grid]").screenshot()
    pixels = np.asarray(Image.open(io.BytesIO(shot)).convert("RGB")).astype(int)
    return (np.abs(pixels - (0x22, 0xC5, 0x5E)).max(2) < 30).sum()


def test_the_chosen_view_shows_its_boxes_also_after_a_rescore_and_nothing_leaves_the_machine(
    studio, visit, sample, monkeypatch
):
    for image in sorted((sample / "images").iterdir())[2:]:
        image.unlink()
    folder = sample.rename(sample.with_name("two streets"))
    user = visit(studio)
    user.add_dataset(folder)
    user.open("Errors")
    shows(user, "patch")
    picker = user.page.get_by_label("Saved view")
    expect(picker).to_have_value("b-missed")
    expect(app_of(user).locator("[data-cy=selector-dataset]")).to_have_value("two streets")
    expect(app_of(user).locator("html")).to_have_attribute("data-mui-color-scheme", "light")
    picker.select_option("Broken by B")
    shows(user, "patch")
    wait_for(lambda: green_pixels(user) > 1000)
    user.shot("errors")

    monkeypatch.setenv("NADIR_HOME", str(studio.home))
    edit, base = editing.load(open_dataset(folder), IMAGE)
    del edit.labels[20:]
    editing.save(open_dataset(folder), IMAGE, edit, base)
    broken = count_on_evaluate(user, "Broken by B")
    fixed = count_on_evaluate(user, "Fixed by B")
    user.open("Errors")
    shows(user, f"{broken} patch")
    expect(picker).to_have_value("broken-by-b")
    picker.select_option("Fixed by B")
    shows(user, f"{fixed} patch")
    user.page.reload()
    shows(user, f"{fixed} patch")
    picker.select_option("Every image")
    shows(user, "2 samples")

    processes = [psutil.Process(studio.process.pid), *studio.children]
    connections = [each for process in processes for each in process.net_connections()]
    ends = {end.ip for each in connections for end in (each.laddr, each.raddr) if end}
    assert any(process.name() == "mongod" for process in processes) and ends == {"127.0.0.1"}
