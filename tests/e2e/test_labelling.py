"""Annotate, in a browser."""

import json
import zipfile
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from studio import open_dataset
from studio.annotation.classes import merge_class, restore_classes
from tests.e2e.user import User
from tests.edits import lefts, yolo_folder
from tests.helpers import blank, one_per_clip, subset, wait_for, write


@pytest.fixture
def labels(studio, monkeypatch):
    """An image's labels, as the studio's workspace has them."""
    monkeypatch.setenv("NADIR_HOME", str(studio.home))

    def read(folder, index=0):
        dataset = open_dataset(folder)
        return [
            label._replace(class_id=[*dataset.classes, None][label.class_id])
            for label in dataset.samples[index].labels
        ]

    return read


def editor_on(user, folder):
    user.add_dataset(folder)
    user.open("Annotate")
    user.stage("editor").focus()
    return user


def test_every_kind_of_edit_by_mouse_and_keys(studio, visit, labels, tmp_path):
    folder = blank(tmp_path / "paddock/a.png", (400, 300)).parent
    user, hostile = editor_on(visit(studio), folder), "<img src=x onerror=alert(1)>"

    def after(*keys):
        user.press(*keys)
        user.saved()
        return labels(folder)

    user.drag((10, 10), (40, 40))
    user.sees("Add a class first")
    for name in ("sheep", hostile):
        user.press("c")
        user.page.keyboard.type(name + "\n")
        expect(user.page.locator(".classes [aria-pressed=true]")).to_contain_text(name)
    user.drag((100, 100), (140, 130))
    assert [(x.xyxy, x.class_id) for x in after()] == [([100, 100, 140, 130], hostile)]
    user.press("1")
    expect(user.page.locator(".classes [aria-pressed=true]")).to_contain_text("sheep")
    assert after()[0].class_id == hostile
    expect(user.page.locator(".classes button").nth(1)).to_have_attribute("title", hostile)
    user.drag((120, 115), (130, 135))
    user.drag((150, 150), (170, 160))
    assert after()[0].xyxy == [110, 120, 170, 160]
    [sheep] = after("ArrowLeft", "Shift+ArrowDown", "Alt+ArrowRight", "1", "o", "o", "t")
    assert (sheep.xyxy, sheep.class_id, sheep.occlusion, sheep.truncation) == (
        [109, 130, 170, 170],
        "sheep",
        2,
        1,
    )

    user.drag((120, 140), (130, 150), holding="Control")
    user.press("Escape", "i")
    user.drag((250, 50), (350, 250))
    assert [label.class_id for label in after("Escape")] == ["sheep", "sheep", None]
    user.drag((90, 110), (200, 200), holding="Shift")
    user.sees("2 selected")
    assert [len(after(key)) for key in ("Delete", "Control+z", "Control+y", "Control+z")] == [
        1,
        3,
        1,
        3,
    ]

    user.press("1", "F2")
    user.page.keyboard.type("ewe\n")
    wait_for(lambda: labels(folder)[0].class_id == "ewe")
    user.page.get_by_text("History", exact=True).click()
    user.page.locator(".revisions button").nth(-2).click()
    user.sees("brings back 1 (green) and takes away 3 (red)")
    user.shot("history")
    assert len(labels(folder)) == 3
    user.click("Restore", exact=True)
    assert [label.xyxy for label in after()] == [[100, 100, 140, 130]]

    user.page.get_by_text("Edit classes", exact=True).click()
    user.page.get_by_label(f"Merge {hostile} into").select_option(label="ewe")
    user.click(f"Merge {hostile}", exact=True)
    user.sees("into ewe, with its 1 label.")
    expect(user.page.locator(".classes button")).to_have_count(2)
    user.shot("merged")
    assert labels(folder)[0].class_id == "ewe"
    user.click("Take it back")
    expect(user.page.locator(".classes button")).to_have_count(3)
    assert labels(folder)[0].class_id == hostile

    user.stage("editor").focus()
    user.press("1")
    user.page.mouse.click(*user.on_screen("editor", 120, 115))
    user.sees("1 selected")
    user.page.locator("#editor .save-menu summary").click()
    expect(user.page.get_by_text("1 selected")).to_have_count(0)
    with user.page.expect_request("**/save/view?*") as saving:
        user.download("SVG")
    assert [name for name, _ in saving.value.post_data_json["legend"]] == [hostile]
    user.press("Escape")

    user.click("Oriented")
    before = user.view("editor")
    user.drag((200, 200), (230, 200), holding="Space")
    assert user.view("editor") != before and len(labels(folder)) == 1
    user.press("f")
    for point in ((200, 100), (280, 160), (228, 146)):
        user.page.mouse.click(*user.on_screen("editor", *point))

    def corners(*keys):
        return pytest.approx(after(*keys)[-1].corners, abs=1.5)

    assert corners() == [200, 100, 280, 160, 268, 176, 188, 116]
    user.drag((274, 168), (290, 180))
    assert corners("Shift+ArrowRight") == [210, 100, 306, 172, 294, 188, 198, 116]
    user.drag((40, 200), (140, 200))
    assert corners(*["Shift+E"] * 6) == [98.3, 150, 98.3, 250, 81.7, 250, 81.7, 150]
    # The handle that turns it stands 20 pixels of the screen off its end.
    zoom = user.on_screen("editor", 1, 0)[0] - user.on_screen("editor", 0, 0)[0]
    user.drag((90, 250 + 20 / zoom), (190, 200))
    assert corners() == [40, 191.7, 140, 191.7, 140, 208.3, 40, 208.3]
    user.page.mouse.move(*user.on_screen("editor", 90, 60))
    assert corners("Control+c", "Control+v") == [40, 51.7, 140, 51.7, 140, 68.3, 40, 68.3]
    user.shot("oriented")
    assert [path.name for path in folder.iterdir()] == ["a.png"]


