"""Stopping, dying and resuming, while the data and the library change around the run."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from backends.card import read_card
from backends.common.errors import NadirError
from backends.common.files import content_hash
from studio import open_dataset
from studio.annotation.editing import save
from studio.datasets.revisions import Edit
from studio.media.picture_hash import picture_hash
from studio.training import callbacks, jobs, status
from studio.training.few_images import FEW_IMAGES_RECIPE
from studio.training.hardware import Hardware
from studio.training.plan import read_plan
from studio.training.recipe import Recipe
from studio.training.request import Request, as_on_card, make_plan
from studio.training.run import TrainingRun
from studio.training.split import load_split
from studio.training.status import read_status
from studio.workspace.models import add_model, find_model, model_names, remove_model, rename_model
from tests.helpers import blank, nadir, wait_for, write
from tests.integration.training.tiny import (
    MAIN,
    YOLO,
    execute,
    plan_for,
    same_weights,
    stop_after_one_step,
    write_patches,
)

DETR = "cbw-detr-n.safetensors"
VERSION_1 = Path(__file__).with_name("version_1")


@pytest.fixture(scope="module")
def detr_runs(tmp_path_factory, new_home):
    """One run that went straight through, and the same stopped halfway.

    It has ASIoU, dropout passes, denoising and a dense head, whose state must all survive.
    """
    root = tmp_path_factory.mktemp("detr")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NADIR_HOME", str(new_home()))
        patch.setattr(callbacks, "REPORT_EVERY", 0)
        data = write_patches(root / "patches")
        # As version 1 trained, which had no other values for a few images.
        plain = {name: getattr(Recipe(), name) for name in FEW_IMAGES_RECIPE} | {"size": 96}
        plan = plan_for(data, "cbw-detr-n", steps=4, optimiser="muon", offset_gain=1, **plain)
        execute(jobs.claim(plan, root / "straight"))
        stopped = jobs.claim(plan, root / "stopped")
        run = TrainingRun(stopped, Hardware(), False, lambda *_: jobs.stop(stopped))
        assert run.execute() == "stopped" and read_status(stopped).steps_done == 2
    return root


def test_a_stopped_run_resumes_to_exactly_the_same_weights(detr_runs, tmp_path):
    folder = shutil.copytree(detr_runs / "stopped", tmp_path / "run")
    nadir("train", "--resume", folder, "--no-score")
    assert same_weights(detr_runs / "straight" / DETR, folder / DETR)
    weights = load_file(folder / DETR)
    assert weights["box_loss.progress"] > 0 and not any("dense" in name for name in weights)


def test_a_run_stopped_by_version_1_resumes_to_the_same_weights(detr_runs, tmp_path):
    """The plan and status are as version 1 wrote them. Its state is too large to keep."""
    folder = shutil.copytree(VERSION_1, tmp_path / "run")
    plan = json.loads((folder / "plan.json").read_text())
    write(folder / "plan.json", plan | {"datasets": {str(detr_runs / "patches"): 0}})
    state = torch.load(detr_runs / "stopped/cbw-detr-n.ckpt", weights_only=True)
    state["callbacks"] = {}
    state["state_dict"] = {
        key.replace("ema.module.", "average."): tensor
        for key, tensor in state["state_dict"].items()
        if not key.startswith(("ema.n_averaged", "ema.module.dense."))
    }
    torch.save(state, folder / "cbw-detr-n.ckpt")
    before = jobs.status_of(folder)
    assert (before.state, before.steps_done, before.resumable) == ("stopped", 2, True)
    nadir("train", "--resume", folder, "--no-score")
    assert same_weights(detr_runs / "straight" / DETR, folder / DETR)
    assert read_card(folder / "cbw-detr-n.json") == read_card(
        detr_runs / "straight/cbw-detr-n.json"
    )


def test_the_command_that_began_a_version_1_detr_run_resumes_it(patches, home, monkeypatch):
    """Today that command plans a gain on SAFPN's offsets."""
    stored = json.loads((VERSION_1 / "plan.json").read_text()) | {"datasets": {str(patches): 0}}
    stored["members"][0]["parent"] = None
    folder = write(home / "runs/old/plan.json", stored).parent
    started = []
    monkeypatch.setattr("studio.cli.train._execute", lambda run, *_: started.append(run))
    command = ("train", patches, "--model", "cbw-detr-n", "--scratch", "--out", folder)
    command += ("--steps", 4, "--set", "batch=2", "--set", "size=96")

    nadir(*command)
    assert started == [folder]
    assert "other settings" in nadir(*command, "--set", "offset_gain=0.5", status=1).err


