"""Runs from start to card: stopping, dying, resuming, pairs and ablations."""

import json
import os
import subprocess
import sys

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from backends.registry import DEFAULT_PAIR
from studio import open_dataset
from studio.training import callbacks, jobs
from studio.training.fit import Hardware
from studio.training.request import Request, make_plan
from studio.training.run import TrainingRun
from studio.training.split import gather
from studio.training.status import read_status
from studio.workspace.home import bundled
from studio.workspace.models import find_model, model_names
from tests.helpers import NADIR, SAMPLE, nadir, painted, read_csv, wait_for, write

MAIN = "from studio.cli.main import main; main(sys.argv[1:])"
TINY = ("--set", "size=128", "--set", "batch=2")


@pytest.fixture
def patches(tmp_path):
    """Ten small images, each its own clip, with a car and a class that no bundled model has."""
    for i in range(10):
        red, blue = (10 + 5 * i, 20, 40 + 5 * i, 44), (90, 60 + i, 110, 90 + i)
        Image.fromarray(painted((128, 128), [red], [blue])).save(
            write(tmp_path / f"patches/images/{i}.png", b"")
        )
        rows = (
            f"{x1} {y1} {x2} {y1} {x2} {y2} {x1} {y2} {name}"
            for (x1, y1, x2, y2), name in ((red, "sheep"), (blue, "car"))
        )
        write(tmp_path / f"patches/labelTxt/{i}.txt", "\n".join(rows))
    return tmp_path / "patches"


def test_fine_tuning_onto_other_classes_learns_them_and_inherits_the_card(patches, tmp_path):
    nadir(
        "train", patches, "--model", "yolov5n-p2", "--steps", 60, "--out", tmp_path / "flock", *TINY
    )
    card, parent = find_model("yolov5n-p2 (flock)").card, find_model("yolov5n-p2").card
    assert (card.classes, card.steps) == (["sheep", "car"], parent.steps + 60)
    assert len(set(card.trained_on) - set(parent.trained_on)) == 8 and set(parent.trained_on) < set(
        card.trained_on
    )
    assert card.scores[0]["images"] == 2 and card.scores[0]["per_class_AP50"]["sheep"] > 50
    result = nadir("evaluate", patches, card.name, "--json").json
    assert (result["images"], result["left_out"]) == (2, 8)
    assert read_status(tmp_path / "flock").scores["yolov5n-p2"][-1][0] == 60


def test_a_stopped_run_resumes_to_exactly_the_same_weights(patches, tmp_path, monkeypatch):
    """With ASIoU, dropout passes and denoising, so that all their state must survive too."""
    monkeypatch.setattr(callbacks, "REPORT_EVERY", 0)
    settings = {"steps": 6, "size": 128, "batch": 2}
    plan = make_plan(Request([str(patches)], ["cbw-detr-n"], settings=settings, scratch=True))
    straight, broken = (jobs.claim(plan, tmp_path / name) for name in ("straight", "broken"))
    TrainingRun(straight, Hardware(), False).carry_out()
    assert (
        TrainingRun(
            broken, Hardware(), False, lambda task, done, total: done == 2 and jobs.stop(broken)
        ).carry_out()
        == "stopped"
    )
    assert read_status(broken).steps_done == 3
    nadir("train", "--resume", broken, "--no-score")
    first, second = (load_file(folder / "cbw-detr-n.safetensors") for folder in (straight, broken))
    assert all(torch.equal(first[name], second[name]) for name in first)
    assert first["box_loss.mean_loss"][0] != 1 and first["box_loss.progress"] > 0


def test_a_killed_run_goes_on_from_its_saved_state(patches):
    folder = jobs.claim(
        make_plan(
            Request([str(patches)], ["yolov5n-p2"], settings={"steps": 80, "size": 64, "batch": 2})
        ),
        None,
    )
    script = "import sys, studio.training.callbacks as w; w.SAVE_EVERY = 0;" + MAIN
    process = subprocess.Popen(
        [sys.executable, "-c", script, "train", "--resume", folder, "--no-score"]
    )
    wait_for(lambda: read_status(folder).steps_done > 2)
    assert "already going on" in nadir("train", "--resume", folder, status=1).err
    process.kill()
    process.wait()
    assert jobs.status_of(folder).state == "stopped"
    reported = []
    TrainingRun(
        folder, Hardware(), True, lambda task, done, total: reported.append(done)
    ).carry_out()
    assert reported[0] > 3 and "yolov5n-p2 (run)" in model_names()


