"""Saved edits reach the scores, and survive a kill and a full disk."""

import resource
import signal
import subprocess
import sys

import pytest
from PIL import Image

from studio import NadirError, open_dataset
from studio.annotation.classes import merge_class, name_class
from studio.annotation.proposals import proposals
from studio.annotation.review import review_queue
from studio.datasets.revisions import Edit
from studio.ui import editor_routes
from studio.workspace.datasets import add_dataset, revisions_of
from studio.workspace.runs import find_run
from tests.edits import change, label, lefts, yolo_folder
from tests.helpers import BlobDetector, blank, nadir, painted, write


def test_scores_follow_edits_without_new_inference_and_name_their_revision(
    tmp_path, blobs, monkeypatch
):
    for name, left in (("a", 5), ("b", 50)):
        Image.fromarray(painted((99, 99), [(left, 5, left + 10, 15)])).save(
            blank(tmp_path / f"{name}.png")
        )
    key = name_class(open_dataset(tmp_path), "red")
    change(tmp_path, "a.png", labels=[label(80, key)], done=True)
    change(tmp_path, "b.png", labels=[label(80, key)])
    before = nadir("evaluate", tmp_path, blobs, "--json").json
    assert (before["images"], before["metrics"]["AP"], before["label_revision"]) == (1, 0, 3)

    def missing():
        items = review_queue(open_dataset(tmp_path), [find_run(blobs)])["items"]
        return [item for item in items if item["action"] == "add"]

    [item] = missing()
    assert item["box"] == [5, 5, 15, 15]

    monkeypatch.setattr(BlobDetector, "detect", None)
    change(tmp_path, "a.png", dismissed=[item["box"]])
    assert missing() == []
    change(tmp_path, "a.png", labels=[label(5, key)])
    after = nadir("evaluate", tmp_path, blobs, "--json").json
    assert (after["metrics"]["AP"], after["label_revision"]) == (100, 5)

    for name in ("scarlet", "crimson"):
        name_class(open_dataset(tmp_path), name, key)
    assert nadir("evaluate", tmp_path, blobs, "--json").json["metrics"]["AP"] == 100
    model = find_run(blobs).model()
    assert [box["name"] for box in proposals(model, open_dataset(tmp_path), "a.png")] == ["crimson"]
    merge_class(open_dataset(tmp_path), key, None)
    assert proposals(model, open_dataset(tmp_path), "a.png") == []


def test_after_a_removal_predictions_keep_their_numbers_and_exports_have_no_stray_class(tmp_path):
    data = yolo_folder(tmp_path / "data", "a")
    write(data / "labels/a.txt", "0 0.5 0.5 0.1 0.1\n1 0.2 0.5 0.1 0.1\n")
    write(tmp_path / "theirs/a.txt", "0 0.5 0.5 0.1 0.1 0.9\n1 0.2 0.5 0.1 0.1 0.8\n")
    merge_class(open_dataset(data), "car", None)
    name_class(open_dataset(data), "typo")
    assert nadir("evaluate", data, tmp_path / "theirs", "--json").json["metrics"]["AP50"] == 100
    nadir("convert", data, "--format", "yolo", "--out", tmp_path / "out")
    assert open_dataset(tmp_path / "out").classes == ["van"]


def test_an_open_editor_saves_to_its_own_image_after_the_files_were_renumbered(tmp_path):
    data = yolo_folder(tmp_path / "data")
    add_dataset(data)
    change(data, "b.png", labels=[label(2)])
    change(data, "a.png", labels=[label(1)])
    tab = editor_routes.image(str(data), "a.png")

    def save(left, base):
        edit = Edit([label(left)], done=True)
        return editor_routes.save(str(data), "a.png", base, edit, tab["id"], seen=tab["seen"])

    for old, new in ("az", "ba"):
        for name in ("images/{}.png", "labels/{}.txt"):
            (data / name.format(old)).rename(data / name.format(new))
    saved = save(7, tab["base"])
    assert lefts(data) == {"a.png": [2], "c.png": [90], "z.png": [7]}
    (data / "images/z.png").unlink()
    with pytest.raises(NadirError, match="no longer has the image"):
        save(8, saved["number"])


SAVER = """
import itertools, os, sys
from pathlib import Path
from studio.workspace.datasets import open_dataset, revisions_of
store = revisions_of(open_dataset(sys.argv[1]))
for _ in itertools.count():
    content = {"labels": [], "done": True, "dismissed": [], "padding": os.urandom(50_000).hex()}
    print(store.save("a", content, store.newest(), "test"), flush=True)
"""


def test_every_confirmed_save_survives_a_kill(sample):
    for _ in range(2):
        with subprocess.Popen(
            [sys.executable, "-c", SAVER, sample], stdout=subprocess.PIPE
        ) as process:
            confirmed = [int(process.stdout.readline()) for _ in range(15)]
            process.kill()
        store = revisions_of(open_dataset(sample))
        assert all(store.at("a", number)["done"] for number in range(1, confirmed[-1] + 1))


def test_a_full_disk_fails_the_save_with_a_sentence_and_loses_nothing(sample, tmp_path):
    def fill_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    full = {"capture_output": True, "text": True, "preexec_fn": fill_disk, "timeout": 60}
    result = subprocess.run([sys.executable, "-c", SAVER, sample], **full)
    assert "StoreUnavailable: The labels in" in result.stderr
    last = int(result.stdout.split()[-1])
    assert open_dataset(sample).revision == last
    assert change(sample, "synthetic-street-1.jpg", labels=[]) == last + 1

    old = write(tmp_path / "files/card.json", "old")
    script = (
        "import sys, pathlib, backends.common.files as f;"
        "f.write_text(pathlib.Path(sys.argv[1]), 'x' * 10**6)"
    )
    assert subprocess.run([sys.executable, "-c", script, old], **full).returncode
    assert [path.read_text() for path in old.parent.iterdir()] == ["old"]


def test_a_score_and_an_export_name_the_change_that_an_edit_hides(tmp_path):
    data = yolo_folder(tmp_path / "data")
    change(data, "a.png", labels=[label(1)])
    write(data / "labels/a.txt", "0 0.3 0.5 0.1 0.1\n")
    write(tmp_path / "theirs/a.txt", "0 0.3 0.5 0.1 0.1 0.9\n")
    scored = nadir("evaluate", data, tmp_path / "theirs")
    exported = nadir("convert", data, "--format", "coco", "--out", tmp_path / "out")
    for result in (scored, exported):
        assert "has since been changed (a.png)" in " ".join((result.out + result.err).split())
