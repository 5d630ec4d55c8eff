"""Runs that are as small as they can be."""

import torch
from PIL import Image
from safetensors.torch import load_file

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
