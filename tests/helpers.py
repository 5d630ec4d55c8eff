"""Small datasets, stand-in detectors and the command line, for tests to build on."""

import csv
import io
import json
import shutil
import sys
import time
from contextlib import redirect_stderr, redirect_stdout
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
import supervision as sv
from PIL import Image

from backends.card import Card
from backends.common.detections import detections_of
from studio import open_dataset
from studio.cli.main import main
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.labels import Label, Labels
from studio.datasets.predictions import Predictions
from studio.evaluation.protocols import PROTOCOLS
from studio.evaluation.study import Study, assess
from studio.workspace.home import ASSETS

SAMPLE = ASSETS / "sample"
STREET = SAMPLE / "images/synthetic-street-1.jpg"
DAYLIGHT = ["yolov5n-p2", "bpim-n", "rtdetr-n", "cbw-detr-n", "yolo-resnet18", "bpim-resnet18"]
THERMAL = ["yolo-thermal", "bpim-thermal"]
BUNDLED = [*DAYLIGHT, *THERMAL]
NADIR = [sys.executable, "-P", "-m", "studio"]


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def nadir(*arguments, status=0):
    """Run the command in this process, and check its exit status."""
    out, err, code = io.StringIO(), io.StringIO(), 0
    with redirect_stdout(out), redirect_stderr(err):
        try:
            main([str(each) for each in arguments])
        except SystemExit as end:
            code = end.code
    result = Result(
        1 if isinstance(code, str) else code or 0, out.getvalue(), err.getvalue() + str(code or "")
    )
    assert result.status == status, result.err
    return result


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    content = json.dumps(content) if isinstance(content, dict | list) else content
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def blank(path, size=(200, 100), **options):
    """An image whose bytes differ from those of any other path's."""
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new(
        "RGB", size, tuple(np.random.default_rng(list(bytes(path))).integers(256, size=3))
    ).save(path, **options)
    return path


def turned_exif(orientation=6):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def subset(source, target, images, labels=True):
    """Copy some images of a VisDrone folder."""
    for image in images:
        write(target / "images" / image.name, image.read_bytes())
        if labels:
            name = f"annotations/{image.stem}.txt"
            write(target / name, (source / name).read_bytes())
    return target


def one_per_clip(source, count):
    """The smallest image file of each of the first clips."""
    images = sorted((source / "images").iterdir(), key=lambda path: -path.stat().st_size)
    return sorted({image.name[:7]: image for image in images}.values())[:count]


def with_most_cars(source):
    """Of the smaller images, the one with the most cars that are easy to see."""

    def easy_cars(sample):
        labels = sample.labels.objects
        wide = labels.xyxy[:, 2] - labels.xyxy[:, 0] > 30
        return (wide & (labels.class_id == 3) & (labels.occlusion == 0)).sum()

    return max((s for s in open_dataset(source).samples if s.size[0] <= 960), key=easy_cars).path


def with_blank_images(reference, target):
    """A reference case's labels, with blank images of the sizes that it lists."""
    shutil.copytree(
        reference / "annotations", target / "annotations", copy_function=shutil.copyfile
    )
    for row in read_csv(reference / "image_sizes.csv"):
        blank(target / "images" / f"{row['stem']}.jpg", (int(row["width"]), int(row["height"])))
    return target


def dataset_of(images, classes=("car", "van"), size=(1000, 1000), clips=None):
    """In memory, from a list of label rows for each image."""
    samples = [
        Sample(
            f"{i:05}.jpg",
            Path(f"{i:05}.jpg"),
            Labels.of(Label(*row) for row in rows),
            stated_size=size,
            group=clips and str(clips[i]),
        )
        for i, rows in enumerate(images)
    ]
    return Dataset("made up", Path(), "coco", list(classes), samples)


def study_of(dataset, *models, protocol="coco", threshold=None):
    """Each model is a list of (x1, y1, x2, y2, score, class) rows for each image."""
    predictions = [
        Predictions(
            name,
            dataset.classes,
            {s.name: detections_of(rows) for s, rows in zip(dataset.samples, model, strict=True)},
        )
        for name, model in zip(("old", "new"), models, strict=False)
    ]
    return Study(
        dataset,
        assess(dataset, dataset.samples, predictions, PROTOCOLS[protocol], [], threshold),
        0,
        [],
        [],
    )


class BlobDetector:
    """Finds each patch of pure red (class 0) or pure blue (class 1) exactly, so that a test of
    tiling or of reading files depends on no training."""

    def __init__(self, **settings):
        self.card = Card("blobs", ["red", "blue"], **settings)

    def detect(self, tiles, confidence):
        return [self.find(tile.astype(int)) for tile in tiles]

    def find(self, pixels):
        rows = []
        for class_id, (own, other) in enumerate([(0, 2), (2, 0)]):
            mask = (pixels[..., own] - np.maximum(pixels[..., other], pixels[..., 1]) > 110).astype(
                np.uint8
            )
            for x, y, width, height, _ in cv2.connectedComponentsWithStats(mask)[2][1:]:
                rows.append([x, y, x + width, y + height, 0.9, class_id])
        return detections_of(rows) if rows else sv.Detections.empty()


class SlowBlobDetector(BlobDetector):
    def find(self, pixels):
        time.sleep(0.3)
        return super().find(pixels)


def film(path, frames, codec="libx264", rate=25, times=None, rotation=0, pixel_format="yuv420p"):
    """`rotation` is how far a player must turn the stored frames anticlockwise."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(
        path, "w", options={"movflags": "faststart"} if path.suffix == ".mp4" else {}
    ) as file:
        stream = file.add_stream(
            codec, Fraction(rate), {"x265-params": "log-level=none", "qmax": "4"}
        )
        stored = [np.ascontiguousarray(np.rot90(frame, -rotation // 90)) for frame in frames]
        encoder = stream.codec_context
        (encoder.height, encoder.width), encoder.pix_fmt = stored[0].shape[:2], pixel_format
        unit = encoder.time_base = Fraction(1, 1000) if times else 1 / Fraction(rate)
        if rotation:
            stream.set_display_rotation(rotation)
        for i, pixels in enumerate(stored):
            frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
            frame.pts, frame.time_base = round(times[i] / unit) if times else i, unit
            file.mux(stream.encode(frame))
        file.mux(stream.encode(None))
    return path


def painted(size, red=(), blue=()):
    pixels = np.full((size[1], size[0], 3), 90, dtype=np.uint8)
    for boxes, colour in ((red, (255, 0, 0)), (blue, (0, 0, 255))):
        for left, top, right, bottom in boxes:
            pixels[top:bottom, left:right] = colour
    return pixels


def install_blobs(folder, detector="BlobDetector"):
    """Make `blobs` a model, the way that another package would. The folder must be on the path."""
    info = folder / "blob_plugin-1.0.dist-info"
    write(info / "METADATA", "Metadata-Version: 2.1\nName: blob-plugin\nVersion: 1.0\n")
    write(info / "entry_points.txt", f"[nadir.detectors]\nblobs = tests.helpers:{detector}\n")
    return folder


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return result
