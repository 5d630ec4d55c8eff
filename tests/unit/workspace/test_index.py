"""Edits follow their images, never hide a change, and unchanged files are not read twice."""

import os
import pickle
import shutil
import time
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from threading import Event

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from studio import NadirError, open_dataset
from studio.annotation import editing
from studio.annotation.classes import name_class
from studio.datasets import file_facts
from studio.datasets.revisions import Edit
from studio.formats.read_dataset import read_dataset
from studio.workspace import opening
from studio.workspace.datasets import add_dataset, browse_dataset, library
from studio.workspace.fiftyone_edits import owner_lock, saved_marker
from tests.edits import change, label, lefts, restart, yolo_folder
from tests.helpers import blank, nadir, write

UNEDITED = {"a.png": [90], "b.png": [90], "c.png": [90]}
EDITED = UNEDITED | {"a.png": [1]}
MOVED_CAR = "0 0.3 0.5 0.1 0.1\n"
"""Its left side is at 50."""


@pytest.fixture
def data(tmp_path):
    """A YOLO folder with one edit."""
    folder = yolo_folder(tmp_path / "data")
    change(folder, "a.png", labels=[label(1)])
    return folder


def rename(folder, old, new):
    for name in ("images/{}.png", "labels/{}.txt"):
        (folder / name.format(old)).rename(folder / name.format(new))


def ids(source):
    return {sample.name: sample.id for sample in open_dataset(source).samples}


def copy_and_delete(folder, target):
    shutil.copytree(folder, target, copy_function=shutil.copyfile)
    shutil.rmtree(folder)


def coco(path, lefts_by_image, name="car"):
    images = [{"id": i, "file_name": image} for i, image in enumerate(lefts_by_image)]
    rows = [
        {"id": i, "image_id": i, "category_id": 1, "bbox": [left, 5, 9, 9]}
        for i, left in enumerate(lefts_by_image.values())
    ]
    categories = [{"id": 1, "name": name}]
    return write(path, {"images": images, "annotations": rows, "categories": categories})


def test_a_folder_and_its_data_yaml_share_their_edits(data):
    assert lefts(data / "data.yaml") == EDITED
    assert change(data / "data.yaml", "b.png", labels=[]) == 2
    assert lefts(data) == EDITED | {"b.png": []}
    assert ids(data) == ids(data / "data.yaml")
    assert not open_dataset(data).notes


@pytest.mark.parametrize("move", [shutil.move, copy_and_delete])
@pytest.mark.parametrize("opened_as", ["", "data.yaml"])
def test_edits_ids_and_the_library_follow_a_moved_folder(data, tmp_path, move, opened_as):
    name = add_dataset(data)
    before = open_dataset(data)
    move(data, tmp_path / "moved")
    assert lefts(tmp_path / "moved" / opened_as) == EDITED
    assert library()[name].path == str(tmp_path / "moved")
    for source in (name, before.id, data):
        after = open_dataset(source)
        assert (after.id, after.revision, after.notes) == (before.id, 1, [])
        assert [s.id for s in after.samples] == [s.id for s in before.samples]
    assert lefts(data, 0) == UNEDITED


def test_each_library_entry_of_a_moved_folder_follows_to_its_own_new_path(tmp_path):
    folder = yolo_folder(tmp_path / "data")
    parts = ("images", "", "data.yaml")
    names = [add_dataset(folder / part) for part in parts]
    moved = folder.rename(tmp_path / "moved")
    open_dataset(moved)
    assert [library()[name].path for name in names] == [str(moved / part) for part in parts]


def test_a_copy_has_edits_of_its_own_also_when_both_are_moved(tmp_path):
    original = yolo_folder(tmp_path / "project/original")
    open_dataset(original)
    copy = shutil.copytree(original, tmp_path / "project/copy")
    change(original, "a.png", labels=[label(1)])
    change(copy, "b.png", labels=[])
    (tmp_path / "project").rename(tmp_path / "archive")
    assert lefts(tmp_path / "archive/copy") == UNEDITED | {"b.png": []}
    assert lefts(tmp_path / "archive/original") == EDITED


def test_a_copy_that_was_taken_for_a_move_leaves_the_original_its_edits(data, tmp_path):
    copy = shutil.copytree(data, tmp_path / "copy")
    data.rename(tmp_path / "unplugged")
    change(copy, "b.png", labels=[])
    (tmp_path / "unplugged").rename(data)
    restart()
    assert lefts(data) == EDITED
    assert lefts(copy) == EDITED | {"b.png": []}


