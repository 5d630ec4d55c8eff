"""The strip of thumbnails, the opening picture, dropped files, and the page's words and colours."""

import io
import shutil
from dataclasses import replace
from itertools import combinations

import cv2
import numpy as np
import pytest
from PIL import Image, ImageColor

from studio import NadirError
from studio.common.palette import CLASS_COLOURS
from studio.common.progress import quietly
from studio.training.overview import overview_of
from studio.ui import strip
from studio.ui.choice import Choice
from studio.ui.drop import take
from studio.ui.opening import opening, save_outlines, saved_outlines
from studio.ui.pickers import changed
from studio.ui.work import sentence_for
from studio.workspace.datasets import add_dataset, library, open_dataset
from studio.workspace.dropped import kind_of
from studio.workspace.home import WEIGHTS
from studio.workspace.runs import Run, save_run
from studio.workspace.uploads import delete_upload
from tests.helpers import blank, write


def test_the_strip_lists_a_stretch_finds_by_name_and_steps_among_what_was_found(tmp_path):
    for name in ("a1", "A2", "b1", "b2"):
        blank(tmp_path / f"flight/images/{name}.jpg", (600, 300))
    write(tmp_path / "flight/labels/b1.txt", "0 .5 .5 .1 .1")
    write(tmp_path / "flight/classes.txt", "car")
    name = add_dataset(tmp_path / "flight")
    found = strip.listing(name, "b2.jpg", find="B", start=0, count=1)
    assert (found["total"], found["position"], found["removable"]) == (2, 1, False)
    assert found["items"] == [{"name": "b1.jpg", "status": "done", "boxes": 1}]
    assert strip.stepped(name, 1, "b2.jpg", find="b") == {"image": "b1.jpg"}
    assert strip.stepped(name, 0, "a2", find="a2") == {"image": "A2.jpg"}
    assert strip.stepped(name, 0, find="c") == {"image": None}
    picture = strip.thumbnail(name, "a1.jpg")
    assert Image.open(io.BytesIO(picture.body)).size == (192, 96)
    assert strip.thumbnail(name, "a1.jpg", picture.headers["etag"]).status_code == 304


def test_the_sample_ships_with_the_boxes_of_the_default_model():
    first, _ = changed(Choice(), {})
    assert saved_outlines(first), "run `python -m studio.ui.opening`"


def test_the_opening_has_boxes_only_for_the_weights_settings_and_image_that_gave_them():
    choice, _ = changed(Choice(b="bpim-n"), {})
    rows = [[1, 2, 3, 4, 0.9, 0, 2, -1], [1, 2, 3, 4, 0.1, 0, 2, -1]]
    save_outlines(choice, {"boxes": rows, "threshold": 0.5, "classes": ["car"]})
    assert opening(choice.address).count("<polygon") == 1
    for changes in (
        {"b": "yolov5n-p2"},
        {"b": save_run(Run("", "closer", "bpim-n", scale=2)).id},
        {"image": "synthetic-street-2.jpg"},
        {"thresholds": {"b": 0.7}},
        {"options": {"hidden": "label car"}},
    ):
        html = opening(replace(choice, **changes).address)
        assert "<image" in html and "<polygon" not in html
    assert opening("?screen=train") == ""


@pytest.mark.parametrize(
    ("paths", "kind"),
    [
        ("a.JPG b.png .DS_Store", "media"),
        ("flight.MP4 flight.SRT", "media"),
        ("notes.docx", "media"),
        ("flight/a.jpg", "dataset"),
        ("a.jpg a.xml", "dataset"),
        ("best.onnx", "model"),
        ("best.pt", "model"),
        ("a.json b.json", "runs"),
        ("a.zip b.zip", "runs"),
        ("val/predictions.json val/PR_curve.png val/weights/best.pt", "runs"),
        ("runs/a/weights/best.onnx runs/b/weights/best.onnx", "runs"),
        ("a.zip", "zip"),
    ],
)
def test_dropped_files_are_told_apart_by_their_paths(paths, kind):
    assert kind_of(paths.split()) == kind


def test_each_kind_of_drop_ends_up_on_screen(tmp_path, sample, home):
    def dropped(folder):
        return take(tmp_path / folder, Choice(screen="train"), quietly)

    shutil.make_archive(tmp_path / "zip/avenues", "zip", sample)
    assert dropped("zip") == {"dataset": "avenues"}
    shutil.make_archive(tmp_path / "runs/theirs", "zip", sample / "annotations")
    assert dropped("runs")["screen"] == "evaluate"
    (tmp_path / "model").mkdir()
    for file in WEIGHTS.glob("yolov5n-p2.*"):
        shutil.copy(file, tmp_path / "model" / f"mine{file.suffix}")
    assert dropped("model") == {"b": "mine"}
    photo = blank(tmp_path / "photos/a.png")
    assert dropped("photos") == {"dataset": "Uploads", "image": "a.png", "screen": "detect"}

    with pytest.raises(NadirError, match="your own files"):
        delete_upload(photo)
    delete_upload(home / "uploads/a.png")
    assert photo.exists() and "Uploads" not in library()


def test_dropped_photos_get_a_model_in_place_of_imported_predictions(tmp_path):
    theirs = save_run(Run("", "theirs", str(write(tmp_path / "theirs.json", "[]"))))
    blank(tmp_path / "photos/a.png")
    changes = take(tmp_path / "photos", Choice(a="yolov5n-p2", b=theirs.id), quietly)
    assert changes["b"] == "bpim-resnet18" and "a" not in changes


def test_training_counts_only_what_it_would_learn_from(tmp_path):
    for split, labels in (("train", "1 .5 .5 .1 .1\n1 .2 .2 .1 .1"), ("val", "0 .5 .5 .1 .1")):
        blank(tmp_path / f"set/images/{split}/a.jpg")
        write(tmp_path / f"set/labels/{split}/a.txt", labels)
    write(tmp_path / "set/data.yaml", "train: images/train\nval: images/val\nnames: [car, boat]")
    found = overview_of(open_dataset(tmp_path / "set"))
    assert (found.images, found.objects, found.reserved) == (1, 2, 1)
    assert [(each.name, each.objects) for each in found.classes] == [("boat", 2), ("car", 0)]


def test_an_error_names_the_pages_controls_and_no_flags():
    said = sentence_for(NadirError("Ids go past 9; give their own numbering with --classes."))
    assert "under “Class numbers”" in said and "--" not in said
    for remedy in (
        ", or set the edits aside with `nadir edits --use-files`",
        "; use --runtime onnx",
    ):
        assert "--" not in sentence_for(NadirError(f"It failed{remedy}."))


# Machado, Oliveira and Fernandes (2009) at full severity, for linear RGB.
SIGHTS = {
    "usual": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}


@pytest.mark.parametrize("sight", SIGHTS)
def test_class_colours_differ_for_everyone_and_car_van_and_motor_most(sight):
    linear = (np.array([list(map(ImageColor.getrgb, CLASS_COLOURS))]) / 255) ** 2.2
    seen = np.clip(linear @ np.transpose(SIGHTS[sight]), 0, 1).astype(np.float32)
    [lab] = cv2.cvtColor(seen, cv2.COLOR_LRGB2Lab)

    def nearest(colours):
        return min(np.linalg.norm(one - other) for one, other in combinations(colours, 2))

    assert nearest(lab) > 15 and nearest(lab[[3, 4, 9]]) > 40
