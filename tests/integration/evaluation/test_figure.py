"""`nadir figure`, from prediction files."""

from xml.etree import ElementTree

import pytest

from studio.evaluation.examples import inset_of, marks_of, pick_scenes
from tests.helpers import blank, dataset_of, nadir, study_of, write

NEW = r"ours $\bad_$ <b>"
NEAR, FAR = (10, 10, 30, 30), (900, 900, 920, 920)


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
