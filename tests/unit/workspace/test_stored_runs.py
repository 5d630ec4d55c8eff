"""Runs: their names, their records, and uploaded predictions."""

import errno
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from backends.common.errors import NadirError
from studio.workspace.home import WEIGHTS, free_name
from studio.workspace.models import add_model, find_model, model_names, rename_model
from studio.workspace.names import suggest_groups
from studio.workspace.runs import (
    all_runs,
    edit_run,
    find_run,
    import_predictions,
    named_apart,
    remove_run,
    run_with,
    save_run,
)
from tests.helpers import write
from tests.uploads import ROW, zipped

RESULTS = [{"image_id": 1, "category_id": 1, "bbox": [1, 1, 5, 5], "score": 0.5}]


def added():
    return [run.name for run in all_runs() if not run.is_models_own]


@pytest.fixture
def mine():
    return add_model(str(WEIGHTS / "bpim-n.safetensors"), "mine")


@pytest.mark.parametrize(
    ("file", "given", "name"),
    [
        ("runs/detect/exp3/weights/best.onnx", ".", "exp3"),
        ("exp3/labels/a.txt", "..", "exp3"),
        ("exp3/predictions.json", ".", "exp3"),
        ("work_dirs/atss/results.bbox.json", ".", "atss"),
        ("exp3/yolo11n.onnx", ".", "yolo11n"),
        ("base/seed0/labels/a.txt", "..", "base/seed0"),
        ("Downloads/best.onnx", ".", "best"),
    ],
)
def test_a_path_gives_the_name_that_its_folder_has(tmp_path, file, given, name):
    path = (write(tmp_path / file, "[]") / given).resolve()
    assert find_run(str(path)).name == name


@pytest.mark.parametrize(
    ("files", "names"),
    [
        (["x/exp/predictions.json", "y/exp/predictions.json"], ["x/exp", "y/exp"]),
        (["exp/weights/best.onnx", "exp/weights/last.onnx"], ["exp/best.onnx", "exp/last.onnx"]),
    ],
)
def test_runs_of_one_name_are_told_apart_by_their_paths(tmp_path, files, names):
    runs = [find_run(str(write(tmp_path / file, "[]"))) for file in files]
    assert [run.name for run in named_apart(runs)] == names


def test_seeds_are_suggested_as_a_group_and_sizes_are_not():
    names = ["base_s0", "base_s1", "ours seed 1 big", "ours seed 2 big", "p2/seed0", "p2/seed1"]
    alone = ["yolo_640", "yolo_1280", "yolov5s", "yolov8s", "lone_s0"]
    assert suggest_groups([*names, *alone]) == {
        "base": names[:2],
        "ours big": names[2:4],
        "p2": names[4:],
        **{name: [name] for name in alone},
    }


def test_a_long_name_is_kept_whole():
    name = "n" * 77
    assert free_name(name, set()) == name
    assert free_name("n" * 80, {"n" * 80}) == "n" * 78 + "-2"


def test_settings_make_one_new_run_and_leave_the_model_as_it_was():
    own = find_run("bpim-n")
    card = own.model().card
    larger = run_with(own, scale=2)
    assert (larger.name, larger.model().card.scale) == ("bpim-n (scale 2)", 2)
    assert run_with(own, scale=2.0) == larger == find_run(larger.id)
    assert run_with(larger, scale=None) == own
    assert find_model("bpim-n").card == card
    assert edit_run(larger, larger.name, scale=3).name == "bpim-n (scale 3)"


def test_two_tabs_asking_for_the_same_settings_share_one_run():
    with ThreadPoolExecutor(4) as tabs:
        list(tabs.map(lambda _: run_with(find_run("bpim-n"), scale=0.5), range(4)))
    assert added() == ["bpim-n (scale 0.5)"]


