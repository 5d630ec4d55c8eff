"""Runs that are as small as they can be."""

import cv2
import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file

from backends.common.xywhr import xywhr_to_corners
from studio.training import jobs
from studio.training.hardware import Hardware
from studio.training.request import Request, make_plan
from studio.training.run import TrainingRun
from tests.helpers import nadir, painted, write

MAIN = "from studio.cli.main import main; main(sys.argv[1:])"
TINY = ("--set", "size=64", "--set", "batch=2")
YOLO = "yolov5n-p2"


def write_patches(folder):
    """Ten small images, each its own clip, with a car and a class that no bundled model has."""
    for i in range(10):
        boxes = {"sheep": (10 + 5 * i, 20, 40 + 5 * i, 44), "car": (90, 60 + i, 110, 90 + i)}
        pixels = painted((128, 128), [boxes["sheep"]], [boxes["car"]])
        Image.fromarray(pixels).save(write(folder / f"images/{i}.png", b""))
        rows = (
            f"{x1} {y1} {x2} {y1} {x2} {y2} {x1} {y2} {name}"
            for name, (x1, y1, x2, y2) in boxes.items()
        )
        write(folder / f"labelTxt/{i}.txt", "\n".join(rows))
    return folder


def moored(turn):
    """Return the corners of three boats side by side, whose hulls overlap on a diagonal."""
    across = np.array([-np.sin(turn), np.cos(turn)])
    return xywhr_to_corners(np.array([[*(32 + i * 10 * across), 28, 7, turn] for i in (-1, 0, 1)]))


def write_marina(folder, name="ship"):
    """Four tiny images of such boats, each at its own turn."""
    for number, turn in enumerate([0.8, 0.1, 1.4, 2.3]):
        corners = moored(turn)
        pixels = np.full((64, 64, 3), (20, 50, 70), np.uint8)
        outlines = list(((corners - 0.5) * 16).round().astype(np.int32))
        cv2.fillPoly(pixels, outlines, (240, 240, 230), shift=4)
        Image.fromarray(pixels).save(write(folder / f"images/{number}.png", b""))
        rows = [" ".join(f"{x:.1f}" for x in each.ravel()) + f" {name}" for each in corners]
        write(folder / f"labelTxt/{number}.txt", "\n".join(rows))
    return folder


def plan_for(data, model=YOLO, **settings):
    settings = {"size": 64, "batch": 2, "optimiser": "sgd"} | settings
    return make_plan(Request([str(data)], [model], settings=settings))


def train(data, out, *options, status=0):
    return nadir("train", data, *TINY, *options, "--no-score", "--out", out, status=status)


def execute(folder):
    return TrainingRun(folder, Hardware(), False).execute()


def stop_after_one_step(folder):
    jobs.stop(folder)
    assert execute(folder) == "stopped"
    return folder


def same_weights(first, second):
    first = load_file(first)
    second = load_file(second)
    return first.keys() == second.keys() and all(torch.equal(first[k], second[k]) for k in first)
