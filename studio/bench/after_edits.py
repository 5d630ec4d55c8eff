"""Results after a label edit, against the first time: the verdict, and the push to FiftyOne.

Times are CPU times.
"""

import io
import json
import tracemalloc
from collections.abc import Callable
from functools import partial
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
import psutil
from PIL import Image

from studio.annotation import editing
from studio.bench.from_files import SIZE, write_inputs
from studio.bench.race import Row, Setup, rows_of
from studio.explorer.session import EXPLORER
from studio.workflows.scoring import compare, evaluate
from studio.workspace.datasets import open_dataset

IMAGES = 548
"""As in VisDrone's val split."""
CLIP = r"frame_(\d{5})"
"""Ten images make a clip."""
PUSHES = ((20, 100, True), (2, 500, True), (IMAGES, 500, False))
"""Images, boxes in each, and whether FiftyOne races. Its time grows with the boxes squared."""
CROWDS = (5_000, 20_000)


def verdict(setup: Setup) -> list[Row]:
    """Time the verdict from files, and again after each of some edits. Imports are not timed."""

    def judged(labels: Path, *runs: Path) -> object:
        return compare(labels, *runs, group_by=CLIP).verdict

    judged(*_with_second_run(*_inputs(setup, "warm-up", 70)))
    labels, *runs = _with_second_run(*_inputs(setup, "verdict", IMAGES))
    job = partial(judged, labels, *runs)
    first = _milliseconds(job)
    return rows_of({"The first time": [first], "After one edit": _after_edits(setup, labels, job)})


def fiftyone(setup: Setup) -> list[Row]:
    """Time scoring and pushing every box, against FiftyOne's own import and evaluation."""
    return [row for size in PUSHES for row in pushes(setup, *size)]


def pushes(setup: Setup, images: int, boxes: int, is_raced: bool) -> list[Row]:
    """Time one size. Both sides read the same files into the same MongoDB, after a warm-up."""
    name = f"{images}x{boxes}"
    few = _with_best(5, *_inputs(setup, f"warm-up-{name}", 1))
    _push(*few)
    from studio.explorer.peer import import_and_evaluate

    files = _with_best(boxes, *_inputs(setup, name, images))
    times = {}
    if is_raced:
        setup.progress("Timing FiftyOne", 0, 0)
        import_and_evaluate(*few)
        times["FiftyOne's own"] = [_milliseconds(partial(import_and_evaluate, *files))]
    job = partial(_push, *files)
    times["Nadir, the first push"] = [_milliseconds(job)]
    times["Nadir, after one edit"] = _after_edits(setup, files[0], job)
    return [{"images": images, "boxes in each": boxes, **row} for row in rows_of(times)]


def crowd(setup: Setup) -> list[Row]:
    """Push one image with very many labels, edit one, and push it again."""
    _push(*_crowded_image(setup.scratch / "crowd-warm-up", 10))
    rows = []
    for count in CROWDS:
        labels, results = _crowded_image(setup.scratch / f"crowd-{count}", count)
        job = partial(_push, labels, results)
        first = _milliseconds(job)
        again = float(np.median(_after_edits(setup, labels, job)))
        _edit(labels, setup.repeats)
        tracemalloc.start()
        job()
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        rows.append({"labels": count, "first ms": first, "again ms": again, "peak MB": peak})
    return rows


def _push(labels: Path, results: Path) -> None:
    EXPLORER.show(open_dataset(labels), partial(evaluate, labels, results, threshold=0))


def _milliseconds(job: Callable[[], object]) -> float:
    start = _cpu_seconds()
    job()
    return 1000 * (_cpu_seconds() - start)


def _cpu_seconds() -> float:
    """Count the CPU time of this process and of its MongoDB, which other work barely changes."""
    children = (child.cpu_times() for child in psutil.Process().children(recursive=True))
    return process_time() + sum(times.user + times.system for times in children)


def _after_edits(setup: Setup, labels: Path, job: Callable[[], object]) -> list[float]:
    times = []
    for repeat in range(setup.repeats):
        setup.progress("Timing it after an edit", repeat, setup.repeats)
        _edit(labels, repeat)
        times.append(_milliseconds(job))
    return times


def _edit(labels: Path, row: int) -> None:
    """Move one label of the first image by half its width."""
    dataset = open_dataset(labels)
    name = dataset.samples[0].name
    edit, base = editing.load(dataset, name)
    left, top, right, bottom = edit.labels[row]["box"]
    edit.labels[row]["box"] = [(left + right) / 2, top, (3 * right - left) / 2, bottom]
    editing.save(dataset, name, edit, base)


def _inputs(setup: Setup, name: str, images: int) -> tuple[Path, Path]:
    labels, results = write_inputs(setup.scratch / name, images)
    _write_images(labels.parent / "images", images, SIZE)
    return labels, results


def _write_images(folder: Path, count: int, size: tuple[int, int]) -> None:
    """Write JPEGs with texture, so that decoding them costs something, and with distinct bytes."""
    grain = np.random.default_rng(0).integers(256, size=(100, 175, 3), dtype=np.uint8)
    image = io.BytesIO()
    Image.fromarray(grain).resize(size).save(image, "JPEG")
    folder.mkdir(parents=True)
    for i in range(count):
        (folder / f"frame_{i:06}.jpg").write_bytes(image.getvalue() + f"{folder}{i}".encode())


def _with_best(count: int, labels: Path, results: Path) -> tuple[Path, Path]:
    """Keep only the most confident boxes of each image."""
    by_image = groupby(json.loads(results.read_bytes()), itemgetter("image_id"))
    ranked = (sorted(rows, key=itemgetter("score"), reverse=True) for _, rows in by_image)
    results.write_text(json.dumps([row for rows in ranked for row in rows[:count]]))
    return labels, results


def _with_second_run(labels: Path, results: Path) -> tuple[Path, Path, Path]:
    """Add a run with the first one's boxes and noisier confidences."""
    rows = json.loads(results.read_bytes())
    noise = np.random.default_rng(1).uniform(0.7, 1, len(rows)).tolist()
    noisier = [row | {"score": row["score"] * each} for row, each in zip(rows, noise, strict=True)]
    second = results.with_name("second.json")
    second.write_text(json.dumps(noisier))
    return labels, results, second


def _crowded_image(folder: Path, count: int) -> tuple[Path, Path]:
    """Write a grid of labels, and a run that finds every seventh."""
    rows: list[dict[str, Any]] = [
        {"image_id": 1, "category_id": i % 10, "bbox": [i % 200 * 15, i // 200 * 15, 12, 12]}
        for i in range(count)
    ]
    document = {
        "images": [{"id": 1, "file_name": "frame_000000.jpg", "width": 3000, "height": 1500}],
        "categories": [{"id": i, "name": f"class {i}"} for i in range(10)],
        "annotations": [row | {"id": i} for i, row in enumerate(rows)],
    }
    _write_images(folder / "labels/images", 1, (3000, 1500))
    labels = folder / "labels/instances.json"
    labels.write_text(json.dumps(document))
    results = folder / "results.json"
    results.write_text(json.dumps([row | {"score": 0.9} for row in rows[::7]]))
    return labels, results
