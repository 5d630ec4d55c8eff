"""A workspace of version 1, as `tests/stored/write_version_1.py` wrote it, opens whole."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from studio import open_dataset
from studio.annotation import editing
from studio.training.jobs import status_of
from studio.training.plan import read_plan
from studio.training.split import load_split
from studio.workspace.datasets import library
from studio.workspace.home import WEIGHTS
from studio.workspace.models import find_model
from studio.workspace.places import key_of
from tests.edits import change, lefts, restart
from tests.helpers import nadir, write

STORED = Path(__file__).parents[2] / "stored/version_1"
EXPECTED = json.loads((STORED / "expected.json").read_text())


@pytest.fixture
def root(tmp_path, monkeypatch):
    """The stored copy, as it would be had it been written here."""
    root = shutil.copytree(STORED, tmp_path / "old")
    home = root / "home"
    for file in home.rglob("*.json"):
        text = file.read_text().replace("{root}", root.as_posix())
        file.write_text(text.replace("{weights}", WEIGHTS.as_posix()))
    for source, expected in EXPECTED.items():
        file = home / "labels" / expected["file"]
        file.rename(file.with_stem(key_of(root / source)))
    shutil.copyfile(WEIGHTS / "yolov5n-p2.safetensors", home / "models/mine.safetensors")
    monkeypatch.setenv("NADIR_HOME", str(home))
    return root


def described(root, source, revision=None):
    dataset = open_dataset(root / source, revision)
    images = {
        sample.path.relative_to(root).as_posix(): [
            sample.done,
            [[*label.xyxy, dataset.classes[label.class_id]] for label in sample.labels],
        ]
        for sample in dataset.samples
    }
    assert not dataset.outdated
    return {"classes": dataset.classes, "images": images}


def assert_every_revision_is_as_it_was(root):
    for source, expected in EXPECTED.items():
        assert described(root, source) == expected["at"][-1]
        assert [described(root, source, n) for n in range(len(expected["at"]))] == expected["at"]


def test_the_edits_library_models_run_and_predictions_open(root):
    assert_every_revision_is_as_it_was(root)
    assert library()["My fields"].mapping == "car = sheep"
    fields = open_dataset("My fields")
    assert [row["number"] for row in editing.history(fields, "a.png")] == [5, 2]
    assert editing.load(fields, "a.png")[0].dismissed == [[1, 1, 5, 5]]
    assert change("My fields", "a.png", labels=[]) == fields.revision + 1

    assert find_model("mine").card.name == "mine"
    run = root / "home/runs/stopped"
    assert status_of(run).state == "stopped"
    split = load_split(read_plan(run))
    assert (split.classes, [len(each.labels) for each in split.training]) == (["sheep"], [2, 1, 1])
    assert nadir("evaluate", "roofs", "theirs", "--json").json["label_revision"] == 1


def test_old_edits_of_a_data_yaml_reach_its_folder(root):
    assert lefts(root / "pens") == {"train/0.png": [8], "val/0.png": [24, 4]}
    assert not any("edits of its own" in note for note in open_dataset(root / "pens").notes)
    assert "data.yaml has edits of its own" in open_dataset(root / "harbour").notes[-1]


def test_a_library_folder_that_was_moved_before_the_upgrade_gets_its_edits(root):
    (root / "fields").rename(root / "pasture")
    assert lefts(root / "pasture") == {"a.png": [0, 30], "b.png": [10, 50], "c.png": [20]}
    assert library()["My fields"].path == str(root / "pasture")
    assert len(load_split(read_plan(root / "home/runs/stopped")).training) == 3


def test_a_library_file_that_was_moved_before_the_upgrade_gets_its_edits(root):
    (root / "roofs").rename(root / "town")
    assert lefts(root / "town") == {"r.png": [40, 3]}
    assert library()["roofs"].path == str(root / "town/annotations.json")


def test_an_old_edit_waits_for_an_image_that_is_not_there_at_first(root):
    image = (root / "fields/c.png").read_bytes()
    (root / "fields/c.png").unlink()
    assert "c.png" in open_dataset("My fields").notes[-1]
    write(root / "fields/c.png", image)
    assert lefts("My fields")["c.png"] == [20]


KILLED = """
import os, signal, sqlite3, sys
from studio import open_dataset
connect, replace = sqlite3.connect, os.replace

def step(what):
    global steps_left
    if not what.startswith(("SELECT", "PRAGMA")) or what.endswith("= 2"):
        steps_left -= 1
    if not steps_left:
        os.kill(os.getpid(), signal.SIGKILL)

def traced(*arguments, **options):
    database = connect(*arguments, **options)
    database.set_trace_callback(step)
    return database

sqlite3.connect = traced
os.replace = lambda *paths: (step("rename"), replace(*paths))
for number, home in enumerate(sys.argv[2:], start=1):
    if not os.fork():
        os.environ["NADIR_HOME"], steps_left = home, number
        open_dataset(sys.argv[1])
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


def test_the_migration_survives_a_kill_before_any_of_its_writes(root, monkeypatch):
    homes = [
        shutil.copytree(root / "home/labels", root / f"home-{number}/labels").parent
        for number in range(18)
    ]
    command = [sys.executable, "-c", KILLED, root / "fields", *homes]
    ends = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert ends[:10] == [str(-signal.SIGKILL)] * 10 and ends[-1] == "0"
    for home in homes:
        monkeypatch.setenv("NADIR_HOME", str(home))
        restart()
        assert described(root, "fields") == EXPECTED["fields"]["at"][-1]
        assert described(root, "fields", 3) == EXPECTED["fields"]["at"][3]