def test_training_from_a_card_keeps_its_gain_on_the_offsets(patches):
    request = as_on_card(Request([str(patches)]), "cbw-detr-n")
    [member] = make_plan(replace(request, validation=0)).members
    assert member.architecture == find_model("cbw-detr-n").card.architecture


def test_a_killed_run_goes_on_from_its_saved_state(patches):
    folder = jobs.claim(plan_for(patches, steps=10_000), None)
    script = "import sys, studio.training.callbacks as c; c.SAVE_EVERY = 0;" + MAIN
    command = [sys.executable, "-c", script, "train", "--resume", folder, "--no-score"]
    process = subprocess.Popen(command)
    try:
        saved = wait_for(lambda: read_status(folder).steps_done, 240)
        assert "already going on" in nadir("train", "--resume", folder, status=1).err
    finally:
        process.kill()
        process.wait()
    assert jobs.status_of(folder).state == "stopped"
    stop_after_one_step(folder)
    assert read_status(folder).steps_done > saved


def test_a_later_resume_scores_and_publishes_an_unscored_run(patches):
    folder = jobs.claim(plan_for(patches, steps=1), None)
    execute(folder)
    assert f"{YOLO} (run)" not in model_names()
    (folder / "status.json").write_text('{"state": "fini')
    nadir("train", "--resume", folder)
    assert find_model(f"{YOLO} (run)").card.scores[0]["images"] == 2


def test_a_card_remembers_images_that_were_deleted_before_the_resume(patches, tmp_path):
    # Flat images have no perceptual hash.
    for image in (patches / "images").iterdir():
        Image.effect_noise((128, 128), 40).save(image)
    plan = plan_for(patches, epochs=0.75)
    training = [sample.path for sample in load_split(plan).training]
    hashes = set(map(content_hash, training))
    pictures = set(map(picture_hash, training))
    folder = stop_after_one_step(jobs.claim(plan, tmp_path / "run"))
    for image in training[:5]:
        image.unlink()
        (patches / f"labelTxt/{image.stem}.txt").unlink()
    execute(folder)
    card = read_card(folder / f"{YOLO}.json")
    assert hashes <= set(card.trained_on)
    assert pictures <= set(card.picture_hashes)
    assert (card.stages[-1].data[0]["images"], card.stages[-1].steps) == (8, 3)


def test_a_run_keeps_its_classes_when_the_label_files_change(patches):
    plan = plan_for(patches)
    for file in (patches / "labelTxt").iterdir():
        file.write_text(file.read_text().splitlines()[1])
    split = load_split(plan)
    assert split.classes == ["sheep", "car"] and list(split.training[0].labels.class_id) == [1]
    write(patches / "labelTxt/0.txt", "1 1 9 1 9 9 1 9 goat")
    with pytest.raises(NadirError, match="had no class goat when this run began"):
        load_split(plan)


