"""Thresholds, runs and settings, in a browser: the page does what it shows."""

import re
import shutil
import zipfile

from playwright.sync_api import expect

from studio.workspace.datasets import library
from tests.helpers import write


def sliders(user):
    user.settle()
    shown = user.stage("compare-viewer").page.locator("#compare-viewer .slider output")
    return shown.all_inner_texts()


def legend(user, name):
    entry = user.page.locator("#compare-viewer .legend").get_by_role("button", name=name).first
    return [int(count) for count in entry.locator("b").inner_text().split("|")]


def test_a_threshold_belongs_to_one_side_and_its_run(studio, visit):
    user = visit(studio, models=("bpim-n", "bpim-n"), choice={"screen": "compare"})
    usual = sliders(user)[0]
    user.page.get_by_label("Confidence A").fill("0.7")
    assert sliders(user) == ["0.70", usual]
    assert 0 < user.boxes_shown("compare-viewer", 0) < user.boxes_shown("compare-viewer", 1)

    user.click("By class")
    cars = legend(user, "car")
    user.click("Overlay")
    assert legend(user, "car") == cars and cars[0] < cars[1]

    user.open("Evaluate")
    user.sees(f"from confidence A 0.70, B {usual}")
    best = user.page.get_by_role("button", name="Use the best F1")
    thresholds = re.findall(r"0\.\d\d", best.inner_text())
    best.click()
    user.sees(f"from confidence A {thresholds[0]}, B {thresholds[1]}")
    user.open("Compare")
    assert sliders(user) == thresholds

    user.pick("Model A", "yolov5n-p2")
    user.sees("yolov5n-p2 · ")
    assert "threshold.a" not in user.choice and sliders(user)[1] == thresholds[1]

    user.open("Detect")
    user.pick("Scale", "0.5×, for large objects")
    expect(user.picker("Model B")).to_have_value("bpim-n (scale 0.5)")
    user.sees("bpim-n (scale 0.5) · ")
    user.page.go_back()
    expect(user.picker("Scale")).to_have_value("Auto")
    expect(user.picker("Model B")).to_have_value("bpim-n")


def test_a_click_while_the_next_image_loads_is_about_the_image_on_screen(studio, visit):
    user = visit(studio, choice={"screen": "compare"})
    user.stage("compare-viewer")
    user.settle()
    first = user.choice["image"]
    held = []

    def hold_back_the_scene(route):
        is_scene = "left" in (route.request.post_data_json.get("event_data") or {})
        held.append(route) if is_scene and not held else route.continue_()

    user.page.route("**/queue/join*", hold_back_the_scene)
    user.click("›")
    user.sees("Image 2 of 6")
    expect(user.page.locator("#compare-viewer .stale")).to_be_visible()
    user.stage("compare-viewer").focus()
    user.press(".", "Enter")
    user.sees("Image 1 of 6")
    assert (user.choice["screen"], user.choice["image"]) == ("explain", first)
    held[0].continue_()


BACK_ON_EACH_CHANGE_OF_TAB = """(steps) => {
    const back = () => steps-- > 0 && history.back();
    new MutationObserver(back).observe(
        document.querySelector("#screens [role=tablist]"),
        { subtree: true, attributeFilter: ["aria-selected"] },
    );
    back();
}"""


def test_a_screen_is_never_blank_and_back_keeps_up_with_a_quick_hand(studio, visit):
    user = visit(studio, choice={"screen": "library"})
    user.settle()
    user.page.route("**/queue/join*", lambda route: None)
    for screen in ("Explain", "Compare", "Detect"):
        user.open(screen)
        expect(user.page.locator(f"#{screen.lower()}-viewer .nadir:empty")).to_be_visible()
    steps = user.page.evaluate("history.length")
    user.page.evaluate(BACK_ON_EACH_CHANGE_OF_TAB, 3)
    expect(user.page.get_by_role("tab", selected=True)).to_have_text("Library")
    assert (user.choice["screen"], user.page.evaluate("history.length")) == ("library", steps)


def people_zip(sample, path):
    """Perfect predictions of the first image's people, as the one class `person`."""
    lines = (sample / "annotations/synthetic-street-1.txt").read_text().split()
    rows = [list(map(int, line.split(",")[:6])) for line in lines]
    people = [
        f"synthetic-street-1 0.9 {x} {y} {x + width} {y + height}"
        for x, y, width, height, _, category in rows
        if category in (1, 2)
    ]
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("Task2_person.txt", "\n".join(people))
    return path


def test_two_zips_become_runs_and_their_mapping_survives_errors_and_typos(
    studio, visit, sample, tmp_path, monkeypatch
):
    monkeypatch.setenv("NADIR_HOME", str(studio.home))
    mapped = studio.add_dataset(sample)
    other = studio.add_dataset(shutil.copytree(sample, tmp_path / "avenues"))
    zips = [people_zip(sample, tmp_path / f"{name}.zip") for name in ("baseline", "variant")]
    user = visit(studio, choice={"dataset": mapped, "screen": "evaluate", "group_by": "("})
    user.click("Settings")
    user.choose_file("Add predictions", zips)
    expect(user.picker("Model A")).to_have_value("baseline")
    expect(user.picker("Model B")).to_have_value("variant")
    user.settle()

    mapping = user.page.get_by_label("Class mapping")
    mapping.fill("person=pedestrain,people")
    user.click("Apply")
    user.sees("pedestrain")
    assert library()[mapped].mapping == ""
    user.page.get_by_label("Clips").fill("")
    mapping.fill(rule := "person=pedestrian,people")
    user.click("Apply")
    user.sees("person → pedestrian + people")

    user.pick("Dataset", other)
    user.sees("No class of baseline")
    expect(mapping).to_have_value("")
    user.click("Apply")
    user.settle()
    user.page.goto(user.page.url.replace(other, mapped) + "&group_by=(")
    expect(user.page.locator("#study .notice")).to_be_visible()
    user.click("Settings")
    expect(mapping).to_have_value(rule)
    user.click("Apply")
    user.settle()
    assert (library()[mapped].mapping, library()[other].mapping) == (rule, "")


def test_a_split_is_chosen_and_a_link_to_what_is_gone_says_so(studio, visit, sample, tmp_path):
    for split, numbers in (("val", "1"), ("test", "23")):
        for name in (f"synthetic-street-{number}" for number in numbers):
            for file in (f"images/{name}.jpg", f"annotations/{name}.txt"):
                write(tmp_path / "splits" / split / file, (sample / file).read_bytes())
    choice = {"dataset": studio.add_dataset(tmp_path / "splits"), "screen": "evaluate"}
    user = visit(studio, models=("gone", "(none)"), choice=choice)
    user.sees("The run gone is not in the library")
    user.pick("Model A", "bpim-n")
    user.sees("on 1 image of")
    user.settle()
    user.click("Settings")
    user.pick("Split", "test")
    user.click("Apply")
    user.sees("on 2 images of")
    assert user.choice["split"] == "test"
