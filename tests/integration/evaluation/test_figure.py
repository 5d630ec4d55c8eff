"""`nadir figure`, from prediction files."""

from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from PIL import Image

import studio
from backends.common.box_ops import xyxy_coverage
from studio.evaluation.examples import inset_of, marks_of, pick_scenes
from studio.evaluation.study import Selection
from studio.evaluation.tables import CORNERS
from studio.media.window import Window
from studio.reports import plate
from studio.reports.crops import crops_of
from studio.reports.plate import LABEL, Panel, Scene, View
from studio.workflows import figure
from tests.helpers import SAMPLE, blank, dataset_of, nadir, study_of, write

NEW = r"ours $\bad_$ <b>"
NEAR = (10, 10, 30, 30)
FAR = (900, 900, 920, 920)
MIDDLE = (280, 224, 360, 288)


@pytest.fixture
def inputs(tmp_path):
    """Three images with two cars each. The new run wins in the first and loses in the second."""
    cars = ["10,10,20,20,1,4,0,0\n", "150,60,20,20,1,4,0,0\n"]
    for name, old, new in (("win", 1, 2), ("loss", 2, 1), ("tie", 2, 2)):
        blank(tmp_path / f"data/images/{name}.jpg")
        write(tmp_path / f"data/annotations/{name}.txt", "".join(cars))
        for run, found in (("old", old), (NEW, new)):
            rows = [car.replace(",1,4,0,0", ",0.9,4,-1,-1") for car in cars[:found]]
            write(tmp_path / run / f"{name}.txt", "".join(rows))
    return [tmp_path / name for name in ("data", "old", NEW)]


def test_a_figure_shows_a_win_and_a_loss_with_names_as_text(inputs, tmp_path):
    out = tmp_path / "figure.svg"
    caption = nadir("figure", *inputs, "--out", out, "--rows", 2).out
    assert "top: win.jpg, loss.jpg." in caption
    assert "wins 1 of 3 images and loses 1" in caption
    texts = [text.text for text in ElementTree.parse(out).iterfind(".//{*}text")]
    assert NEW in texts
    assert texts.index("Win") < texts.index("Loss")
    assert texts.count("1 found, 1 missed, 0 false") == 2


@pytest.mark.parametrize("suffix", ["pdf", "svg", "png"])
def test_only_an_earlier_figure_is_replaced(inputs, tmp_path, suffix):
    out = tmp_path / f"figure.{suffix}"
    command = ["figure", *inputs[:2], "--out", out, "--image", "tie"]
    nadir(*command)
    assert "chosen by hand" in nadir(*command).out
    if suffix == "pdf":
        assert b"/FontFile2" in out.read_bytes()
    theirs = out.read_bytes().replace(b"Nadir figure", b"Other figure")
    write(out, theirs)
    assert "would replace" in nadir(*command, status=1).err
    assert out.read_bytes() == theirs


def test_mistakes_are_named(inputs, tmp_path):
    command = ["figure", *inputs, "--out", tmp_path / "figure.pdf"]
    assert "has no image nowhere" in nadir(*command, "--image", "nowhere", status=1).err
    assert "draw its boxes" in nadir(*command, "--kind", "heatmaps", status=1).err
    assert "must end in" in nadir(*command, "--out", tmp_path / "figure.jpg", status=1).err


def test_scenes_come_from_different_clips_and_the_inset_holds_the_difference():
    dataset = dataset_of([[(NEAR, 0), (FAR, 0)]] * 3, clips=[0, 0, 1])
    one = [(*NEAR, 0.9, 0)]
    both = [*one, (*FAR, 0.9, 0)]
    study = study_of(dataset, [one] * 3, [both] * 3, threshold=0.5)
    marks = marks_of(study)
    assert pick_scenes(study, marks, 3)[0] == ["00000.jpg", "00002.jpg"]
    left, top, right, bottom = inset_of(study, marks[marks["image"] == "00000.jpg"], (1000, 1000))
    assert 30 < left < 900 and 30 < top < 900 and 920 < right <= 1000 and 920 < bottom <= 1000


