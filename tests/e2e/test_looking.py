"""Detect, Compare and Evaluate in a browser, and every screen through reloads and a restart."""

import json
import re
import zipfile

import numpy as np
import pytest
import rasterio
from PIL import Image
from playwright.sync_api import expect

from tests.helpers import (
    STREET,
    one_per_clip,
    subset,
    wait_for,
    with_most_cars,
    write,
)


@pytest.fixture(scope="module")
def six_clips(holdout, tmp_path_factory):
    return subset(holdout, tmp_path_factory.mktemp("data") / "six-clips", one_per_clip(holdout, 6))


def test_the_page_opens_on_the_detected_sample_and_filters_without_the_server(studio, visit):
    user = visit(studio, models=())
    expect(user.picker("Dataset")).to_have_value("Sample (synthetic)")
    expect(user.picker("Model B")).to_have_value("bpim-resnet18")
    at_first = user.boxes_shown("detect-viewer")
    assert at_first > 50 and user.ink("detect-viewer") > 3000
    user.shot("detect")
    expect(user.page.locator(".ways button")).to_have_count(3)
    user.click("Close")
    expect(user.picker("Model A")).to_be_hidden()
    expect(user.page.locator(".counts strong")).to_have_text(str(at_first))
    early = user.page.locator("#opening polygon")
    expect(early.first).to_be_attached()
    assert early.count() == pytest.approx(at_first, abs=3)
    expect(user.page.locator("#opening")).to_be_hidden()
    user.settle()
    calls = []
    user.page.on("request", lambda request: request.method == "POST" and calls.append(request.url))
    user.page.locator("#detect-viewer input[type=range]").fill("0.6")
    assert 0 < (confident := user.boxes_shown("detect-viewer")) < at_first
    user.click("car")
    without_cars = user.boxes_shown("detect-viewer")
    assert without_cars < confident and calls == []

    download = user.download("Download")
    name = "synthetic-street-1_bpim-resnet18_conf0.6_without-car_csv.zip"
    assert download.suggested_filename == name
    assert zipfile.ZipFile(download.path()).read("detections.csv").count(b"\n") == without_cars + 1
    user.sees("Hidden on screen, so left out: car.")
    expect(user.page.locator("a[download]")).to_have_count(0)


def test_the_pickers_work_by_keyboard_and_refuse_a_typo(studio, visit):
    user = visit(studio, models=())
    user.picker("Dataset").focus()
    user.press(*["Tab"] * 2)
    expect(user.page.get_by_role("listbox")).to_have_count(0)
    user.pick("Image", "synthetic-street-6.jpg")
    user.sees("Image 6 of 6")
    user.press("d", "d", "d", "a")
    user.settle()
    user.sees("Image 2 of 6")
    user.picker("Image").fill("T-4")
    expect(user.page.locator(".thumbnail")).to_have_count(1)
    user.page.locator(".thumbnail").click()
    expect(user.picker("Image")).to_have_value("synthetic-street-4.jpg")
    user.type_into("Image", "stret-3")
    user.sees("No name holds “stret-3”")

    before = user.choice
    for label, typo, refusal in (
        ("Dataset", "Smaple", "no dataset called Smaple"),
        ("Model B", "bpim-x", "No model, run or file is called bpim-x"),
    ):
        shown = user.picker(label).input_value()
        user.type_into(label, typo)
        user.sees(refusal)
        expect(user.picker(label)).to_have_value(shown)
    assert user.choice == before


