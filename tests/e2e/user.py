"""What a person does on the page, in their own terms."""

import os
import re
import tempfile
from pathlib import Path
from time import monotonic
from typing import ClassVar
from urllib.parse import parse_qsl, urlsplit

from playwright.sync_api import expect

PATIENCE = 1000 * int(os.environ.get("NADIR_TEST_PATIENCE", 120))
"""Milliseconds to wait for anything on the page."""
expect.set_options(timeout=PATIENCE)


ASKING = (
    "/gradio_api/queue/",
    "/nadir/editor/",
    "/nadir/images?",
    "/nadir/images/step",
    "/nadir/drop",
    "/nadir/library/",
)
# A toast is gone long before a wait runs out.
NOTE_TOASTS = """
window.toasts = new Set();
const note = (toast) => toasts.add(toast.innerText);
setInterval(() => document.querySelectorAll(".toast-body").forEach(note), 500);
"""


class User:
    present: ClassVar[list["User"]] = []
    """Those whose page is open, for the report of a failure."""

    def __init__(self, context, url, address=""):
        self.page = context.new_page()
        self.present.append(self)
        self.page.on("close", lambda _: self.present.remove(self))
        self.page.add_init_script(NOTE_TOASTS)
        self.asked = []
        self.problems = []
        self.page.set_default_timeout(PATIENCE)
        self.page.on(
            "pageerror",
            lambda error: "/nadir/" in (error.stack or "") and self.problems.append(error.stack),
        )
        self.page.on("dialog", self.answer)
        self.page.on(
            "response",
            lambda reply: (
                reply.url.startswith((url, "data:", "blob:")) or self.problems.append(reply.url)
            ),
        )
        self.page.on(
            "requestfailed",
            lambda r: (
                r.url.startswith((url, "blob:"))
                or r.failure == "csp"
                or self.problems.append(r.url)
            ),
        )
        self.pending = set()
        self.page.on("request", self._started)
        for ending in ("requestfinished", "requestfailed"):
            self.page.on(ending, lambda request: self.pending.discard(request))
        self.page.goto(url + address)
        expect(self.picker("Dataset")).not_to_have_value("")

    def _started(self, request):
        if request.is_navigation_request() and request.frame == self.page.main_frame:
            self.pending.clear()
        elif any(part in request.url for part in ASKING):
            self.pending.add(request)
            self.asked.append(request)

    def situation(self):
        """Describe the page as it is now, and save a screenshot of it."""
        folder = os.environ.get("NADIR_TEST_SHOTS")
        with tempfile.NamedTemporaryFile(
            prefix="failure-", suffix=".png", dir=folder, delete=False
        ) as shot:
            shot.write(self.page.screenshot(timeout=20_000))
        text = self.page.locator("body").inner_text(timeout=20_000)
        asked = [
            f"\n  {'pending' if request in self.pending else 'ended'} {urlsplit(request.url).path}"
            f" {(request.post_data_buffer or b'')[-200:]}"
            for request in self.asked[-8:]
        ]
        return (
            f"Address: {self.page.evaluate('location.href')}\n"
            f"Screenshot: {shot.name}\n"
            f"Toasts so far: {self.page.evaluate('[...window.toasts]')}\n"
            f"Script errors: {self.problems}\n"
            f"Text: {' '.join(text.split())[:1500]}\n"
            f"Last requests:{''.join(asked)}"
        )

    def settle(self):
        """Wait until the server has answered all that the page asked, and the page asks no more."""
        deadline = monotonic() + PATIENCE / 1000
        quiet = 0
        while quiet < 3:
            assert monotonic() < deadline, f"still waiting for {self.pending}"
            # On the page's own clock, since a busy page may be about to ask more.
            self.page.evaluate("new Promise((done) => setTimeout(done, 100))")
            quiet = 0 if self.pending else quiet + 1

    def type_into(self, label, text):
        """Type into a picker, and press Enter."""
        self.picker(label).fill(text)
        self.press("Enter")

    def boxes_shown(self, screen, pane=0):
        title = self.stage(screen).locator(".pane-title").nth(pane)
        return int(re.search(r"(\d+) boxes", title.inner_text())[1])

    def answer(self, dialog):
        if dialog.type != "beforeunload":
            self.problems.append(f"a dialog: {dialog.message}")
        dialog.accept()

    def shot(self, name, **options):
        """For people to look at: set NADIR_TEST_SHOTS to a folder."""
        if folder := os.environ.get("NADIR_TEST_SHOTS"):
            self.page.screenshot(path=Path(folder, f"{name}.png"), **options)

    @property
    def choice(self):
        """The parameters of the page's address."""
        return dict(parse_qsl(urlsplit(self.page.evaluate("location.href")).query))

    def download(self, button):
        with self.page.expect_download() as download:
            self.click(button, exact=True)
        return download.value

    def confirm(self, answer):
        """Answer the open dialog, and return its question."""
        dialog = self.page.locator("dialog.nadir")
        question = dialog.locator("p").inner_text()
        dialog.get_by_role("button", name=answer, exact=True).click()
        return question

    def open(self, screen):
        self.page.get_by_role("tab", name=screen, exact=True).click()

    def click(self, name, exact=False):
        self.page.get_by_role("button", name=name, exact=exact).filter(visible=True).first.click()

    def sees(self, text):
        expect(self.page.get_by_text(text).filter(visible=True).first).to_be_visible()

    def picker(self, label):
        """A field by its label. Those of the frame can be read also where a screen hides them."""
        fields = self.page.locator(f'input[aria-label^="{label}"]')
        return (
            fields if label in ("Image", "Model A", "Model B") else fields.filter(visible=True)
        ).first

    def pick(self, label, option):
        if label == "Image":
            self.type_into(label, option)
            expect(self.picker(label)).not_to_be_focused()
        else:
            self.picker(label).click()
            self.page.get_by_role("option", name=option, exact=True).click()
        expect(self.picker(label)).to_have_value(option)

    def upload(self, *files):
        self.page.locator("#drop input[type=file]").set_input_files(files)

    def drop(self, *files):
        """Drag files or folders from the desktop, and let go in the middle of the window."""
        tools = self.page.context.new_cdp_session(self.page)
        data = {"items": [], "files": list(map(str, files)), "dragOperationsMask": 1}
        for step in ("dragEnter", "dragOver", "drop"):
            tools.send("Input.dispatchDragEvent", {"type": step, "x": 500, "y": 300, "data": data})

    def choose_file(self, button, file):
        with self.page.expect_file_chooser() as chooser:
            self.click(button)
        chooser.value.set_files(file)

    def add_dataset(self, folder):
        self.open("Library")
        self.page.locator("#dataset-path :is(input, textarea)").fill(str(folder))
        self.click("Add the folder")
        # Another test may have given the shared studio a folder of the same name.
        numbered = re.compile(rf"^{re.escape(folder.name)}(-\d+)?$")
        expect(self.picker("Dataset")).to_have_value(numbered)

    def stage(self, screen):
        stage = self.page.locator(f"#{screen} .stage[data-ready=true]")
        expect(stage).to_be_visible()
        return stage

    def view(self, screen):
        """The part of the image that is in sight, once it has been drawn."""
        self.page.evaluate(
            "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
        )
        return [float(value) for value in self.stage(screen).get_attribute("data-view").split(",")]

    def on_screen(self, screen, x, y, pane=0):
        """Where a pixel of the image is in the window."""
        left, top, right, _ = self.view(screen)
        place = self.stage(screen).locator(".pane").nth(pane).bounding_box()
        zoom = place["width"] / (right - left)
        return place["x"] + (x - left) * zoom, place["y"] + (y - top) * zoom

    def drag(self, start, end, screen="editor", holding=None):
        start, end = (self.on_screen(screen, *point) for point in (start, end))
        if holding:
            self.page.keyboard.down(holding)
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=4)
        self.page.mouse.up()
        if holding:
            self.page.keyboard.up(holding)

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def saved(self):
        expect(self.page.locator(".saving")).to_contain_text("Saved as revision")

    def ink(self, screen, pane=0):
        """How many pixels of a pane's boxes are drawn."""
        self.view(screen)
        canvas = self.stage(screen).locator(".pane").nth(pane).locator("canvas").last
        return canvas.evaluate(
            "c => c.getContext('2d').getImageData(0, 0, c.width, c.height)"
            ".data.filter((v, i) => v && i % 4 == 3).length"
        )
