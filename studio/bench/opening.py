"""How long a large dataset takes to open, to open again in a new process, and to step through.

Run it as `python -m studio.bench.opening [IMAGES]`. Times are CPU seconds, after imports.
"""

import io
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from time import process_time

from PIL import Image

from studio.formats.read_dataset import list_dataset, read_dataset
from studio.workspace.datasets import browse_dataset, open_dataset

BOXES = 30
STEPS = 50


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


def seconds(work: Callable[[], object]) -> float:
    start = process_time()
    work()
    return process_time() - start


def reopen(folder: Path) -> None:
    """Print the times of a process that has not opened the dataset before."""
    opening = seconds(lambda: open_dataset(folder))
    names = list(browse_dataset(folder).by_name)[:STEPS]
    steps = seconds(lambda: [browse_dataset(folder, name).sample(name).labels for name in names])
    print(json.dumps({"opening again": opening, "a step": steps / len(names)}))


def measure(folder: Path) -> dict[str, float]:
    files = list_dataset(folder).files
    times = {
        "reading the files": seconds(lambda: read_dataset(folder)),
        "first opening": seconds(lambda: open_dataset(folder)),
        "a stat of each file": seconds(lambda: [file.stat() for file in files]),
        "the check before a score": seconds(lambda: open_dataset(folder)),
    }
    code = f"from studio.bench.opening import *; reopen(Path({str(folder)!r}))"
    return times | json.loads(subprocess.check_output([sys.executable, "-P", "-c", code]))


def main(count: int = 50_000) -> None:
    with tempfile.TemporaryDirectory() as root:
        os.environ["NADIR_HOME"] = str(Path(root, "home"))
        write_dataset(Path(root, "data"), count)
        times = measure(Path(root, "data"))
    for name, spent in times.items():
        print(f"{name}: {spent:.4f} s, {spent / times['first opening']:.1%} of the first opening")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