def test_upload_compare_zoom_and_click_an_object(studio, visit, holdout, tmp_path):
    image = with_most_cars(holdout)
    user = visit(studio)
    user.upload(write(tmp_path / "empty.jpg", b""), image)
    user.sees("empty.jpg is damaged or is not an image")
    expect(user.picker("Image")).to_have_value(image.name)

    user.open("Compare")
    assert min(user.boxes_shown("compare-viewer", pane) for pane in (0, 1)) > 5
    rows = np.loadtxt(holdout / f"annotations/{image.stem}.txt", delimiter=",")
    cars = rows[(rows[:, 5] == 4) & (rows[:, 7] == 0) & (rows[:, 6] == 0)]
    left, top, width, height = cars[np.abs(cars[:, 2] - 35).argmin(), :4]
    centre = (left + width / 2, top + height / 2)
    before = user.view("compare-viewer")
    place = user.on_screen("compare-viewer", *centre, pane=1)
    user.page.mouse.move(*place)
    user.page.mouse.wheel(0, -700)
    wait_for(lambda: np.ptp(user.view("compare-viewer")[::2]) < np.ptp(before[::2]) / 3)
    assert user.on_screen("compare-viewer", *centre, pane=1) == pytest.approx(place, abs=6)
    user.shot("compare-zoomed")
    user.press("n", "n", "p")
    user.sees(re.compile(r"1 of \d+ differences"))
    expect(user.page.locator(".close-ups [aria-current=true] canvas")).to_have_count(2)
    user.click("Fit")
    both = user.boxes_shown("compare-viewer", 1)
    user.click("Only B")
    assert user.boxes_shown("compare-viewer") < both
    user.click("Side by side")

    user.page.mouse.click(*user.on_screen("compare-viewer", *centre))
    user.stage("explain-viewer")
    focus = json.loads(user.choice["focus"])
    assert focus["box"] == pytest.approx([left, top, left + width, top + height], abs=8)


def test_from_the_verdict_to_a_cell_a_crop_and_its_heatmap(studio, visit, six_clips):
    choice = {"dataset": studio.add_dataset(six_clips), "screen": "evaluate"}
    user = visit(studio, choice=choice, color_scheme="dark")
    expect(user.page.locator("#study .verdict h2")).to_contain_text(
        "VisDrone protocol, 6 images from 6 clips"
    )
    expect(user.page.locator("#study .js-plotly-plot")).to_have_count(1)
    expect(user.page.locator("#study .scene")).to_have_count(6)
    user.shot("evaluate", full_page=True)

    cell = user.page.locator("#study .heatmap-label").nth(2)
    cell.scroll_into_view_if_needed()
    place = cell.bounding_box()
    user.page.mouse.click(place["x"] + place["width"] / 2, place["y"] + place["height"] / 2)
    user.sees(listed := "Fixed or broken by B: 16-32 px, occlusion none")
    expect(user.page.locator(".crop").first.locator("img")).to_have_count(2)
    user.shot("crops")
    download = user.download("Report (HTML)")
    assert download.suggested_filename == "six-clips_yolov5n-p2_bpim-n_report.html"
    user.page.locator(".crop").first.get_by_role("button", name="Explain").click()
    titles = user.stage("explain-viewer").locator(".pane-title")
    expect(titles.filter(has_text=re.compile("Per-pixel|No candidate"))).to_have_count(2)
    user.shot("explain-missed")
    user.page.go_back()
    user.settle()
    user.sees(listed)
    user.click("Curves")
    expect(user.page.locator("#study .part .js-plotly-plot")).to_have_count(4)
    ink = user.page.locator("#study .map .xtitle")
    expect(ink).to_have_css("fill", re.compile(r"rgb\(2\d\d"))
    user.page.emulate_media(color_scheme="light")
    expect(ink).to_have_css("fill", re.compile(r"rgb\(\d\d?,"))

    offline = user.page.context.browser.new_context(offline=True).new_page()
    download.save_as(report := six_clips.parent / "report.html")
    offline.goto(report.as_uri())
    expect(offline.locator(".js-plotly-plot")).to_have_count(16)
    offline.context.close()


SCREENS = {
    "Detect": "#detect-viewer .viewer",
    "Compare": "#compare-viewer .viewer",
    "Explain": "#explain-viewer .viewer",
    "Evaluate": "#study .study > div:first-child",
    "Errors": "#fiftyone .toolbar",
    "Annotate": "#editor .editor",
    "Train": "#training-data .study",
    "Library": "#datasets table",
}


def look_at(user, screen):
    """The address, the pickers, and the words and numbers on a screen."""
    tab = user.page.get_by_role("tab", name=screen, exact=True)
    expect(tab).to_have_attribute("aria-selected", "true")
    content = user.page.locator(SCREENS[screen]).first
    expect(content).to_be_visible(timeout=400_000)
    user.settle()
    labels = ("Dataset", "Image", "Model A", "Model B")
    pickers = [user.picker(label).input_value() for label in labels]
    # The editor's zoom and the viewer's depend on the window.
    return user.choice, pickers, re.sub(r"\d+%\s+\+", "", content.inner_text())


