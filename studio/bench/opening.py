"""How long a large dataset takes to open, and to open again in a new process."""

import io
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from PIL import Image

from studio.bench.race import Row, Setup, rows_of, seconds_of
from studio.workspace.datasets import open_dataset

IMAGES = 55_000
BOXES = 30


def reopen(setup: Setup) -> list[Row]:
    """Time `open_dataset` in processes that have only imported it."""
    folder = setup.scratch / "large"
    setup.progress("Writing the dataset", 0, 0)
    write_dataset(folder, IMAGES)
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        first, *later = pool.map(_milliseconds_to_open, [folder] * (1 + setup.repeats))
    return rows_of({f"opening {IMAGES:,} images": [first], "again, in a new process": later})


def write_dataset(folder: Path, count: int) -> None:
    """Write a YOLO folder of blank images."""
    image = io.BytesIO()
    Image.new("RGB", (64, 64)).save(image, "JPEG")
    rows = "".join(f"0 {(i + 1) / (BOXES + 1):.6f} 0.5 0.02 0.02\n" for i in range(BOXES))
    for part in ("images", "labels"):
        (folder / part).mkdir(parents=True)
    for number in range(count):
        (folder / f"images/{number}.jpg").write_bytes(image.getvalue())
        (folder / f"labels/{number}.txt").write_text(rows)
    (folder / "data.yaml").write_text("train: images\nval: images\nnames: [car]\n")


def _milliseconds_to_open(folder: Path) -> float:
    return 1000 * seconds_of(lambda: open_dataset(folder))
