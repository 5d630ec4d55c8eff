"""A dropped folder of runs, as training tools leave them."""

import shutil

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from backends.common.errors import NadirError
from studio.ui import run_drops
from studio.workspace.run_folders import SHARED_FOLDER, import_run_folder
from studio.workspace.runs import all_runs
from tests.helpers import write

VISDRONE = "10,10,20,20,0.9,4,-1,-1\n"
YOLO = "3 0.5 0.5 0.1 0.1 0.9\n"
COCO = '[{"image_id": "a", "category_id": 4, "bbox": [1, 1, 9, 9], "score": 0.9}]'
FILES = {
    "notes.txt": "Trained on Tuesday.",
    "base/seed0/labels/a.txt": YOLO,
    "base/seed1/labels/a.txt": YOLO,
    "both/labels/a.txt": YOLO,
    "both/predictions.json": COCO,
    "both/results.csv": "epoch,loss\n1,2\n",
    "mmdet/results.bbox.json": COCO,
    "mmdet/scalars.json": '{"lr": 0.1}\n{"lr": 0.01}\n',
    "new/val/a.txt": VISDRONE,
    "old/val/a.txt": VISDRONE,
    "plain.json": COCO,
    "stopped/predictions.json": "",
}


@pytest.mark.parametrize("zipped", [False, True])
def test_each_run_is_found_once_and_named_after_its_own_folder(home, tmp_path, zipped):
    dropped = tmp_path / SHARED_FOLDER
    for name, text in FILES.items():
        write((tmp_path if zipped else dropped) / "runs" / name, text)
    if zipped:
        shutil.make_archive(dropped / "all", "zip", tmp_path, "runs")
    runs, others = import_run_folder(dropped)
    names = ["base_seed0", "base_seed1", "both", "mmdet", "new_val", "old_val", "plain"]
    assert [run.name for run in runs] == names
    assert others[0].endswith("runs/stopped/predictions.json")
    assert {name.partition("runs/")[2] for name in others[1:]} == {
        "notes.txt",
        "both/results.csv",
        "mmdet/scalars.json",
    }


def test_a_drop_without_predictions_or_with_a_path_that_leaves_it_keeps_nothing(home):
    app = FastAPI()
    app.include_router(run_drops.router)
    client = TestClient(app)
    before = all_runs()
    drop = client.post("/drops").json()["drop"]
    for name in ("../a.json", "/a.json"):
        with pytest.raises(NadirError, match="cannot be a file's name"):
            client.post(f"/drops/{drop}/upload", files={"files": (name, COCO)})
    client.post(f"/drops/{drop}/upload", files={"files": ("runs/log.csv", "epoch\n1\n")})
    with pytest.raises(NadirError, match="csv holds no predictions"):
        client.post(f"/drops/{drop}/runs")
    assert all_runs() == before
    assert not list(home.rglob("*.csv"))
