"""A dropped folder of runs, as training tools leave them."""

import shutil

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from backends.common.errors import NadirError
from studio.ui import run_drops
from studio.ui.screens.evaluate import seed_remark
from studio.ui.screens.evaluate_table import store_rows, suggested_rows
from studio.workflows.leaderboard import parse_runs
from studio.workspace.run_folders import SHARED_FOLDER, import_run_folder
from studio.workspace.runs import all_runs
from tests.helpers import write
from tests.integration.models.onnx_graphs import TinyYolo, export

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
    folder = tmp_path / SHARED_FOLDER
    for name, text in FILES.items():
        write((tmp_path if zipped else folder) / "runs" / name, text)
    if zipped:
        shutil.make_archive(folder / "all", "zip", tmp_path, "runs")
    runs, others = import_run_folder(folder)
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


def dropped(tmp_path, files):
    folder = tmp_path / SHARED_FOLDER
    shutil.rmtree(folder, ignore_errors=True)
    for name, content in files.items():
        write(folder / name, content)
    return import_run_folder(folder)


def test_a_folder_dropped_again_adds_only_what_is_new_and_a_new_seed_joins_its_row(home, tmp_path):
    files = {f"runs/base_s{seed}/predictions.json": COCO for seed in range(2)}
    first, _ = dropped(tmp_path, files)
    [row] = store_rows([("Baseline", [run.id for run in first])], None)
    files["runs/base_s2/predictions.json"] = COCO
    again, _ = dropped(tmp_path, files)
    assert again[:2] == row
    assert suggested_rows(again)["base_s2"] == "Baseline"
    assert "Both are seeds of Baseline" in seed_remark(row)
    assert "single seeds" in seed_remark(again[1:]) and not seed_remark(all_runs()[:2])
    [changed], _ = dropped(tmp_path, {"runs/base_s0/predictions.json": COCO.replace("0.9", "0.8")})
    assert changed.id != first[0].id


def test_mmdetections_masks_and_proposals_are_not_further_runs(home, tmp_path):
    files = {f"rcnn/results.{kind}.json": COCO for kind in ("bbox", "segm", "proposal")}
    runs, others = dropped(tmp_path, files)
    assert ([run.name for run in runs], others) == (["rcnn"], [])


def test_training_logs_alone_say_how_to_save_predictions(home, tmp_path):
    with pytest.raises(NadirError, match="save_json=True"):
        dropped(tmp_path, {f"{run}/results.csv": "epoch,loss\n1,2\n" for run in ("old", "new")})


def test_an_onnx_model_is_a_run_unless_its_predictions_are_there(home, tmp_path):
    export(TinyYolo().eval(), "yolov8", tmp_path / "tiny.onnx")
    model = (tmp_path / "tiny.onnx").read_bytes()
    unused = {
        "cut/weights/best.onnx": model[:50],
        "new_s0/weights/last.onnx": model,
        "old/weights/best.onnx": model,
    }
    files = unused | {"new_s0/weights/best.onnx": model, "old/predictions.json": COCO}
    runs, others = dropped(tmp_path, files)
    assert [(run.name, run.is_model) for run in runs] == [("old", False), ("new_s0", True)]
    assert others == list(unused)
    assert dropped(tmp_path, files)[0] == runs


@pytest.mark.parametrize("file", ["predictions.json", "labels/a.txt"])
def test_a_table_takes_a_folder_of_runs_after_its_baseline(tmp_path, file):
    for name in ("new", "old", "wide"):
        write(tmp_path / "runs" / name / file, COCO if file.endswith("json") else YOLO)
    runs = parse_runs([tmp_path / "runs/old", tmp_path / "runs"])
    assert [run.name for run in runs] == ["old", "new", "wide"]


def test_one_run_with_a_subfolder_for_each_sequence_stays_one(tmp_path):
    for sequence in ("north", "south"):
        write(tmp_path / "run" / sequence / "0001.txt", VISDRONE)
    assert [run.name for run in parse_runs([tmp_path / "run"])] == ["run"]
