"""Each feature as users call it, from files, at a usual size and at ten times that."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from time import perf_counter
from urllib.parse import urlencode

import numpy as np
from PIL import Image

import studio
from backends.common.errors import NadirError
from studio.bench.memory import STREET
from studio.bench.page import open_browser, serve
from studio.bench.race import Row, Setup, race, seconds_of
from studio.datasets.dataset import Dataset
from studio.media.images import read_image
from studio.workspace.datasets import SAMPLE, add_dataset, open_dataset
from studio.workspace.runs import find_run, save_run

GROWTH = 10
SCREENS = {
    "detect": ".stage[data-ready=true]",
    "compare": ".stage[data-ready=true]",
    "explain": ".stage[data-ready=true]",
    "evaluate": ".verdict h2",
    "annotate": ".stage[data-ready=true]",
}
"""What each screen shows once its work is done."""
OF_FILES = ("compare", "evaluate")
"""These show the saved predictions, and the other screens the model."""
Times = Iterator[tuple[str, float]]


@dataclass(frozen=True)
class Inputs:
    """The files of one size. What takes one image gets as many photos as one mosaic."""

    model: str
    dataset: Path
    runs: list[str]
    """Two sets of predictions, as another tool would have saved them."""
    image: Path
    box: list[float]
    """One object in that image."""
    steps: int


def features(setup: Setup, images: int) -> list[Row]:
    """Time each once, in a workspace that has compiled the model and holds nothing else."""
    source = open_dataset(setup.dataset)
    if len(source.samples) < GROWTH * images:
        raise NadirError(f"{source.name} has under {GROWTH * images} images; lower --images.")
    _warm_up(setup)
    sizes = [
        _inputs(setup.model, source, images, times, setup.scratch / f"size-{times}")
        for times in (1, GROWTH)
    ]
    rows = []
    for way, timed in {"command": _commands, "page": _screens, "Python": _calls}.items():
        setup.progress(f"Timing the {way}", 0, 0)
        usual, large = (_in_new_workspace(timed, inputs) for inputs in sizes)
        rows += [
            {
                "what": name,
                "from": way,
                "seconds": seconds,
                f"at {GROWTH} times the size": large[name],
                "growth": large[name] / seconds,
            }
            for name, seconds in usual.items()
        ]
    return sorted(rows, key=lambda row: row["what"])


def models(setup: Setup) -> list[Row]:
    """Time listing the models against starting the program at all."""
    return race(setup, {f"nadir {name}": partial(_nadir, name) for name in ("--help", "models")})


def _warm_up(setup: Setup) -> None:
    """Compile the model and make each call once, on other images than are timed."""
    folder = setup.scratch / "warm"
    studio.detect(STREET, setup.model, folder / "first")
    dict(_calls(_inputs(setup.model, open_dataset(SAMPLE), 6, 1, folder), folder))


def _inputs(model: str, source: Dataset, images: int, times: int, folder: Path) -> Inputs:
    count = images * times
    samples = source.samples[:: len(source.samples) // count][:count]
    studio.export_dataset(replace(source, samples=samples), "coco", folder / "data")
    with _new_workspace(folder):
        for run, scale in (("a", 0.5), ("b", 0.6)):
            studio.detect(folder / "data", model, folder / run, format="coco", scale=scale)
    first = source.samples[0]
    layout = (2, times // 2, 1) if times > 1 else 1
    Image.fromarray(np.tile(read_image(first.path), layout)).save(folder / "image.jpg")
    runs = [str(folder / run) for run in "ab"]
    box = first.labels.objects.xyxy[0].tolist()
    return Inputs(model, folder / "data", runs, folder / "image.jpg", box, 10 * times)


@contextmanager
def _new_workspace(beside: Path) -> Iterator[Path]:
    """Work in a copy of the warmed workspace, and give a folder for results."""
    warm = os.environ["NADIR_HOME"]
    folder = beside / "work"
    os.environ["NADIR_HOME"] = str(shutil.copytree(warm, folder / "home"))
    try:
        yield folder
    finally:
        os.environ["NADIR_HOME"] = warm
        shutil.rmtree(folder)


def _in_new_workspace(timed: Callable[[Inputs, Path], Times], inputs: Inputs) -> dict[str, float]:
    with _new_workspace(inputs.dataset.parent) as out:
        return dict(timed(inputs, out))


def _commands(inputs: Inputs, out: Path) -> Times:
    data = inputs.dataset
    model = ["--model", inputs.model]
    a, b = inputs.runs
    commands: dict[str, list[object]] = {
        "detect": [data, *model, "--out", out / "found"],
        "evaluate": [data, a],
        "compare": [data, a, b],
        "table": [data, f"A={a}", f"B={b}"],
        "figure": [data, a, b, "--out", out / "figure.pdf"],
        "check": [data],
        "convert": [data, "--format", "yolo", "--out", out / "yolo"],
        "explain": [inputs.image, *model, "--out", out / "heat.png"],
        "train": [data, *model, "--steps", inputs.steps, "--no-score", "--out", out / "run"],
    }
    for name, arguments in commands.items():
        yield name, seconds_of(partial(_nadir, name, *arguments))


def _nadir(*arguments: object) -> None:
    command = [sys.executable, "-P", "-m", "studio", *map(str, arguments)]
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    if ended.returncode:
        raise NadirError(f"nadir {arguments[0]} failed: {ended.stderr.strip()}")


def _calls(inputs: Inputs, out: Path) -> Times:
    """Time calls in a process that has made each of them before, as a notebook has."""
    data = inputs.dataset
    a, b = inputs.runs
    left, top, right, bottom = inputs.box
    calls: dict[str, Callable[[], object]] = {
        "detect": lambda: studio.detect(data, inputs.model, out / "found"),
        "evaluate": lambda: studio.summarise(studio.evaluate(data, a)),
        "compare": lambda: studio.summarise(studio.compare(data, a, b)),
        "table": lambda: studio.table(data, f"A={a}", f"B={b}"),
        "convert": lambda: studio.export_dataset(open_dataset(data), "yolo", out / "yolo"),
        "find_similar": lambda: studio.find_similar(inputs.image, [inputs.box]),
        "box_at": lambda: studio.box_at(inputs.image, (left + right) / 2, (top + bottom) / 2),
    }
    for name, call in calls.items():
        yield name, seconds_of(call)


def _screens(inputs: Inputs, out: Path) -> Times:
    """Time each screen from its link, page load included, in a studio that is already running."""
    dataset = add_dataset(inputs.dataset)
    a, b = (save_run(find_run(run)).id for run in inputs.runs)
    with open_browser() as browser, serve() as url, browser.new_page() as page:
        page.set_default_timeout(600_000)
        for screen, shown in SCREENS.items():
            runs = {"a": a, "b": b} if screen in OF_FILES else {"a": inputs.model, "b": "(none)"}
            start = perf_counter()
            page.goto(f"{url}?{urlencode({'screen': screen, 'dataset': dataset, **runs})}")
            page.locator(shown).filter(visible=True).first.wait_for()
            yield screen, perf_counter() - start
