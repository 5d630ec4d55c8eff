"""Merging, removing and restoring classes, and stepping past images that cannot be read."""

import pytest

from studio import NadirError, open_dataset
from studio.annotation import editing
from studio.annotation.classes import merge_class, name_class, restore_classes
from studio.annotation.neighbours import first_readable
from studio.datasets.class_list import without_stray_classes
from studio.media.images import image_size
from tests.edits import change, label, yolo_folder
from tests.helpers import write


@pytest.fixture
def data(tmp_path):
    """One car in each image, and in `b` also a van."""
    folder = yolo_folder(tmp_path / "data")
    write(folder / "labels/b.txt", "0 0.5 0.5 0.1 0.1\n1 0.2 0.5 0.1 0.1\n")
    return folder


def names(dataset, image="b.png"):
    return [dataset.classes[i] for i in dataset.sample(image).labels.class_id]


@pytest.mark.parametrize(("into", "left"), [("van", ["van", "van"]), (None, ["van"])])
def test_a_class_that_went_returns_with_its_labels_also_after_more_edits(data, into, left):
    assert merge_class(open_dataset(data), "car", into).endswith("with its 3 labels.")
    dataset = open_dataset(data)
    assert (dataset.classes, dataset.class_numbers, names(dataset)) == (["van"], [1], left)
    edit, _ = editing.load(dataset, "b.png")
    assert [row["class"] for row in edit.labels] == left
    for more in ([label(1, "van")], [label(2, "van")]):
        change(data, "b.png", labels=[*edit.labels, *more])
    assert names(open_dataset(data)) == [*left, "van"]
    assert not open_dataset(data).outdated

    restore_classes(open_dataset(data), 0)
    dataset = open_dataset(data)
    assert (sorted(names(dataset)), names(dataset, "a.png")) == (["car", "van", "van"], ["car"])
    assert open_dataset(data, 1).classes == ["van"]


def test_a_merged_label_that_was_moved_returns_and_one_that_was_given_a_class_does_not(data):
    bus = name_class(open_dataset(data), "bus")
    merge_class(open_dataset(data), "car", "van")
    for image, changes in (("a.png", {"box": [1, 1, 9, 9]}), ("c.png", {"class": bus})):
        [row] = editing.load(open_dataset(data), image)[0].labels
        change(data, image, labels=[row | changes])
    restore_classes(open_dataset(data), 0)
    assert [names(open_dataset(data), image) for image in ("a.png", "c.png")] == [["car"], ["bus"]]


@pytest.mark.parametrize("into", ["van", None])
def test_a_tab_that_missed_the_restoring_of_a_class_keeps_its_labels(data, into):
    merge_class(open_dataset(data), "car", into)
    edit, base = editing.load(open_dataset(data), "b.png")
    restore_classes(open_dataset(data), 0)
    editing.save(open_dataset(data), "b.png", edit, base)
    assert sorted(names(open_dataset(data))) == ["car", "van"]


def test_a_name_that_two_classes_have_had_is_pointed_out(data):
    name_class(open_dataset(data), "auto", "car")
    assert not open_dataset(data).notes
    name_class(open_dataset(data), "car", "van")
    [note] = open_dataset(data).notes
    assert "auto was once called car, but a model's car now counts as the class car" in note
    name_class(open_dataset(data), "lorry", "van")
    dataset = open_dataset(data)
    assert dataset.former_names == {"car": "auto", "van": "lorry"}
    assert "lorry was once called car" in dataset.notes[0]
    restore_classes(dataset, 0)
    assert not open_dataset(data).notes


def test_merges_chain_and_a_removed_name_is_free_again(data):
    bus = name_class(open_dataset(data), "bus")
    merge_class(open_dataset(data), "car", "van")
    merge_class(open_dataset(data), "van", bus)
    dataset = open_dataset(data)
    assert (names(dataset), dataset.former_names) == (["bus", "bus"], {"car": "bus", "van": "bus"})
    merge_class(dataset, bus, None)
    car = name_class(open_dataset(data), "car")
    change(data, "b.png", labels=[label(1, car)])
    dataset = open_dataset(data)
    assert (dataset.classes, names(dataset), names(dataset, "a.png")) == (["car"], ["car"], [])
    with pytest.raises(NadirError, match="no longer has the class"):
        merge_class(dataset, car, "van")


def test_only_added_classes_without_a_finished_label_are_stray(data):
    _, draft, bus = (name_class(open_dataset(data), name) for name in ("typo", "draft", "bus"))
    change(data, "a.png", labels=[label(1, draft)], done=False)
    change(data, "b.png", labels=[label(1, bus)])
    dataset = without_stray_classes(open_dataset(data))
    assert (dataset.classes, names(dataset)) == (["car", "van", "bus"], ["bus"])


def test_stepping_passes_damaged_and_moved_images(data):
    dataset = open_dataset(data)
    (data / "images/b.png").write_bytes(b"damaged")
    name, passed = first_readable(dataset, "b.png", 1, image_size)
    assert name == "c.png" and "b.png" in passed
    assert first_readable(dataset, "b.png", -1, image_size)[0] == "a.png"
    assert first_readable(dataset, "bb.png", 1, image_size)[0] == "c.png"
