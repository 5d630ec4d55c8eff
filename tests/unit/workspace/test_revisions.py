"""No edit is ever lost, and the user's files are never written."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from studio import NadirError, open_dataset
from studio.annotation import editing
from studio.annotation.classes import name_class
from studio.datasets.revisions import Conflict, Edit
from studio.workspace.datasets import add_dataset, remove_dataset
from tests import edits
from tests.edits import label
from tests.helpers import blank, nadir, write

IMAGE = "synthetic-street-1.jpg"


def change(source, image=IMAGE, **changes):
    return edits.change(source, image, **changes)


def test_each_edit_is_a_revision_and_the_source_is_untouched(sample):
    before = {path: path.read_bytes() for path in sample.rglob("*.*")}
    numbers = [change(sample, labels=[label(left)]) for left in (1, 2)]
    assert [open_dataset(sample, n).by_name[IMAGE].labels.xyxy[0, 0] for n in numbers] == [1, 2]
    assert len(open_dataset(sample, 0).by_name[IMAGE].labels) > 50
    assert {path: path.read_bytes() for path in sample.rglob("*.*")} == before


def test_edits_return_when_a_removed_dataset_is_added_again(sample):
    change(sample, labels=[label(1)])
    remove_dataset(add_dataset(sample))
    assert len(open_dataset(add_dataset(sample)).by_name[IMAGE].labels) == 1


def test_edits_stay_with_their_image_when_the_folder_grows(tmp_path):
    blank(tmp_path / "monday/a.jpg")
    change(tmp_path, "a.jpg", labels=[label(1, name_class(open_dataset(tmp_path), "car"))])
    blank(tmp_path / "tuesday/a.jpg")
    counts = {sample.name: len(sample.labels) for sample in open_dataset(tmp_path).samples}
    assert counts == {"monday/a.jpg": 1, "tuesday/a.jpg": 0}


def test_of_many_saves_from_one_base_exactly_one_wins(sample):
    dataset = open_dataset(sample)

    def save(left):
        try:
            return editing.save(dataset, IMAGE, Edit([label(left)], True), 0) and left
        except Conflict:
            return None

    [winner] = filter(None, ThreadPoolExecutor(8).map(save, range(1, 9)))
    assert open_dataset(sample).by_name[IMAGE].labels.xyxy[0, 0] == winner
    assert save(winner) == winner and len(editing.history(dataset, IMAGE)) == 1


@pytest.mark.parametrize(
    "wrong",
    [
        {"class": "unknown"},
        {"class": None},
        {"box": [9, 9, 1, 1]},
        {"box": [0, 0, float("nan"), 1]},
        {"occlusion": 7},
    ],
)
def test_a_wrong_edit_is_refused_and_changes_nothing(sample, wrong):
    with pytest.raises(NadirError, match="cannot be saved"):
        change(sample, labels=[label(1) | wrong])
    assert open_dataset(sample).revision == 0


def test_renaming_a_class_renames_old_labels_too_and_frees_its_name(sample):
    change(sample, labels=[label(1)])
    name_class(open_dataset(sample), "auto", "car")
    key = name_class(open_dataset(sample), "car")
    change(sample, labels=[label(1), label(2, key)])
    dataset = open_dataset(sample)
    assert [dataset.classes[i] for i in dataset.by_name[IMAGE].labels.class_id] == ["auto", "car"]
    with pytest.raises(NadirError, match="already called"):
        name_class(dataset, "Van", "car")


def test_a_class_is_the_same_however_its_accent_is_written(sample):
    keys = [name_class(open_dataset(sample), name) for name in ("v\u00e9lo", "ve\u0301lo")]
    assert keys[0] == keys[1]


def test_an_edit_keeps_the_corners_of_the_boxes_that_it_did_not_touch(tmp_path):
    blank(tmp_path / "in/images/a.png")
    write(tmp_path / "in/labelTxt/a.txt", "10 0 20 10 10 20 0 10 ship 1")
    edit, _ = editing.load(open_dataset(tmp_path / "in"), "a.png")
    change(
        tmp_path / "in",
        "a.png",
        labels=[*edit.labels, label(50, "ship") | {"proposed_by": "bpim-n", "track_id": 7}],
    )
    nadir("convert", tmp_path / "in", "--format", "dota", "--out", tmp_path / "out")
    assert (
        tmp_path / "out/labelTxt/a.txt"
    ).read_text() == "10 0 20 10 10 20 0 10 ship 1\n50 5 60 5 60 15 50 15 ship 0\n"
    labels = open_dataset(tmp_path / "in").samples[0].labels
    assert (labels.proposed_by.tolist(), labels.track_id.tolist()) == (["", "bpim-n"], [-1, 7])
