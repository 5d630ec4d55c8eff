"""The real FiftyOne on a real MongoDB: counts, repeated pushes, edits and faults."""

import hashlib
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from urllib.parse import unquote

import psutil
import pytest
from starlette.testclient import TestClient

import studio
from studio import NadirError, open_dataset
from studio.annotation import editing
from studio.common.progress import quietly
from studio.evaluation.views import saved_views
from studio.explorer.mongodb import MongoDB
from studio.explorer.session import Explorer
from tests.helpers import SAMPLE, blank, nadir, wait_for, write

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

    def show(a="yolov5n-p2", b="bpim-n", folder=sample, meanwhile=lambda: None, **options):
        study = None

        def score():
            nonlocal study
            study = studio.compare(folder, a, b, **options)
            meanwhile()
            return study

        name = explorer.show(open_dataset(folder), score).path.split("/")[-2].split("?")[0]
        name = unquote(name)
        return sys.modules["fiftyone"].load_dataset(name), study

    return show


def test_each_saved_view_counts_what_the_evaluate_screen_counts(push):
    dataset, study = push()
    expected = {view.title: len(study.select(view)) for view in saved_views(study)}
    assert {
        title: len(dataset.load_saved_view(title)) for title in dataset.list_saved_views()
    } == expected
    assert dataset.active_label_schemas == ["labels"]
    assert dataset.label_schemas["labels"]["classes"] == study.truth.classes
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


def made_up(folder, images=4):
    """Tiny images with two turned boats each, and a run that has one of them at a wrong angle."""
    boats = ["10 40 50 10 56 18 16 48", "110 40 150 10 156 18 116 48"]
    found = [boats[0], "110 18 116 10 156 40 150 48"]
    names = [f"0_60_{30 + 10 * i}_0_0000{i}" for i in range(images)]
    for name in names:
        blank(folder / f"harbour/images/{name}.jpg")
        write(folder / f"harbour/labelTxt/{name}.txt", "".join(f"{b} ship 0\n" for b in boats))
    rows = "".join(f"{name} 0.9 {box}\n" for name in names for box in found)
    write(folder / "run/Task1_ship.txt", rows)
    return {"a": folder / "run", "b": folder / "run", "folder": folder / "harbour"}


def test_oriented_boxes_are_shown_turned_and_an_edit_keeps_corners_and_regions(push, tmp_path):
    chosen = made_up(tmp_path)
    folder = chosen["folder"]
    name = open_dataset(folder).samples[0].name
    dataset, _ = push(**chosen)
    image = dataset.first()
    outline = image.labels_oriented.polylines[0]
    assert outline.points == [[[0.05, 0.4], [0.25, 0.1], [0.28, 0.18], [0.08, 0.48]]]
    assert (outline.overlap, outline.occlusion) == ("none", None)
    assert len(dataset.load_saved_view("B: wrong angle errors")) == 4
    assert len(dataset.load_saved_view("Overlap: none")) == 8
    edit, base = editing.load(open_dataset(folder), name)
    half = replace(edit, done=False, finished=[[0, 0, 100, 100]])
    editing.save(open_dataset(folder), name, half, base)
    outline.tags = ["check"]
    image.labels.detections[0].bounding_box = [0.1, 0.2, 0.23, 0.76]
    image.save()

    patches = dataset.load_saved_view("Overlap: none")._dataset.name
    dataset, study = push(**chosen)
    edited = open_dataset(folder).by_name[name]
    assert edited.labels.corners[0].tolist() == [20, 80, 60, 20, 66, 36, 26, 96]
    assert (len(edited.labels), list(map(list, edited.finished))) == (2, [[0, 0, 100, 100]])
    [rest] = dataset.first().ignored_regions.detections
    assert (rest.label, rest.bounding_box) == ("unfinished", [0.5, 0, 0.5, 1])
    for view in saved_views(study)[:7]:
        assert len(dataset.load_saved_view(view.title)) == len(study.select(view))
    assert dataset.load_saved_view("Overlap: none")._dataset.name == patches, "all were made anew"
    assert push(**chosen, geometry="hull")[0].count("labels_oriented.polylines") == 0
    assert push(**chosen)[0].count_label_tags() == {"check": 1}


