"""Grids of variants, and their table."""

import json

import pytest

from studio.training import jobs
from studio.training.hardware import Hardware
from studio.training.request import Request, make_plan
from studio.training.run import TrainingRun
from studio.workspace.home import bundled
from studio.workspace.models import find_model
from tests.helpers import nadir, read_csv, write

GRIDS = [
    ("bpim-modules", "yolov5n-p2", 8),
    ("cbw-detr-modules", "rtdetr-n", 8),
    ("cbw-detr-losses", "rtdetr-n", 11),
    ("cbw-detr-frequency", "rtdetr-n", 3),
    ("cbw-detr-nms", "cbw-detr-n", 2),
]


@pytest.mark.parametrize(("grid", "model", "rows"), GRIDS)
def test_each_grid_trains_its_distinct_variants(patches, tmp_path, grid, model, rows):
    """One large step of SGD is enough to tell any two losses apart."""
    values = ("size=96", "batch=2", "steps=1", "optimiser=sgd", "rate=0.5")
    settings = [word for value in values for word in ("--set", value)]
    out = tmp_path / "run"
    nadir(
        "ablate", patches, "--grid", grid, "--model", model, *settings, "--no-score", "--out", out
    )
    models = [find_model(str(path)) for path in out.glob("*.safetensors")]
    assert len({each.key for each in models}) == rows
    assert len({each.version for each in models}) == (1 if grid.endswith("nms") else rows)
    assert bundled("grids") == sorted(name for name, _, _ in GRIDS)


def test_an_ablation_survives_a_stop_and_gives_one_table(patches, tmp_path):
    variants = '[[variant]]\nname = "plain"\n'
    variants += '[[variant]]\nname = "CSF"\narchitecture.csf = true\npaper.VisDrone.AP = 16.59\n'
    grid = write(tmp_path / "grid.toml", f'model = "yolov5n-p2"\n{variants}')
    settings = {"steps": 3, "size": 64, "batch": 2, "optimiser": "adamw"}
    request = Request([str(patches)], settings=settings, validation=0.6, grid=str(grid), seeds=2)
    folder = jobs.claim(make_plan(request), tmp_path / "run")
    run = TrainingRun(
        folder, Hardware(), True, lambda task, *_: "CSF" in task and jobs.stop(folder)
    )
    assert run.execute() == "stopped"
    finished = (folder / "plain seed 0.safetensors").stat().st_mtime_ns
    assert "AP gain" in nadir("ablate", "--resume", folder).out
    assert (folder / "plain seed 0.safetensors").stat().st_mtime_ns == finished
    plain, csf = json.loads((folder / "table.json").read_text())
    assert plain["verdict"] == "baseline" and csf["95% low"] <= csf["AP gain"] <= csf["95% high"]
    assert csf["parameters"] > plain["parameters"] and csf["GFLOPs"] > plain["GFLOPs"]
    assert "AP deviation over seeds" in csf
    assert "CSF" in (folder / "table.tex").read_text()
    row = read_csv(folder / "table.csv")[1]
    columns = [name for name, value in row.items() if value == "16.59"]
    assert columns == ["the paper's AP (yolov5n-p2, VisDrone)"]