def test_a_pair_shares_one_time_budget_and_gets_equal_steps(patches, tmp_path):
    nadir(
        "train",
        patches,
        "--minutes",
        0.02,
        "--no-score",
        "--out",
        tmp_path / "run",
        *TINY,
    )
    a, b = (find_model(str(tmp_path / f"run/{name}.safetensors")).card for name in DEFAULT_PAIR)
    assert 0 < a.stages[-1].steps == b.stages[-1].steps < 100 and a.trained_on == b.trained_on
    assert (
        "other settings"
        in nadir("train", patches, "--steps", 5, "--out", tmp_path / "run", status=1).err
    )


def test_a_card_is_enough_to_train_the_same_weights_again(patches, tmp_path):
    own = ("--model", "yolov5n-p2", "--scratch", "--seed", 7, "--validation", "3.png,4.png")
    settings = ("--steps", 3, "--set", "rate=0.01", "--set", "awf=true", *TINY)
    first, again = (tmp_path / run / "yolov5n-p2.safetensors" for run in ("first", "again"))
    nadir("train", patches, *own, *settings, "--no-score", "--out", first.parent)
    nadir("train", patches, "--from-card", first, "--no-score", "--out", again.parent)
    assert first.read_bytes() == again.read_bytes()
    assert find_model(str(first)).card == find_model(str(again)).card


def test_a_loss_that_is_not_finite_ends_the_run(patches, tmp_path):
    arguments = (
        "--model",
        "yolov5n-p2",
        "--set",
        "rate=1e30",
        "--steps",
        9,
        "--no-score",
        "--out",
        tmp_path / "run",
    )
    assert "stopped being finite" in nadir("train", patches, *arguments, *TINY, status=1).err
    assert read_status(tmp_path / "run").state == "failed"


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("rat=1", "no setting rat"),
        ("pig=maybe", "of type bool"),
        ("box_loss=l2", "No box loss"),
        ("size=100", "multiple of 32"),
    ],
)
def test_a_wrong_setting_is_named_before_anything_starts(patches, setting, message):
    assert message in nadir("train", patches, "--set", setting, status=1).err
    assert not jobs.run_names()


def test_two_processes_train_one_model(patches, tmp_path):
    arguments = [
        "--model",
        "yolov5n-p2",
        "--steps",
        "3",
        "--devices",
        "2",
        "--no-score",
        "--out",
        tmp_path / "run",
        *TINY,
    ]
    local = {"CUDA_VISIBLE_DEVICES": "", "GLOO_SOCKET_IFNAME": "lo"}
    subprocess.run(
        [*NADIR, "train", patches, *arguments], env=os.environ | local, check=True, timeout=240
    )
    assert find_model(str(tmp_path / "run/yolov5n-p2.safetensors")).card.stages[-1].steps == 3


def test_training_without_scores_needs_none_of_the_studios_heavy_libraries(tmp_path):
    absent = [
        "supervision",
        "av",
        "gradio",
        "fiftyone",
        "plotly",
        "platformdirs",
        "rasterio",
    ]
    script = f"import sys; sys.modules.update(dict.fromkeys({absent}));" + MAIN
    arguments = [
        "train",
        SAMPLE,
        "--model",
        "bpim-n",
        "--steps",
        "1",
        "--no-score",
        "--out",
        tmp_path,
        *TINY,
    ]
    subprocess.run([sys.executable, "-c", script, *arguments], check=True)
    assert (tmp_path / "bpim-n.safetensors").exists()


