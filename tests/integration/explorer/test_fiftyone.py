"""The real FiftyOne on a real MongoDB: counts, repeated pushes, edits and faults."""

import os
import subprocess
import sys

import psutil
import pytest

import studio
from studio import NadirError, open_dataset
from studio.annotation import editing
from studio.common.progress import quietly
from studio.evaluation.views import saved_views
from studio.explorer.mongodb import MongoDB
from studio.explorer.session import Explorer
from tests.helpers import SAMPLE, nadir, wait_for

IMAGE = "synthetic-street-1.jpg"


@pytest.fixture(scope="module")
def running(new_home):
    """FiftyOne binds to one database for good, so these tests share one workspace."""
    explorer = Explorer()
    yield explorer, new_home()
    explorer.database.stop()


@pytest.fixture
def push(running, monkeypatch, sample):
    explorer, home = running
    monkeypatch.setenv("NADIR_HOME", str(home))
    for image in sorted((sample / "images").iterdir())[2:]:
        image.unlink()

    def show():
        study = None

        def score():
            nonlocal study
            return (study := studio.compare(sample, "yolov5n-p2", "bpim-n"))

        name = explorer.show(open_dataset(sample), score).path.split("/")[-2].split("?")[0]
        return sys.modules["fiftyone"].load_dataset(name), study

    return show


def test_each_saved_view_counts_what_the_evaluate_screen_counts(push):
    dataset, study = push()
    expected = {view.title: len(study.select(view)) for view in saved_views(study)}
    assert {
        title: len(dataset.load_saved_view(title)) for title in dataset.list_saved_views()
    } == expected
    assert expected["Fixed by B"] and expected["Occlusion: partial"] and len(expected) == 26


def test_pushing_again_duplicates_nothing_keeps_tags_and_brings_edits_back(push, sample):
    dataset, _ = push()
    import fiftyone as fo

    other = fo.Dataset("the user's own", persistent=True)
    other.add_sample(fo.Sample(filepath=str(sample / "images" / IMAGE), tags=["mine"]))
    image = dataset.first()
    count, (tagged, relabelled, moved, deleted, *_) = (
        len(image.labels.detections),
        image.labels.detections,
    )
    image.tags, image["weather"], tagged.tags, image.model_b.detections[0].tags = (
        ["hard"],
        "fog",
        ["check"],
        ["odd"],
    )
    relabelled.label, moved.bounding_box = "sheep", [0.5, 0.2, 0.1, 0.2]
    image.labels.detections.remove(deleted)
    image.labels.detections.append(fo.Detection(label="bus", bounding_box=[0, 0, 0.1, 0.2]))
    image.save()
    # Meanwhile, in Nadir's own editor:
    edit, base = editing.load(open_dataset(sample), IMAGE)
    edit.labels[10]["occlusion"] = 2
    editing.save(open_dataset(sample), IMAGE, edit, base)

    for _ in range(2):
        dataset, study = push()
        edited = open_dataset(sample)
        labels = list(edited.by_name[IMAGE].labels)
        assert [row["origin"] for row in editing.history(edited, IMAGE)] == ["FiftyOne", "editor"]
        assert (edited.classes[labels[1].class_id], labels[2].xyxy) == (
            "sheep",
            [680, 153, 816, 306],
        )
        assert (len(labels), labels[9].occlusion, labels[-1].xyxy) == (count, 2, [0, 0, 136, 153])
        image.reload()
        assert (len(dataset), len(image.labels.detections), image.tags, image["weather"]) == (
            2,
            count,
            ["hard"],
            "fog",
        )
        assert dataset.count_label_tags() == {"check": 1, "odd": 1}
        assert (
            len(dataset.load_saved_view("Occlusion: heavy"))
            == (study.tables["objects"]["occlusion"] == "heavy").sum()
        )
    assert other.values("tags") == [["mine"]]


def test_an_interrupted_push_and_a_killed_database_are_recovered_from(push, running, monkeypatch):
    from studio.explorer import push as writing

    def die(*_):
        for child in psutil.Process(running[0].database.process.pid).children():
            child.kill()
        wait_for(lambda: not running[0].database.running)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(writing, "_save_views", die)
        push()
    dataset, study = push()
    assert (
        dataset.count("labels.detections") == len(study.tables["objects"])
        and len(dataset.list_saved_views()) == 26
    )


def test_a_second_studio_is_told_that_the_first_has_fiftyone(push):
    push()
    with pytest.raises(NadirError, match="Another Nadir has FiftyOne open"):
        MongoDB().start(quietly)


@pytest.mark.parametrize("format", ["coco", "yolo", "voc"])
def test_fiftyone_reads_what_we_export(running, push, tmp_path, format):
    running[0]._start(quietly)
    import fiftyone as fo

    nadir("convert", SAMPLE, "--format", format, "--out", out := tmp_path / format)
    options = {
        "coco": {
            "dataset_type": fo.types.COCODetectionDataset,
            "data_path": f"{out}/images",
            "labels_path": f"{out}/annotations.json",
            "label_types": "detections",
        },
        "yolo": {"dataset_type": fo.types.YOLOv5Dataset, "yaml_path": f"{out}/data.yaml"},
        "voc": {
            "dataset_type": fo.types.VOCDetectionDataset,
            "data_path": f"{out}/JPEGImages",
            "labels_path": f"{out}/Annotations",
        },
    }
    counts = fo.Dataset.from_dir(**options[format], label_field="boxes").count_values(
        "boxes.detections.label"
    )
    ours = open_dataset(SAMPLE)
    assert counts["car"] == sum(
        (s.labels.class_id == ours.classes.index("car")).sum() for s in ours.samples
    )


def test_a_killed_studio_leaves_no_database_behind_and_the_next_one_starts(home):
    script = (
        "from studio.explorer.mongodb import MongoDB;"
        "d = MongoDB(); d.start(lambda *_: 0); print(flush=True); input()"
    )
    for _ in range(2):
        with subprocess.Popen(
            [sys.executable, "-c", script],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ,
        ) as owner:
            assert owner.stdout.readline()
            children = psutil.Process(owner.pid).children(recursive=True)
            assert "mongod" in [child.name() for child in children]
            owner.kill()
    wait_for(
        lambda: all(not child.is_running() or child.status() == "zombie" for child in children)
    )