@pytest.mark.parametrize("first", ["data", "moved"])
def test_edits_follow_a_move_although_other_images_take_the_old_place(data, tmp_path, first):
    data.rename(tmp_path / "moved")
    yolo_folder(data, "xyz")
    for image in (data / "images").iterdir():
        blank(image, (200, 77))
    open_dataset(tmp_path / first)
    assert lefts(tmp_path / "moved") == EDITED
    assert list(lefts(data).values()) == [[90]] * 3


def test_a_running_studio_follows_a_folder_that_is_moved_away_and_back(data, tmp_path):
    name = add_dataset(data)
    open_dataset(data.rename(tmp_path / "away"))
    (tmp_path / "away").rename(data)
    assert lefts(data) == EDITED == lefts(name)


def test_a_running_studio_keeps_a_returning_original_apart_from_its_copy(data, tmp_path):
    copy = shutil.copytree(data, tmp_path / "copy")
    data.rename(tmp_path / "unplugged")
    change(copy, "b.png", labels=[])
    (tmp_path / "unplugged").rename(data)
    assert lefts(data) == EDITED


def test_opening_waits_for_another_process_that_collects_fiftyones_edits(data, home):
    write(home / "mongodb/data/WiredTiger", "")
    with ThreadPoolExecutor() as pool:
        with FileLock(home / "mongodb/collect.lock"), owner_lock():
            second = pool.submit(open_dataset, data)
            assert not wait([second], timeout=0.3).done
            saved_marker().touch()
        assert second.result().revision == 1


def test_a_folder_that_is_given_a_deleted_ones_name_brings_its_edits(data, tmp_path):
    old = yolo_folder(tmp_path / "old", "xy")
    change(old, "x.png", labels=[])
    shutil.rmtree(old)
    data.rename(old)
    assert lefts(old) == EDITED


def test_other_tiles_of_the_same_names_and_size_are_no_move(tmp_path):
    for name in "ab":
        blank(tmp_path / f"first/{name}.bmp")
    change(tmp_path / "first", "a.bmp", done=True)
    shutil.rmtree(tmp_path / "first")
    for name in "ab":
        blank(tmp_path / f"second/{name}.bmp")
    assert open_dataset(tmp_path / "second").revision == 0


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.permutations("abcde"))
def test_ids_and_edits_follow_any_renaming(tmp_path_factory, names):
    folder = yolo_folder(tmp_path_factory.mktemp("renamed"))
    change(folder, "a.png", labels=[label(1)])
    before = ids(folder)
    for old in "abc":
        rename(folder, old, f"{old}-")
    for old, new in zip("abc", names, strict=False):
        rename(folder, f"{old}-", new)
    new_names = {f"{old}.png": f"{new}.png" for old, new in zip("abc", names, strict=False)}
    assert ids(folder) == {new_names[name]: id for name, id in before.items()}
    assert lefts(folder) == {new_names[name]: left for name, left in EDITED.items()}
    assert not open_dataset(folder).notes


def test_a_duplicate_of_an_edited_image_takes_nothing_from_it(data):
    for name in ("images/{}.png", "labels/{}.txt"):
        shutil.copy2(data / name.format("a"), data / name.format("0"))
    assert lefts(data) == EDITED | {"0.png": [90]}


def test_the_edit_of_a_missing_image_is_named_and_waits_for_it(data, tmp_path):
    (data / "images/a.png").rename(tmp_path / "a.png")
    assert any("1 missing image" in note for note in open_dataset(data).notes)
    shutil.copyfile(tmp_path / "a.png", data / "images/a.png")
    assert lefts(data) == EDITED
    (data / "images/a.png").unlink()
    nadir("edits", data, "--use-files")
    assert not any("missing image" in note for note in open_dataset(data).notes)


OUTSIDE_CHANGES = {
    "was replaced": (lambda data: blank(data / "images/a.png", (200, 120)), [90]),
    "changed outside": (lambda data: write(data / "labels/a.txt", MOVED_CAR), [50]),
    "is gone": (lambda data: (data / "labels/a.txt").unlink(), []),
}