def test_a_run_follows_its_moved_dataset_and_keeps_its_label_revision(
    patches, tmp_path, monkeypatch
):
    def clear(folder, image):
        save(open_dataset(folder), image, Edit([], done=True), 0, "test")

    clear(patches, "0.png")
    plan = replace(plan_for(patches), validation_clips=[])
    moved = patches.rename(tmp_path / "moved")
    with pytest.raises(NadirError, match=r"no longer at .*patches; name its new place"):
        load_split(plan)
    clear(moved, "1.png")
    blank(patches / "other.png")
    objects = {sample.name: len(sample.labels) for sample in load_split(plan).training}
    assert (len(objects), objects["0.png"], objects["1.png"]) == (10, 0, 2)

    monkeypatch.setenv("NADIR_HOME", str(tmp_path / "elsewhere"))
    with pytest.raises(NadirError, match="label revision 1 of patches, which this workspace lacks"):
        load_split(plan)


def test_renaming_and_removing_the_parent_do_not_break_a_resume(patches, tmp_path):
    parent = add_model(YOLO, "mine")
    folder = jobs.claim(plan_for(patches, parent, steps=2), tmp_path / "run")
    rename_model(parent, "renamed")
    stop_after_one_step(folder)
    remove_model("renamed")
    assert execute(folder) == "finished"
    assert read_card(folder / "mine.json").steps == find_model(YOLO).card.steps + 2
    assert list(folder.rglob("*.safetensors")) == [folder / "mine.safetensors"]


def test_a_status_that_cannot_be_written_does_not_end_the_run(patches, tmp_path, monkeypatch):
    def held_by_a_reader(path, text):
        raise PermissionError(13, "Access is denied", str(path))

    monkeypatch.setattr(status, "write_text", held_by_a_reader)
    folder = jobs.claim(plan_for(patches, steps=1), tmp_path / "run")
    assert execute(folder) == "finished" and (folder / f"{YOLO}.json").exists()


def test_a_slow_start_is_not_an_interruption_and_a_dead_one_is_seen(patches, monkeypatch):
    folder = jobs.claim(plan_for(patches), None)
    started = []

    def slow_process(command, popen=subprocess.Popen, **options):
        started.append(popen([sys.executable, "-c", "import time; time.sleep(600)"], **options))
        return started[0]

    monkeypatch.setattr(subprocess, "Popen", slow_process)
    jobs.launch(folder)
    try:
        for file in folder.iterdir():
            os.utime(file, (0, 0))
        assert jobs.status_of(folder).state == "starting"
        with pytest.raises(NadirError, match="already running"):
            jobs.launch(folder)
    finally:
        started[0].kill()
    # Nothing has waited for the process yet, just as under the page.
    wait_for(lambda: jobs.status_of(folder).state == "stopped", 20)
    assert "log.txt may say why" in jobs.status_of(folder).message
    started[0].wait()


def test_a_version_1_run_that_failed_for_want_of_labels_is_not_resumable(tmp_path):
    stored = json.loads((VERSION_1 / "status.json").read_text())
    write(tmp_path / "status.json", stored | {"state": "failed", "steps_done": 0})
    assert not jobs.status_of(tmp_path).resumable


def test_under_slurm_only_the_first_task_takes_the_lock(patches, tmp_path, monkeypatch):
    folder = jobs.claim(plan_for(patches), tmp_path / "run")
    monkeypatch.setattr(TrainingRun, "_train", lambda *_: None)
    monkeypatch.setenv("SLURM_PROCID", "1")
    with status.run_lock(folder):
        assert TrainingRun(folder, Hardware(devices=2), True).execute() == "finished"
    assert not (folder / "status.json").exists()
    assert Hardware().is_main_process
    monkeypatch.setenv("SLURM_PROCID", "0")
    assert Hardware(devices=2).is_main_process


def test_the_same_command_finds_its_unfinished_run_beside_a_damaged_one(patches, home):
    folder = jobs.claim(plan_for(patches), None)
    write(home / "runs/other/plan.json", '{"format_version": 2, "members": 3}')
    assert jobs.claim(plan_for(patches), None, resume=True) == folder
    with pytest.raises(NadirError, match=r"plan\.json is damaged \(members must be of type list"):
        read_plan(home / "runs/other")