def alert(user, text):
    return user.page.get_by_role("alert").filter(has_text=text)


def lefts_by_revision(folder):
    numbers = range(1, open_dataset(folder).revision + 1)
    return [lefts(folder, number)["a.png"] for number in numbers]


@pytest.mark.parametrize("server", ["up", "down"])
def test_two_tabs_on_one_image_lose_no_box(studio, visit, labels, tmp_path, server):
    folder = blank(tmp_path / f"two-tabs-{server}/images/a.png").parents[1]
    write(folder / "annotations/a.txt", "")
    first = editor_on(visit(studio), folder)
    second = User(first.page.context, studio.url, f"/?{urlencode(first.choice)}")
    second.stage("editor")
    if server == "down":
        for user in (first, second):
            user.page.route("**/editor/save?*", lambda route: route.abort())
    for user, left in ((first, 10), (second, 50), (first, 100)):
        user.page.bring_to_front()
        user.drag((left, 10), (left + 20, 30))
        if server == "down":
            expect(alert(user, "not saved")).to_contain_text("does not answer")
        elif user is first:
            user.saved()
        else:
            expect(alert(user, "not saved")).to_contain_text("changed elsewhere")
    first.page.unroute_all()
    first.saved()
    second.page.goto("about:blank")
    second.page.unroute_all()
    second.page.go_back()
    expect(alert(second, "not saved")).to_contain_text("changed elsewhere")
    second.shot("conflict")
    assert [label.xyxy[0] for label in labels(folder)] == [10, 100]
    second.click("Take theirs")
    wait_for(lambda: open_dataset(folder).revision == 4)
    assert lefts_by_revision(folder) == [[10], [10, 100], [50], [10, 100]]
    assert second.problems == []


def test_a_link_selects_its_label_and_a_tab_learns_of_a_restored_class(
    studio, visit, labels, tmp_path
):
    folder = yolo_folder(tmp_path / "restored", "a")
    write(folder / "labels/a.txt", "0 0.5 0.5 0.1 0.1\n1 0.2 0.5 0.1 0.1\n")
    focus = json.dumps({"box": [30, 45, 50, 55], "label": "van"})
    choice = {"dataset": studio.add_dataset(folder), "screen": "annotate", "image": "a.png"}
    merge_class(open_dataset(folder), "car", None)
    user = visit(studio, choice=choice | {"focus": focus})
    user.sees("1 selected")
    user.settle()
    restore_classes(open_dataset(folder), 0)
    user.stage("editor").focus()
    user.press("ArrowRight")
    user.sees("in another tab")
    expect(user.page.locator(".classes button")).to_have_count(3)
    assert lefts(folder) == {"a.png": [31, 90]}