@pytest.mark.parametrize("words", OUTSIDE_CHANGES)
@pytest.mark.parametrize("choice", ["--keep", "--use-files"])
def test_a_change_outside_is_told_until_the_user_chooses(data, words, choice):
    alter, in_files = OUTSIDE_CHANGES[words]
    alter(data)
    change(data, "a.png", labels=[label(2)])
    restart()
    assert any("a.png" in note and "nadir edits" in note for note in open_dataset(data).notes)
    assert words in nadir("edits", data).out
    nadir("edits", data, choice, "--image", "a.png")
    assert lefts(data)["a.png"] == ([2] if choice == "--keep" else in_files)
    assert not open_dataset(data).outdated
    assert lefts(data, 2)["a.png"] == [2]

    write(data / "labels/a.txt", "0 0.2 0.5 0.1 0.1\n")
    assert lefts(data)["a.png"] == ([2] if choice == "--keep" else [30])
    assert bool(open_dataset(data).outdated) == (choice == "--keep")


def test_a_file_that_changes_under_the_open_editor_is_told_too(data):
    seen = editing.files_version(open_dataset(data), "b.png")
    write(data / "labels/b.txt", MOVED_CAR)
    editing.save(open_dataset(data), "b.png", Edit([label(3)], True), 0, seen=seen)
    assert list(open_dataset(data).outdated) == ["b.png"]


def test_only_the_images_whose_labels_changed_in_a_coco_file_are_told(tmp_path):
    for name in "ab":
        blank(tmp_path / f"images/{name}.png")
    file = coco(tmp_path / "labels.json", {"a.png": 20, "b.png": 20})
    for name in ("a.png", "b.png"):
        change(tmp_path, name, labels=[label(1)])
    coco(file, {"b.png": 30, "a.png": 20}, name="auto")
    assert list(open_dataset(file).outdated) == ["b.png"]
    assert open_dataset(tmp_path).classes == ["auto"]


def test_a_converted_copy_of_the_labels_is_no_change_until_it_is_changed(tmp_path):
    blank(tmp_path / "images/a.png")
    write(tmp_path / "annotations/a.txt", "20,5,9,9,1,4,0,1\n")
    file = coco(tmp_path / "converted.json", {"a.png": 20})
    change(file, "a.png", labels=[label(1)])
    assert lefts(tmp_path) == {"a.png": [1]}
    assert not open_dataset(tmp_path).outdated
    time.sleep(0.02)
    write(tmp_path / "annotations/a.txt", "20,5,9,9,1,4,0,2\n")
    assert list(open_dataset(tmp_path).outdated) == ["a.png"]


def test_an_image_renamed_in_another_splits_file_is_not_missing(tmp_path):
    for name in "ab":
        blank(tmp_path / f"images/{name}.png")
    train = coco(tmp_path / "train.json", {"a.png": 20})
    val = coco(tmp_path / "val.json", {"b.png": 20})
    change(val, "b.png", labels=[label(1)])
    (tmp_path / "images/b.png").rename(tmp_path / "images/c.png")
    assert lefts(coco(val, {"c.png": 20})) == {"c.png": [1]}
    assert lefts(tmp_path) == {"a.png": [20], "c.png": [1]}
    assert not any("missing image" in note for note in open_dataset(train).notes)


def test_two_coco_files_of_one_image_keep_their_labels_apart(tmp_path):
    blank(tmp_path / "images/a.png")
    first = coco(tmp_path / "first.json", {"a.png": 20})
    second = coco(tmp_path / "second.json", {"a.png": 30})
    change(first, "a.png", labels=[label(1)])
    assert lefts(second) == {"a.png": [30]}
    assert lefts(first.rename(tmp_path / "renamed.json")) == {"a.png": [1]}


@pytest.mark.parametrize(
    ("names", "classes", "edited"),
    [
        ("auto, van", ["auto", "van", "bus"], ["auto", "bus"]),
        ("auto, van, ship", ["auto", "van", "ship", "bus"], ["auto", "bus"]),
        ("car, bus", ["car", "bus"], ["car", "bus"]),
        ("van, car", ["van", "car", "bus"], ["car", "bus"]),
    ],
)
def test_a_class_renamed_in_data_yaml_stays_one_class(data, names, classes, edited):
    bus = name_class(open_dataset(data), "bus")
    change(data, "a.png", labels=[label(1), label(2, bus)])
    write(data / "data.yaml", f"train: images\nval: images\nnames: [{names}]\n")
    for source in (data / "data.yaml", data):
        change(source, "a.png", done=True)
        dataset = open_dataset(source)
        assert dataset.classes == classes
        assert [classes[i] for i in dataset.sample("a.png").labels.class_id] == edited
        # Swapped names change what the unchanged label file means.
        assert bool(dataset.outdated) == (names == "van, car")


