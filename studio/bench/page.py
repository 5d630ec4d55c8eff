"""The page in a real browser: starting it, a large dataset, and dragging among many boxes."""

import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from itertools import cycle
from pathlib import Path
from time import sleep
from typing import Any

import httpx
import numpy as np
from PIL import Image

from backends.common.errors import NadirError
from studio.bench.memory import STREET
from studio.bench.race import Row, Setup, race, rows_of
from studio.formats.text import write_lines
from studio.media.images import read_image
from studio.workspace.datasets import SAMPLE, add_dataset

# The time from one frame to the next while the pointer moves in every one.
DRAG = """async ([canvas, button]) => {
    const place = canvas.getBoundingClientRect(), times = [];
    canvas.setPointerCapture = () => {};
    const send = (kind, step) => canvas.dispatchEvent(new PointerEvent(kind, {
        button,
        clientX: place.x + place.width / 2 + step,
        clientY: place.y + place.height / 2 + step,
    }));
    send("pointerdown", 0);
    for (let step = 5; step < 125; step++) {
        send("pointermove", step);
        times.push(await new Promise(requestAnimationFrame));
    }
    send("pointerup", 125);
    return times.slice(1).map((time, i) => time - times[i]);
}"""


@contextmanager
def _studio() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    command = [sys.executable, "-P", "-m", "studio", "serve", "--no-browser", "--port", port]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout and process.stdout.readline()
            httpx.get(url := f"http://127.0.0.1:{port}", timeout=60).raise_for_status()
            yield url
        finally:
            process.kill()


@contextmanager
def _browser() -> Iterator[Any]:
    if not (
        find_spec("playwright")
        and (program := shutil.which("chromium") or shutil.which("google-chrome"))
    ):
        raise NadirError("This benchmark drives a browser; install playwright and chromium.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=["--disable-background-networking"]
        )


@contextmanager
def _page(browser: Any) -> Iterator[Any]:
    """A new studio, with the sample's boxes on the screen."""
    with _studio() as url, browser.new_page() as page:
        page.set_default_timeout(300_000)
        page.goto(url)
        page.wait_for_selector(".stage[data-ready=true]")
        yield page


def start(setup: Setup) -> list[Row]:
    """From the second start on. The first also compiles the model."""

    def until(opened: Any) -> None:
        with opened:
            pass

    gradio = [sys.executable, "-c", "import gradio, os; os._exit(0)"]
    with _browser() as browser:
        until(_page(browser))
        contenders: dict[str, Callable[[], object]] = {
            "import gradio": lambda: subprocess.run(gradio, check=True),
            "until the page is served": lambda: until(_studio()),
            "until a browser shows the sample's boxes": lambda: until(_page(browser)),
        }
        return race(setup, contenders)


def _choose(page: Any, dataset: str, images: int) -> None:
    page.get_by_label("Dataset", exact=True).click()
    page.get_by_role("option", name=dataset).click()
    page.get_by_text(f"{images:,} done", exact=True).wait_for()
    page.wait_for_selector("#editor .stage[data-ready=true]")


def editor(setup: Setup) -> list[Row]:
    dense = add_dataset(_dense(setup.scratch / "dense"))
    many = add_dataset(_many(setup.scratch / "many"))
    frames = {}
    steps = {}
    with _browser() as browser, _page(browser) as page:
        page.get_by_role("tab", name="Annotate").click()
        for title, dataset, images in (
            ("2,000 boxes on 20 megapixels", dense, 1),
            ("the sample", SAMPLE, 6),
        ):
            _choose(page, dataset, images)
            sleep(1)
            canvas = page.locator("#editor canvas").last.element_handle()
            frames[f"a frame of dragging: {title}"] = page.evaluate(DRAG, [canvas, 0])
            frames[f"a frame of panning: {title}"] = page.evaluate(DRAG, [canvas, 2])
        for title, dataset, images in (
            ("the sample", SAMPLE, 6),
            ("10,000 images, 500,000 objects", many, 10_000),
        ):
            _choose(page, dataset, images)
            page.locator("#editor .stage").focus()
            steps[title] = race(
                setup, {f"draw, save, next image: {title}": lambda: _edit_and_move_on(page)}
            )[0]
    small, large = steps.values()
    return [
        *rows_of(frames),
        small,
        large | {"time against the first": large["median ms"] / small["median ms"]},
    ]


def _edit_and_move_on(page: Any) -> None:
    for key, outcome in (("b", "Saved as revision"), ("d", "No edits")):
        page.keyboard.press(key)
        page.wait_for_function(
            "text => document.querySelector('.saving').textContent.includes(text)", arg=outcome
        )


def _rows(places: Any) -> Iterator[str]:
    return (
        f"{x},{y},14,14,1,{category},0,0" for (x, y), category in zip(places, cycle(range(1, 11)))
    )


def _dense(folder: Path) -> Path:
    """With a box under the centre, where the drag starts."""
    places = [*np.random.default_rng(0).integers((5400, 3800), size=(1999, 2)), (2713, 1905)]
    write_lines(folder / "annotations/a.txt", _rows(places))
    (folder / "images").mkdir()
    Image.fromarray(np.tile(read_image(STREET), (5, 4, 1))).save(folder / "images/a.jpg")
    return folder


def _many(folder: Path) -> Path:
    random = np.random.default_rng(0)
    for part in ("images", "annotations"):
        (folder / part).mkdir(parents=True)
    photo = shutil.copy(STREET, folder.parent)
    for i in range(10_000):
        os.link(photo, folder / f"images/{i:05}.jpg")
        (folder / f"annotations/{i:05}.txt").write_text(
            "\n".join(_rows(random.integers(740, size=(50, 2))))
        )
    return folder
