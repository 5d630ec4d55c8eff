"""Memory and time as inputs grow: a survey-sized raster, larger photos, and many detections."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import rasterio
from PIL import Image
from rasterio.transform import from_origin

from studio.bench.race import Row, Setup
from studio.common.progress import tracked
from studio.inference.predict import detector_of, predict_file
from studio.media.images import read_image
from studio.workspace.home import ASSETS
from studio.workspace.models import find_model

STREET = ASSETS / "sample/images/synthetic-street-1.jpg"
SURVEY_SIDE, BLOCK = 30_000, 512


def raster(setup: Setup) -> list[Row]:
    """A flight strip along the diagonal, as orthomosaics have: the rest is nodata."""
    path, street = (
        setup.scratch / "survey.tif",
        read_image(STREET)[200 : 200 + BLOCK, 100 : 100 + BLOCK],
    )
    profile = {"crs": "EPSG:32633", "transform": from_origin(5e5, 5e6, 0.08, 0.08), "nodata": 0}
    layout = {
        "tiled": True,
        "blockxsize": BLOCK,
        "blockysize": BLOCK,
        "compress": "zstd",
        "zstd_level": 1,
        "sparse_ok": True,
    }
    with rasterio.open(
        path, "w", "GTiff", SURVEY_SIDE, SURVEY_SIDE, 3, dtype="uint8", **profile, **layout
    ) as file:
        strip = [window for (row, column), window in file.block_windows(1) if abs(row - column) < 7]
        for window in tracked(strip, "Writing the raster", setup.progress):
            file.write(
                street[: window.height, : window.width].clip(1).transpose(2, 0, 1), window=window
            )
    share = sum(window.width * window.height for window in strip) / SURVEY_SIDE**2
    return [
        {"what": f"{SURVEY_SIDE:,} px square, {share:.0%} data", **_command(setup, path, "geojson")}
    ]


def growth(setup: Setup) -> list[Row]:
    rows = []
    for across, down in ((1, 1), (4, 3), (12, 10)):
        pixels, path = (
            np.tile(read_image(STREET), (down, across, 1)),
            setup.scratch / f"{across}.jpg",
        )
        Image.fromarray(pixels).save(path)
        rows.append(
            {
                "what": f"one photo of {pixels.size / 3e6:.0f} megapixels",
                **_command(setup, path, "coco"),
            }
        )
    return rows + _many_detections(setup)


def _command(setup: Setup, source: Path, format: str) -> Row:
    """`nadir detect` in a process of its own, with the model already compiled."""
    detector_of(find_model(setup.model))
    arguments = [str(source), "--model", setup.model, "--format", format, "--out", f"{source}-out"]
    setup.progress(f"Detecting {source.name}", 0, 0)
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [sys.executable, "-P", "-m", "studio", "detect", *arguments],
        stdout=subprocess.PIPE,
        text=True,
    )
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    boxes = int(process.stdout.read().split()[0].replace(",", ""))
    return {"seconds": time.perf_counter() - start, "peak MB": round(peak / 1e6), "boxes": boxes}


def _many_detections(setup: Setup) -> list[Row]:
    model, street, rows = find_model(setup.model), read_image(STREET), []
    start, boxes = time.perf_counter(), 0
    for count in tracked(range(1, 501), "Detecting", setup.progress):
        Image.fromarray(street[200:520, count : count + 320]).save(
            path := setup.scratch / f"crop{count}.jpg"
        )
        boxes += len(predict_file(model, path))
        if count in (50, 500):
            memory = round(psutil.Process().memory_info().rss / 1e6)
            facts = {"seconds": time.perf_counter() - start, "peak MB": memory, "boxes": boxes}
            rows.append({"what": f"after {count} detections in one process", **facts})
    return rows
