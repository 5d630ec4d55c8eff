"""The page in a real browser: its start, the next image, a large dataset, and many boxes."""

import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from itertools import count, cycle, islice
from pathlib import Path
from time import sleep
from typing import Any
from urllib.parse import urlencode, urljoin

import httpx
import numpy as np
from PIL import Image

from backends.common.errors import NadirError
from studio.bench.memory import STREET
from studio.bench.race import Row, Setup, race, rows_of
from studio.formats.text import write_lines
from studio.media.images import read_image
from studio.workspace.datasets import SAMPLE, add_dataset

OPENING = "#opening[data-ready=true]:has(polygon)"
READY = ".stage[data-ready=true]"
# The milliseconds from choosing an image until it is drawn with its boxes.
OPEN = """async ([screen, image]) => {
    const { navigate } = await import("/nadir/assets/js/address.js");
    const frame = () => new Promise(requestAnimationFrame), start = performance.now();
    const drawn = `#${screen}-viewer .nadir:not(.stale) .stage[data-ready=true]`;
    navigate({ image });
    while (!document.querySelector(drawn)) await frame();
    // A stage says that its new picture is still loading only when it next draws.
    await frame();
    while (!document.querySelector(drawn)) await frame();
    return performance.now() - start;
}"""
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
def serve() -> Iterator[str]:
    """Start a studio, and give its address once it serves the whole page."""
    with _launched() as url:
        httpx.get(url, timeout=60).raise_for_status()
        yield url


@contextmanager
def _launched() -> Iterator[str]:
    """Start a studio, and give its address at the moment when it would open a browser."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    command = [sys.executable, "-P", "-m", "studio", "serve", "--no-browser", "--port", port]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout and process.stdout.readline()
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


@contextmanager
def open_browser() -> Iterator[Any]:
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
def _page(browser: Any, shown: str = READY) -> Iterator[Any]:
    """Start a studio, and wait until a browser shows the sample's boxes."""
    with _launched() as url, browser.new_page() as page:
        page.set_default_timeout(300_000)
        page.goto(url, wait_until="commit")
        page.wait_for_selector(shown)
        yield page


def start(setup: Setup) -> list[Row]:
    """Time a start, from the second on. The first also compiles the model."""

    def until(opened: Any) -> None:
        with opened:
            pass

    gradio = [sys.executable, "-c", "import gradio, os; os._exit(0)"]
    with open_browser() as browser:
        until(_page(browser))
        contenders: dict[str, Callable[[], object]] = {
            "import gradio": lambda: subprocess.run(gradio, check=True),
            "until the page is served": lambda: until(serve()),
            "until the picture shows with its boxes": lambda: until(_page(browser, OPENING)),
            "until the viewer can be used": lambda: until(_page(browser)),
        }
        return race(setup, contenders)


def next_image(setup: Setup) -> list[Row]:
    """Time the step to an image that no model has seen: a far one, and the one that comes next."""
    rounds = setup.repeats
    dataset = add_dataset(_unseen(setup.scratch / "unseen", 2 * 4 * (rounds + 1)))
    firsts = count(0, 4)
    rows = []
    with open_browser() as browser, _page(browser) as page:
        for screen in ("detect", "compare"):
            page.goto(urljoin(page.url, f"?{urlencode({'dataset': dataset, 'screen': screen})}"))
            page.wait_for_selector(READY)
            far: list[float] = []
            near = []
            for first in islice(firsts, rounds):
                setup.progress(f"Stepping in {screen.capitalize()}", len(far), rounds)
                far.append(page.evaluate(OPEN, [screen, f"{first + 2:03}.jpg"]))
                # The user looks at this image for twice as long as it took to come.
                sleep(2 * far[-1] / 1000)
                near.append(page.evaluate(OPEN, [screen, f"{first + 3:03}.jpg"]))
            title = screen.capitalize()
            rows += rows_of({f"{title}: an image elsewhere": far, f"{title}: the next one": near})
    return rows


def _unseen(folder: Path, images: int) -> Path:
    """Write shifted copies of a street, which no cache of predictions can hold."""
    folder.mkdir()
    street = read_image(STREET)
    shifts = np.random.default_rng().integers(1, 700, size=(images, 2))
    for i, shift in enumerate(shifts):
        Image.fromarray(np.roll(street, shift, (0, 1))).save(folder / f"{i:03}.jpg")
    return folder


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
    with open_browser() as browser, _page(browser) as page:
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