def test_an_images_figures_are_fields_that_spare_the_users_own(push, tmp_path):
    chosen = made_up(tmp_path, images=2) | {"geometry": "hull"}
    dataset, _ = push(**chosen)
    assert dataset.name.startswith("harbour")
    assert dataset.values(["density", "gain", "camera_angle"]) == ([2, 2], [0, 0], [30, 40])
    dataset.set_values("sky", ["mine", "mine"])
    table = write(tmp_path / "log.csv", "image,sky,$wind.max\n0_60_30_0_00000,fog,3\n")
    push(**chosen, slice_by=table)
    assert dataset.values(["sky", "sky_", "wind_max"]) == (["mine"] * 2, ["fog", None], [3, None])


def test_tidying_in_fiftyone_loses_no_label_or_tag_and_leaves_none_behind(push, tmp_path):
    chosen = made_up(tmp_path, images=2) | {"geometry": "hull"}
    folder = chosen["folder"]
    name = open_dataset(folder).samples[0].name
    edit, base = editing.load(open_dataset(folder), name)
    half = replace(edit, done=False, finished=[[0, 0, 100, 100]])
    editing.save(open_dataset(folder), name, half, base)
    dataset, _ = push(**chosen)
    dataset.tag_labels("glare", "ignored_regions")
    dataset.tag_samples("hard")
    push(**chosen)
    assert dataset.load_saved_view("Overlap: none").count_sample_tags() == {"hard": 3}

    dataset.untag_samples("hard")
    dataset.clear_sample_field("labels")
    backup = dataset.clone("a backup")
    assert push(**chosen)[0] is dataset and backup.name == "a backup"
    assert [len(sample.labels) for sample in open_dataset(folder).samples] == [2, 2]
    assert dataset.count("labels.detections") == 3
    assert dataset.count_label_tags() == {"glare": 1}
    assert dataset.load_saved_view("Overlap: none").count_sample_tags() == {}


def relabel_first(dataset, label):
    image = dataset.first()
    image.labels.detections[0].label = label
    image.save()


def first_class(folder):
    edited = open_dataset(folder)
    return edited.classes[edited.by_name[IMAGE].labels.class_id[0]]


def test_tags_of_patches_and_of_a_runs_boxes_outlast_edits_other_runs_and_a_move(push, sample):
    dataset, _ = push()
    patches = dataset.load_saved_view("Scale: 8-16 px").limit(3)
    tagged = set(patches.values("id"))
    patches.tag_samples("look again")
    faintest = min(dataset.first().model_b.detections, key=lambda box: box.confidence)
    dataset.select_labels(ids=[faintest.id]).tag_labels("odd", "model_b")

    def tagged_patches():
        return set(dataset.load_saved_view("Scale: 8-16 px").match_tags("look again").values("id"))

    edit, base = editing.load(open_dataset(sample), IMAGE)
    edit.labels[-1]["box"][0] -= 1
    editing.save(open_dataset(sample), IMAGE, edit, base)
    push("bpim-n", "yolov5n-p2", threshold=0.9)
    assert tagged_patches() == tagged and dataset.count_label_tags() == {}

    moved = sample.rename(sample.with_name("moved"))
    again, _ = push(folder=moved)
    assert again.name == dataset.name and tagged_patches() == tagged
    assert dataset.select_labels(tags="odd").values("model_b.detections.id") == [[faintest.id]]

    dataset.load_saved_view("Scale: 8-16 px").untag_samples("look again")
    push(folder=moved, threshold=0.9)
    assert tagged_patches() == set()


@pytest.mark.parametrize(
    ("left", "name", "confidence", "inherits"),
    [(10, "vehicle", 0.2, True), (14, "car", 0.6, False), (10, "van", 0.6, False)],
)
def test_a_hidden_detections_tag_goes_to_no_other(push, running, left, name, confidence, inherits):
    running[0].connect()
    from studio.explorer.boxes import replace_boxes

    hidden = {"_id": 1, "label": "car", "confidence": 0.2, "bounding_box": [0.1] * 4}
    hidden["tags"] = ["odd"]
    fresh = {"label": name, "confidence": confidence, "bounding_box": [left / 100, 0.1, 0.1, 0.1]}
    [shown], shelf = replace_boxes("a", [fresh], [hidden])
    assert (shown["tags"], shelf) == ((["odd"], []) if inherits else ([], [hidden]))