def test_every_screen_is_the_same_after_reload_back_a_second_tab_and_a_restart(
    studio, visit, six_clips
):
    choice = {"dataset": studio.add_dataset(six_clips), "protocol": "coco", "threshold.a": 0.4}
    user = visit(studio, choice=choice)
    user.click("›")
    user.sees("Image 2 of 6")
    user.settle()
    user.page.locator("#detect-viewer input[type=range]").fill("0.5")
    user.click("pedestrian")
    boxes = user.boxes_shown("detect-viewer")

    seen = {}
    for screen in SCREENS:
        user.open(screen)
        seen[screen] = look_at(user, screen)
        # FiftyOne is slow to open, and the second tab below loads it as a reload would.
        if screen != "Errors":
            user.page.reload()
            assert look_at(user, screen) == seen[screen]
    assert seen["Library"][0]["threshold.b"] == "0.5" and "COCO protocol" in seen["Evaluate"][2]

    for screen in reversed(list(SCREENS)[:-1]):
        user.page.go_back()
        assert look_at(user, screen) == seen[screen]
    user.page.go_back()
    user.sees("Image 1 of 6")
    user.page.go_forward()
    assert look_at(user, "Detect") == seen["Detect"]

    other = visit(studio, choice=user.choice)
    for screen in SCREENS:
        other.open(screen)
        assert look_at(other, screen) == seen[screen]
    other.open("Evaluate")
    look_at(other, "Evaluate")

    plot = other.page.locator("#study .js-plotly-plot").first
    wait_for(lambda: plot.evaluate("p => p.querySelector('svg').clientWidth <= p.clientWidth + 2"))

    studio.restart()
    user.page.evaluate("window.neverReloaded = true")
    other.click("Fixed by B")
    expect(other.page.locator(".crop").first).to_be_visible()
    rows = zipfile.ZipFile(user.download("Download").path()).read("detections.csv")
    assert rows.count(b"\n") == boxes + 1
    for screen in SCREENS:
        user.open(screen)
        assert look_at(user, screen) == seen[screen]
    user.open("Annotate")
    exported = zipfile.ZipFile(user.download("Export").path()).namelist()
    assert any(user.choice["image"] in name for name in exported)
    assert user.page.evaluate("window.neverReloaded")


def test_several_browsers_each_get_their_own_results(studio, visit, tmp_path):
    users = [visit(studio) for _ in range(3)]
    street = Image.open(STREET)
    for i, user in enumerate(users):
        street.crop((0, 200, 200 + 64 * i, 520)).save(
            path := write(tmp_path / str(i) / "photo.png", b"")
        )
        user.upload(path)
    for i, user in enumerate(users):
        user.page.bring_to_front()
        wait_for(
            lambda i=i, user=user: (
                sum(user.view("detect-viewer")[::2]) == pytest.approx(200 + 64 * i)
            )
        )
    assert len({user.picker("Image").input_value() for user in users}) == len(users)


def test_a_raster_too_large_for_a_browser_is_zoomed_into_by_tiles(studio, visit, tmp_path):
    place = {"crs": "EPSG:32633", "transform": rasterio.transform.from_origin(5e5, 5e6, 0.1, 0.1)}
    with rasterio.open(
        tmp_path / "survey.tif",
        "w",
        "GTiff",
        9000,
        800,
        3,
        dtype="uint8",
        nodata=0,
        tiled=True,
        compress="deflate",
        **place,
    ) as file:
        file.write(
            np.asarray(Image.open(STREET)).transpose(2, 0, 1), window=((0, 765), (3800, 5160))
        )
    user = visit(studio)
    user.upload(tmp_path / "survey.tif")
    wait_for(lambda: sum(user.view("detect-viewer")[::2]) == pytest.approx(9000))
    with user.page.expect_response(re.compile("/nadir/tiles/.*/0/")) as tile:
        for _ in range(5):
            user.click("Zoom in")
    assert tile.value.ok and user.boxes_shown("detect-viewer") > 30