def test_a_heatmap_figure_is_hot_where_the_model_sees_objects(tmp_path, monkeypatch):
    drawn = []
    real = figure.write_plate
    monkeypatch.setattr(figure, "write_plate", lambda *given: drawn.append(given) or real(*given))
    street = "synthetic-street-1"
    image = Image.open(SAMPLE / f"images/{street}.jpg").crop((0, 0, 480, 480))
    image.save(write(tmp_path / f"data/images/{street}.jpg", b""))
    labels = (SAMPLE / f"annotations/{street}.txt").read_text().split()
    inside = [line for line in labels if max(map(int, line.split(",")[:2])) < 460]
    write(tmp_path / f"data/annotations/{street}.txt", "\n".join(inside))
    out = tmp_path / "heat.svg"
    options = ["--kind", "heatmaps", "--scale", 1, "--out", out]
    assert "its own peak" in nadir("figure", tmp_path / "data", "yolov5n-p2", *options).out
    assert "Share of the map's peak" in out.read_text()
    [scene] = drawn[0][1]
    heat = scene.panels[1].heat[scene.whole.window]
    labelled = np.zeros(heat.shape, np.uint8)
    for corners in scene.panels[0].boxes["label"]:
        cv2.fillConvexPoly(labelled, corners.astype(np.int32), 1)
    assert heat[labelled == 1].mean() > 3 * heat[labelled == 0].mean()


def test_figures_and_crops_draw_an_oriented_box_by_its_corners_and_a_crop_only_its_own(tmp_path):
    turned = [50, 20, 80, 50, 50, 80, 20, 50]
    beside = [75, 60, 95, 60, 95, 80, 75, 80]
    blank(tmp_path / "data/images/a.jpg")
    lines = [" ".join(map(str, corners)) for corners in (turned, beside)]
    write(tmp_path / "data/labelTxt/a.txt", "".join(f"{line} ship 0\n" for line in lines))
    write(tmp_path / "run/Task1_ship.txt", "".join(f"a 0.9 {line}\n" for line in lines))
    study = studio.evaluate(tmp_path / "data", tmp_path / "run")
    assert marks_of(study)[CORNERS].to_numpy().tolist() == [turned, beside]
    crop = crops_of(study, Selection("", "objects", {}))["crops"][0]
    assert crop["labels"] == [turned] and crop["sides"]["a"]["box"] == turned


def test_wins_keep_their_turn_when_the_largest_are_of_one_clip():
    dataset = dataset_of([[(NEAR, 0), (FAR, 0)]] * 7, clips=[0, 0, 0, 1, 2, 3, 4])
    one = [(*NEAR, 0.9, 0)]
    both = [*one, (*FAR, 0.9, 0)]
    study = study_of(dataset, [one] * 4 + [both] * 3, [both] * 4 + [one] * 3, threshold=0.5)
    assert pick_scenes(study, marks_of(study), 4)[0] == [f"0000{i}.jpg" for i in (0, 3, 4, 5)]


def test_many_runs_are_shown_as_crops_and_a_rows_seeds_by_the_middle_one(inputs, tmp_path):
    data, old, new = inputs
    specs = [f"base={old}", f"base={new}", *(f"wide_variant_{i}={new}" for i in range(5))]
    out = tmp_path / "figure.svg"
    caption = nadir("figure", data, *specs, "--image", "win", "--out", out).out
    assert "middle seed" in caption and "Counts are for whole images" in caption
    drawn = ElementTree.parse(out)
    texts = [text.text for text in drawn.iterfind(".//{*}text")]
    assert texts.count("base") == 1 and texts.count("variant_4") == 1
    overview, *crops = (float(image.get("width")) for image in drawn.iterfind(".//{*}image"))
    assert len(crops) == 7 and overview > min(crops) > 0.75 * 72


def test_an_inset_leaves_the_middle_of_a_squarish_image_in_sight():
    whole, middle = (View(Window.scaled(*frame, 1), None) for frame in ((0, 0, 640, 512), MIDDLE))
    scene = Scene("", whole, middle, [Panel("", {LABEL: np.zeros((0, 4, 2))})])
    left, top, width, height = plate._inset_place(scene, middle)
    place = np.array([left, top, left + width, top + height])
    assert xyxy_coverage(np.array(MIDDLE, dtype=float), place) == 0
