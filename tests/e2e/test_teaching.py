"""Label a corner and get the rest, in a browser."""

import re
import shutil

import httpx
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from studio import open_dataset
from studio.bench.labeller import first_region
from studio.datasets.finished import centred_in
from tests.e2e.user import PATIENCE
from tests.helpers import painted

ROUND = 5 * PATIENCE
"""Milliseconds to wait for a round of learning."""


def annotating(user, folder, class_name):
    user.add_dataset(folder)
    user.open("Annotate")
    user.stage("editor").focus()
    user.press("c")
    user.page.keyboard.type(class_name + "\n")
    expect(user.page.locator(".classes [aria-pressed=true]")).to_contain_text(class_name)
    return user


def open_region(user, region):
    user.press("g")
    user.drag(region[:2], region[2:])
    user.sees("Label every object whose centre")


def draw(user, boxes):
    for box in boxes.tolist():
        user.drag(box[:2], box[2:], holding="Control")


def count_after(user, number):
    """Wait for a round's proposals, and give the count of labels and proposals together."""
    title = user.page.get_by_text(f"your regions, round {number}")
    expect(title).to_be_visible(timeout=ROUND)
    count = user.page.locator(".teaching .count")
    return int(re.search(r"Count: (\d+)", count.inner_text())[1])


def test_one_region_finds_the_rest_and_the_model_is_kept(studio, visit, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    corners = np.mgrid[20:460:80, 20:300:80].reshape(2, -1).T + rng.integers(20, size=(24, 2))
    buoys = np.hstack([corners, corners + rng.integers(24, 34, size=(24, 2))])
    (tmp_path / "buoys").mkdir()
    Image.fromarray(painted((500, 340), buoys.tolist(), [])).save(tmp_path / "buoys/a.png")
    user = annotating(visit(studio, ("bpim-n", "yolov5n-p2")), tmp_path / "buoys", "buoy")
    region = [10, 10, 250, 170]
    open_region(user, region)
    draw(user, buoys[centred_in(buoys, [region])])
    user.sees("(6 so far)")
    user.press("k")
    user.sees("Learning…")
    user.press("Enter")
    assert "has not searched all of this image" in user.confirm("Go back")
    assert 18 <= (count := count_after(user, 1)) <= 30

    user.page.reload()
    assert count_after(user, 1) == count
    user.click("Open the suggested region")
    user.sees("Label every object whose centre")
    user.shot("suggested-region")
    user.click("Cancel", exact=True)

    user.stage("editor").focus()
    user.press("c")
    user.page.keyboard.type("stray\n")
    user.page.get_by_text("Edit classes").click()
    user.click("Remove stray")
    user.sees("Take it back")
    assert count_after(user, 1) == count

    user.click("Keep the model")
    user.sees("It is in the Library as “buoys taught")
    user.click("Mark done")
    assert "that you have not answered" in user.confirm("Go back")
    expect(user.page.locator("#editor .status")).to_have_text("in progress")
    user.click("Mark done")
    user.confirm("Accept them and mark done")
    expect(user.page.locator("#editor .status")).to_have_text("done")
    user.saved()
    user.click("Fit", exact=True)
    user.click("Mark a region")
    user.drag([300, 200], [400, 300])
    user.sees("This image is done, so all of it counts")
    monkeypatch.setenv("NADIR_HOME", str(studio.home))
    [sample] = open_dataset(tmp_path / "buoys").samples
    assert len(sample.labels) == count
    assert np.allclose(sample.finished, [region], atol=1)


@pytest.mark.slow
def test_a_few_regions_count_a_marina_within_a_tenth(studios, new_home, visit, shared, tmp_path):
    dota = open_dataset(shared / "data/dota")
    marina = dota.sample("P0706.png")
    boats = marina.labels.xyxy[marina.labels.class_id == dota.classes.index("ship")]
    folder = tmp_path / "marina"
    folder.mkdir()
    shutil.copyfile(marina.path, folder / marina.name)
    studio = studios(new_home())
    user = annotating(visit(studio, models=()), folder, "boat")

    region = first_region(boats, marina.size)
    user.page.mouse.move(*user.on_screen("editor", *np.reshape(region, (2, 2)).mean(0)))
    user.page.mouse.wheel(0, -600)
    user.view("editor")
    open_region(user, region)
    for number in (1, 2, 3, 4):
        draw(user, boats[centred_in(boats, [region])])
        user.page.get_by_role("button", name=re.compile("^(Reject .* finish|Finish the)")).click()
        count = count_after(user, number)
        user.shot(f"marina-{number}-{count}")
        place = {"source": str(folder), "name": marina.name}
        answer = httpx.get(
            f"{studio.url}/nadir/editor/teaching/proposals", params=place, timeout=60
        )
        region = answer.json()["suggestion"]
        user.click("Open the suggested region")
    user.sees("Before it learned the newest region")
    assert count == pytest.approx(len(boats), rel=0.1)
    assert user.choice["screen"] == "annotate"