def test_an_edit_made_while_scoring_is_kept_and_scored(push, sample):
    dataset, _ = push()
    todo = ["sheep"]
    _, study = push(threshold=0.5, meanwhile=lambda: todo and relabel_first(dataset, todo.pop()))
    assert first_class(sample) == "sheep" == study.tables["objects"]["label"].iloc[0]
    assert dataset.values("labels.detections.label")[0][0] == "sheep"


def test_a_box_that_is_moved_twice_in_the_app_stays_one_box(push, running, sample):
    explorer, _ = running
    dataset, _ = push()
    image = dataset.first()
    count = len(open_dataset(sample).by_name[IMAGE].labels)

    def patch(field, value):
        return TestClient(explorer.gate).patch(
            f"/fiftyone/dataset/{dataset._doc.id}/sample/{image.id}",
            json=[{"op": "replace", "path": f"/labels/detections/0/{field}", "value": value}],
            headers={
                "Content-Type": "application/json-patch+json",
                "If-Match": image.last_modified_at.isoformat(),
            },
        )

    for left in (0.1, 0.2):
        assert patch("bounding_box", [left, 0.2, 0.1, 0.2]).is_success
        explorer._next_pull.result()
    labels = open_dataset(sample).by_name[IMAGE].labels
    assert (len(labels), labels.xyxy[0].tolist()) == (count, [272, 153, 408, 306])

    with ThreadPoolExecutor() as pool:
        with explorer.lock:
            edit = pool.submit(patch, "label", "x" * 99)
            assert not wait([edit], timeout=1).done, "an edit ran alongside a pull"
        assert edit.result().is_success
    explorer._next_pull.result()
    assert first_class(sample) == "x" * 80


def test_a_dataset_that_the_first_release_pushed_keeps_its_tags_and_edits(push, sample):
    dataset, _ = push()
    dataset.name = f"nadir-streets-{hashlib.sha256(bytes(sample)).hexdigest()[:6]}"
    dataset.tags = []
    dataset.save()
    for image in dataset:
        image["nadir"] = {"signature": "earlier", "labels": image["nadir"]["labels"]}
        image.model_a.detections[0].tags = ["odd"]
        image.tags = ["hard"]
        image.save()
    relabel_first(dataset, "sheep")
    moved = sample.rename(sample.with_name("moved"))
    push("bpim-n", "yolov5n-p2", folder=moved)
    assert dataset.values("tags") == [["hard"]] * 2 and first_class(moved) == "sheep"
    assert dataset.count_label_tags("model_b") == {"odd": 2} == dataset.count_label_tags()


def test_an_interrupted_push_and_a_killed_database_are_recovered_from(push, running, monkeypatch):
    from studio.explorer import push as writing

    def die(*_):
        for child in psutil.Process(running[0].database.process.pid).children():
            child.kill()
        wait_for(lambda: not running[0].database.running)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(writing, "save_views", die)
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
    running[0].connect()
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


EDIT_AND_DIE = """
import os, sys
import studio
from studio.explorer.session import EXPLORER
folder = sys.argv[1]
EXPLORER.show(studio.open_dataset(folder), lambda: studio.evaluate(folder, "yolov5n-p2"))
import fiftyone as fo
image = fo.load_dataset(fo.list_datasets()[0]).first()
image.labels.detections[0].label = "sheep"
image.save()
os._exit(0)
"""


def test_an_edit_that_a_killed_studio_left_in_fiftyone_reaches_the_next_command(sample, home):
    for image in sorted((sample / "images").iterdir())[1:]:
        image.unlink()
    subprocess.run([sys.executable, "-c", EDIT_AND_DIE, sample], check=True)
    assert first_class(sample) == "sheep"
    (home / "mongodb/collect.txt").unlink()
    open_dataset(sample)
    assert not (home / "mongodb/collect.txt").exists(), "it was collected a second time"