def test_a_refused_save_and_a_changed_label_file_wait_for_the_user(studio, visit, labels, tmp_path):
    folder = yolo_folder(tmp_path / "changing", "ab")
    user = editor_on(visit(studio), folder)
    refused = []

    def refuse(route):
        refused.append(route)
        route.fulfill(status=422, json={"message": "These labels cannot be saved."})

    user.page.route("**/editor/save?*", refuse)
    user.drag((10, 10), (30, 30))
    expect(alert(user, "cannot be saved")).to_be_visible()
    user.shot("refused")
    user.page.wait_for_timeout(2000)
    assert len(refused) == 1
    user.page.unroute_all()
    user.click("Discard them")
    user.sees("No edits")
    user.drag((20, 10), (40, 30))
    user.saved()
    assert lefts_by_revision(folder) == [[90, 20]]

    write(folder / "labels/a.txt", "0 0.3 0.5 0.1 0.1\n")
    user.click("›")
    user.sees("The files of 1 edited image were changed")
    user.click("Close", exact=True)
    expect(user.page.locator("#editor .banner")).to_have_count(0)
    user.page.reload()
    user.click("Show", exact=True)
    expect(alert(user, "in a.txt were changed outside Nadir")).to_be_visible()
    user.shot("changed-outside", full_page=True)
    user.click("Use the files")
    expect(alert(user, "outside Nadir")).to_have_count(0)
    download = user.download("Export")
    assert download.suggested_filename == "changing_revision-2_coco.zip"
    exported = json.loads(zipfile.ZipFile(download.path()).read("annotations.json"))
    assert [round(row["bbox"][0]) for row in exported["annotations"]] == [50, 90]

    (folder / "images/b.png").write_bytes(b"damaged")
    user.stage("editor").focus()
    user.press("Enter")
    user.sees("Passed over 1 image")
    user.click("Close", exact=True)
    expect(user.page.locator("#editor .banner")).to_have_count(0)


def test_fixing_a_wrong_label_in_the_review_queue_changes_the_score(studio, visit, labels, sample):
    for image in sorted((sample / "images").iterdir())[1:]:
        image.unlink()
    file = sample / "annotations/synthetic-street-1.txt"
    file.write_text(file.read_text().replace(",1,4,0,0", ",1,7,0,0"))
    wrong = [label.class_id for label in labels(sample)].count("tricycle")
    user = visit(studio)
    user.add_dataset(sample)

    def score(revision):
        user.open("Evaluate")
        user.sees(revision)
        return float(user.page.locator("#study [data-metric=AP] .score").last.inner_text())

    before = score("its original labels")
    user.open("Annotate")
    user.stage("editor").focus()
    user.press("r")
    user.sees("see car here, but the label says tricycle")
    user.sees("Change the label's class")
    user.shot("review")
    # Each decision is a revision of its own, also while the server is still busy with the first.
    held = []
    user.page.route("**/editor/save?*", lambda route: held.append(route), times=1)
    for position, key in enumerate("yyx", start=2):
        user.press(key)
        user.sees(f"{position} of ")
    held[0].continue_()
    user.saved()
    assert [label.class_id for label in labels(sample)].count("tricycle") == wrong - 2
    for position in (3, 2):
        user.press("Control+z")
        user.sees(f"{position} of ")
    user.saved()
    assert [label.class_id for label in labels(sample)].count("tricycle") == wrong - 1
    assert score("label revision 5") > before


def test_proposals_become_labels_that_outlast_a_killed_server_and_are_exported(
    studios, home, visit, holdout, tmp_path
):
    folder = subset(holdout, tmp_path / "flight", one_per_clip(holdout, 3), labels=False)
    own = studios(home)
    user = editor_on(visit(own), folder)
    for index in range(3):
        expect(user.picker("Image")).to_have_value(open_dataset(folder).samples[index].name)
        expect(user.page.get_by_role("button", name="Accept all")).to_be_enabled()
        assert not len(open_dataset(folder).samples[index].labels)
        user.shot("annotate")
        user.press(".", "x", "Shift+Y")
        wait_for(lambda index=index: len(open_dataset(folder).samples[index].labels))
        user.press("Enter")
    user.sees("3 done")
    expect(user.picker("Image")).to_have_value(open_dataset(folder).samples[0].name)
    user.drag((20, 20), (50, 40), holding="Control")
    user.saved()

    own.kill()
    user.press("ArrowRight")
    expect(user.page.get_by_role("alert").filter(has_text="not saved")).to_contain_text(
        "does not answer"
    )
    user.page.goto("about:blank")
    own.start()
    user.page.goto(own.url)
    user.saved()
    *accepted, drawn = open_dataset(folder).samples[0].labels
    assert (drawn.xyxy, drawn.proposed_by) == ([21, 20, 51, 40], "") and {
        label.proposed_by for label in accepted
    } == {"bpim-n"}

    exported = json.loads(zipfile.ZipFile(user.download("Export").path()).read("annotations.json"))
    assert [21, 20, 30, 20] in [row["bbox"] for row in exported["annotations"]]
    own.kill()