@pytest.mark.parametrize("recipe", bundled("recipes"))
def test_each_recipe_runs(patches, tmp_path, recipe):
    model = "cbw-detr-n" if "detr" in recipe else "bpim-n"
    nadir(
        "train",
        patches,
        "--recipe",
        recipe,
        "--model",
        model,
        "--set",
        "epochs=0.5",
        "--no-score",
        "--out",
        tmp_path / "run",
        *TINY,
    )
    stage = find_model(str(tmp_path / f"run/{model}.safetensors")).card.stages[-1]
    assert (
        stage.steps == 2
        and stage.recipe["optimiser"]
        == {"quick": "muon", "bpim": "sgd", "cbw": "adamw"}[recipe.split("-")[0]]
    )


@pytest.mark.parametrize(
    ("grid", "model", "rows"),
    [
        ("bpim-modules", "yolov5n-p2", 8),
        ("cbw-detr-modules", "rtdetr-n", 8),
        ("cbw-detr-losses", "rtdetr-n", 11),
        ("cbw-detr-frequency", "rtdetr-n", 3),
        ("cbw-detr-nms", "cbw-detr-n", 2),
    ],
)
def test_each_grid_trains_its_distinct_variants(patches, tmp_path, grid, model, rows):
    nadir(
        "ablate",
        patches,
        "--grid",
        grid,
        "--model",
        model,
        "--steps",
        2,
        "--no-score",
        "--out",
        tmp_path / "run",
        *TINY,
    )
    models = [find_model(str(path)) for path in (tmp_path / "run").glob("*.safetensors")]
    assert len({each.key for each in models}) == rows
    assert len({each.version for each in models}) == (1 if grid.endswith("nms") else rows)
    assert len(bundled("grids")) == 5


def test_an_ablation_survives_a_stop_and_gives_one_table(patches, tmp_path):
    variants = '[[variant]]\nname = "plain"\n'
    variants += '[[variant]]\nname = "CSF"\narchitecture.csf = true\npaper.VisDrone.AP = 16.59\n'
    grid = write(tmp_path / "grid.toml", f'model = "yolov5n-p2"\n{variants}')
    request = Request(
        [str(patches)],
        settings={"steps": 3, "size": 128, "batch": 2},
        validation=0.6,
        grid=str(grid),
        seeds=2,
    )
    folder = jobs.claim(make_plan(request), tmp_path / "run")
    assert (
        TrainingRun(
            folder, Hardware(), True, lambda task, *_: "CSF" in task and jobs.stop(folder)
        ).carry_out()
        == "stopped"
    )
    finished = (folder / "plain seed 0.safetensors").stat().st_mtime_ns
    assert "AP gain" in nadir("ablate", "--resume", folder).out
    assert (folder / "plain seed 0.safetensors").stat().st_mtime_ns == finished
    plain, csf = json.loads((folder / "table.json").read_text())
    assert plain["verdict"] == "baseline" and csf["95% low"] <= csf["AP gain"] <= csf["95% high"]
    assert (
        csf["parameters"] > plain["parameters"]
        and csf["GFLOPs"] > plain["GFLOPs"]
        and "AP deviation over seeds" in csf
    )
    assert [
        name for name, value in read_csv(folder / "table.csv")[1].items() if value == "16.59"
    ] == ["the paper's AP (yolov5n-p2, VisDrone)"]


def test_a_datasets_own_validation_and_test_splits_are_never_trained_on(patches, tmp_path):
    nadir("convert", patches, "--format", "coco", "--validation", 0.3, "--out", tmp_path / "split")
    split = gather(make_plan(Request([str(tmp_path / "split")])))
    assert {sample.split for sample in split.training} == {"train"}
    assert (
        len(split.validation.samples)
        == 3
        == sum(s.split == "val" for s in open_dataset(tmp_path / "split").samples)
    )


def test_a_pretrained_backbone_starts_from_imagenet(patches, tmp_path):
    import timm

    nadir(
        "train",
        patches,
        "--model",
        "yolo-resnet18",
        "--scratch",
        "--steps",
        1,
        "--no-score",
        "--out",
        tmp_path / "run",
        *TINY,
    )
    ours = load_file(tmp_path / "run/yolo-resnet18.safetensors")[
        "backbone.body.conv1.weight"
    ].float()
    assert torch.allclose(
        ours, timm.create_model("resnet18.a1_in1k", pretrained=True).conv1.weight, atol=0.01
    )