def test_a_large_dataset_is_browsed_without_waiting_but_never_scored_stale(data, monkeypatch):
    monkeypatch.setattr(opening, "FEW_FILES", 0)
    monkeypatch.setattr(opening, "QUICK_CHECK", 0)
    monkeypatch.setattr(opening, "CHECKING_SHARE", 1e-9)
    open_dataset(data)
    before = (data / "labels/b.txt").stat()
    write(data / "labels/b.txt", MOVED_CAR)
    os.utime(data / "labels/b.txt", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert round(browse_dataset(data, "c.png").sample("b.png").labels.xyxy[0, 0]) == 90
    assert lefts(data)["b.png"] == [50]
    write(data / "labels/c.txt", MOVED_CAR)
    assert round(browse_dataset(data, "c.png").sample("c.png").labels.xyxy[0, 0]) == 50


def test_reopening_reads_and_hashes_nothing_until_the_readers_change(sample, monkeypatch):
    def described(dataset):
        return [
            (s.name, s.path, s.label_file, s.split, s.size, s.content_hash, repr(list(s.labels)))
            for s in dataset.samples
        ]

    expected = described(read_dataset(sample))
    with monkeypatch.context() as patch:
        patch.setattr(file_facts, "content_hash", None)
        first = open_dataset(sample)
    assert described(first) == expected
    restart()
    file_facts._read.cache_clear()
    for module, name in ((opening, "read_dataset"), (file_facts, "content_hash")):
        monkeypatch.setattr(module, name, None)
    monkeypatch.setattr(file_facts, "image_size", None)
    again = open_dataset(sample)
    assert described(again) == expected
    sent = pickle.loads(pickle.dumps([replace(each) for each in again.samples]))
    assert described(replace(again, samples=sent)) == expected
    monkeypatch.setattr(opening, "readers_version", lambda: "newer")
    with pytest.raises(TypeError, match="not callable"):
        open_dataset(sample)


def test_a_slow_dataset_keeps_no_other_waiting(data, sample, monkeypatch):
    reading = Event()
    other_is_open = Event()

    def read_slowly(path):
        if path == sample:
            reading.set()
            assert other_is_open.wait(30)
        return read_dataset(path)

    monkeypatch.setattr(opening, "read_dataset", read_slowly)
    write(data / "labels/b.txt", MOVED_CAR)
    slow = ThreadPoolExecutor(1).submit(open_dataset, sample)
    assert reading.wait(30)
    open_dataset(data)
    other_is_open.set()
    assert len(slow.result().samples) == 6


@pytest.mark.parametrize("content", [b"", b"\x00damaged" * 500, b"[]"])
def test_a_damaged_index_is_rebuilt_without_losing_an_edit(data, tmp_path, home, content):
    moved = data.rename(tmp_path / "moved")
    rename(moved, "a", "z")
    before = open_dataset(moved)
    for file in [*home.glob("index/**/*.json"), *home.glob("cache/datasets/*")]:
        file.write_bytes(content)
    restart()
    assert lefts(moved) == {"b.png": [90], "c.png": [90], "z.png": [1]}
    assert open_dataset(moved).id == before.id


@pytest.mark.parametrize("content", [b"", b"\x00damaged" * 500])
def test_damaged_edits_are_named_with_the_remedy(data, sample, home, content):
    [file] = home.glob("labels/*.sqlite")
    backup = file.read_bytes()
    file.write_bytes(content)
    message = nadir("edits", data, status=1).err
    assert str(file) in message and "restore it from a backup, or move it away" in message
    assert open_dataset(sample).revision == 0
    file.unlink()
    assert lefts(data) == UNEDITED
    file.write_bytes(backup)
    assert lefts(data) == EDITED


@pytest.mark.parametrize("content", ["", "[]", '{"format_version": 1, "datasets": [{"name": 1}]}'])
def test_a_damaged_library_is_named_and_left_as_it_is(data, home, content):
    file = write(home / "datasets.json", content)
    with pytest.raises(NadirError, match=r"datasets\.json.* is damaged; restore it"):
        add_dataset(data)
    assert file.read_text() == content
    assert lefts(data) == EDITED


def test_a_label_that_was_read_can_be_saved_whatever_its_truncation(tmp_path):
    blank(tmp_path / "images/a.png")
    file = coco(tmp_path / "labels.json", {"a.png": 20})
    file.write_text(file.read_text().replace('"bbox"', '"attributes": {"truncation": 30}, "bbox"'))
    [read] = editing.load(open_dataset(tmp_path), "a.png")[0].labels
    change(tmp_path, "a.png", labels=[read, label(1)])
    assert lefts(tmp_path) == {"a.png": [20, 1]}