def test_a_run_follows_its_model_through_renames_and_goes_with_it(mine):
    run = run_with(find_run(mine), whole_image=True)
    key = run.key
    rename_model(mine, "second")
    rename_model("second", "third" * 15)
    assert find_run(run.id).key == key
    assert find_run(mine).id == find_run(run.id).source == "third" * 15
    remove_run("third" * 15)
    assert added() == [] and "third" * 15 not in model_names()


def test_a_run_is_renamed_under_its_id_but_not_onto_another(tmp_path):
    first, second = import_predictions([zipped(tmp_path, "old"), zipped(tmp_path, "new")])
    assert added() == ["old", "new"]
    edit_run(first, "baseline", classes="car,van")
    assert find_run(first.id) == replace(first, name="baseline", classes="car,van")
    assert find_run(second.id).classes == ""
    for name in ("Baseline", "bpim-n", "../up"):
        with pytest.raises(NadirError, match="name"):
            edit_run(second, name)
    remove_run(first.id)
    assert added() == ["new"] and not Path(first.source).exists()


def test_uploads_are_divided_and_named(tmp_path):
    files = [
        write(tmp_path / "one.json", RESULTS),
        zipped(tmp_path, "labels", "exp3/labels/a.txt"),
        write(tmp_path / "a.txt", ROW),
        write(tmp_path / "b.txt", ROW),
    ]
    runs = import_predictions(files)
    assert [run.name for run in runs] == ["one", "exp3", "predictions"]
    assert len(list(Path(runs[2].source).iterdir())) == 2


@pytest.mark.parametrize("as_zip", [False, True])
def test_a_pdf_is_refused_with_whatever_came_with_it(tmp_path, as_zip):
    bad = zipped(tmp_path, "paper", "a.pdf") if as_zip else write(tmp_path / "paper.pdf", "%PDF")
    with pytest.raises(NadirError, match=r"^paper(.pdf)? holds no predictions"):
        import_predictions([zipped(tmp_path, "good"), bad])
    assert added() == []


def test_an_upload_is_not_listed_until_it_is_whole(tmp_path, home, monkeypatch):
    left_by_a_kill = write(home / "predictions/.scratch/0/half/a.txt", ROW)
    copy = shutil.copyfile

    def fill_the_disk(source, target):
        assert added() == []
        if source.name == "b.txt":
            raise OSError(errno.ENOSPC, "No space left on device")
        copy(source, target)

    monkeypatch.setattr(shutil, "copyfile", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        import_predictions([write(tmp_path / name, ROW) for name in ("a.txt", "b.txt")])
    assert not left_by_a_kill.exists() and list((home / "predictions").iterdir()) == []


def test_folders_without_a_record_are_runs_and_the_workspace_can_move(home, tmp_path, monkeypatch):
    write(home / "predictions/results/a.txt", ROW)
    write(home / "predictions/bpim-n/a.txt", ROW)
    assert added() == ["bpim-n-2", "results"]
    run = save_run(replace(find_run("results"), name="theirs"))
    monkeypatch.setenv("NADIR_HOME", str(home.rename(tmp_path / "moved")))
    assert added() == ["theirs", "bpim-n-2"]
    assert Path(find_run(run.id).source, "a.txt").read_text() == ROW


def test_a_path_comes_before_a_stored_run_of_its_name(tmp_path, monkeypatch):
    import_predictions([zipped(tmp_path, "exp")])
    monkeypatch.chdir(tmp_path)
    assert find_run("exp").source == "exp"


@pytest.mark.parametrize(
    ("content", "remedy"),
    [
        ("", "is damaged; restore"),
        ('{"format_version": 1, "runs": {"a": {}}}', "is damaged; restore"),
        ('{"format_version": 2, "other": []}', "was written by a newer Nadir; upgrade"),
    ],
)
def test_a_bad_record_is_named_and_left_alone(home, content, remedy):
    file = write(home / "runs.json", content)
    with pytest.raises(NadirError, match=f"runs.json {remedy}"):
        run_with(find_run("bpim-n"), scale=2)
    assert file.read_text() == content
