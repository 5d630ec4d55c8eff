"""Clicking for a box and finding the rest, in a browser."""

from PIL import Image
from playwright.sync_api import expect

from backends.common.box_ops import corners_to_xyxy, xyxy_iou
from studio import open_dataset
from tests.helpers import wait_for
from tests.rafts import rafts


def test_a_click_and_a_drawn_box_find_the_rest(studio, visit, tmp_path, monkeypatch):
    monkeypatch.setenv("NADIR_HOME", str(studio.home))
    pixels, corners = rafts()
    truth = corners_to_xyxy(corners)
    (folder := tmp_path / "pond").mkdir()
    Image.fromarray(pixels).save(folder / "a.png")
    Image.fromarray(pixels[::-1]).save(folder / "b.png")
    user = visit(studio, choice={"dataset": studio.add_dataset(folder)})
    user.open("Annotate")
    user.stage("editor").focus()

    def labels(index=0):
        return open_dataset(folder).samples[index].labels.xyxy.tolist()

    user.press("c")
    user.page.keyboard.type("raft\n")
    expect(user.page.locator(".classes [aria-pressed=true]")).to_contain_text("raft")
    user.drag(truth[0, :2], truth[0, 2:])
    user.saved()

    # These answers are the test's own, so that it can hold them back and needs no SAM.
    held = []
    user.page.route("**/nadir/editor/click?*", lambda route: held.append(route))
    shapes = [{"box": [100, 30, 110, 40]}, {"box": truth[1].round().tolist()}]

    def click_a_raft():
        with user.page.expect_request("**/nadir/editor/click?*"):
            user.page.mouse.dblclick(*user.on_screen("editor", *corners[1].mean(0)))
        user.sees("Looking…")

    def answer():
        wait_for(lambda: user.page.evaluate("true") and held)
        held.pop().fulfill(json={"boxes": shapes, "sam": "asked"})
        assert not held, "a double click asked twice"

    user.press("w")
    click_a_raft()
    answer()
    user.sees("Box 1 for this click")
    user.press("j")
    user.sees("Box 2 for this click")
    user.saved()
    assert labels()[1] == shapes[1]["box"]

    user.press("v")
    user.sees("Accepting and rejecting ranks the rest again")
    user.press("Shift+Y")
    user.saved()
    user.settle()
    assert xyxy_iou(truth[:, None], open_dataset(folder).samples[0].labels.xyxy).max(1).min() > 0.5
    count = len(labels())
    assert count <= len(truth) + 1

    user.page.keyboard.down("Control")
    click_a_raft()
    user.page.keyboard.up("Control")
    user.press("d")
    expect(user.picker("Image")).to_have_value("b.png")
    answer()
    user.sees("Click the middle of an object")
    user.settle()
    assert (len(labels()), labels(1)) == (count, [])
