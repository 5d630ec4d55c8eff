"""A data.yaml says which images belong to a dataset, wherever it was written."""

import pytest

from studio import NadirError
from studio.formats.read_dataset import list_dataset, places_read, read_dataset
from tests.helpers import write
from tests.unit.formats.labelled import CAR, YOLO, boxes, folder

SITES = ("north", "south", "spare")


@pytest.fixture
def data(tmp_path):
    files = {f"labels/{site}/a.txt": YOLO for site in SITES}
    files |= {"train.txt": "./images/north/a.jpg\n", "val.txt": "C:\\set\\images\\south\\A.jpg\n"}
    return folder(tmp_path / "set", files, [f"images/{site}/a.jpg" for site in SITES])


def splits(dataset):
    return {sample.path.parent.name: sample.split for sample in dataset.samples}


@pytest.mark.parametrize(
    ("place", "settings"),
    [
        ("set", "train: images\\north\nval: [Images/South]\ntest:"),
        ("set", "path: ../datasets/set\ntrain: images/north\nval: images/south"),
        ("set", "path: D:\\set\ntrain: train.txt\nvalid: val.txt"),
        ("set", "train: /content/set/images/north\nval: /content/set/val.txt"),
        ("set", "train: ../renamed/images/north/\nval: ./data/set/val.txt"),
        (".", "path: set\ntrain: train.txt\nval: val.txt"),
        ("cfg", "path: ../set\ntrain: images/north\nval: images/south"),
        ("cfg", "path: /content/set\ntrain: train.txt\nval: val.txt"),
        ("cfg", "train: {set}/images/north\nval: {set}/images/south"),
    ],
)
def test_only_the_listed_images_belong(data, tmp_path, place, settings):
    file = write(tmp_path / place / "data.yaml", settings.format(set=data) + "\nnames: [car]")
    for source in (file, file.parent):
        dataset = read_dataset(source)
        assert (splits(dataset), dataset.skipped) == ({"north": "train", "south": "val"}, [])
        assert list(boxes(dataset).values()) == [CAR, CAR]
        used = {file, *(path for s in dataset.samples for path in (s.path, s.label_file))}
        assert used <= set(list_dataset(source).files)
        assert source != file or len(list_dataset(source).images) == 2
        places = list(places_read(source))
        assert all(any(map(each.is_relative_to, places)) for each in list_dataset(source).files)


def test_a_list_outside_is_announced_before_it_is_read(tmp_path):
    secret = write(tmp_path / "secret.txt", b"\xff")
    file = write(tmp_path / "cfg/data.yaml", f"val: {secret}\nnames: [car]")
    assert any(place == secret for place in places_read(file))


def test_a_list_that_is_not_announced_is_not_read(data, tmp_path):
    secret = write(tmp_path / "secret.txt", "south/a.jpg\nprivate words")
    write(data / "data.yaml", "val: ../secret.txt\nnames: [car]")
    for source in (data, data / "labels/north/a.txt"):
        assert secret not in places_read(source)
        with pytest.raises(NadirError, match="lies in another folder"):
            read_dataset(source)


def test_a_copied_folder_is_read_in_place_of_the_original_that_it_names(data, tmp_path):
    settings = {"data.yaml": f"path: {data}\nval: images/north\nnames: [car]"}
    copy = folder(
        tmp_path / "copy", settings | {"labels/north/b.txt": YOLO}, ["images/north/b.jpg"]
    )
    assert list(read_dataset(copy).by_name) == ["north/b.jpg"]
    assert [s.path for s in read_dataset(copy / "data.yaml").samples] == [
        data / "images/north/a.jpg"
    ]


@pytest.mark.parametrize("entry", ["images/east", "east.txt", "/content/valid/images"])
def test_a_split_that_is_not_there_is_an_error(data, entry):
    write(data / "data.yaml", f"train: images/north\nval: {entry}\nnames: [car]")
    with pytest.raises(NadirError, match=f"The val split of data.yaml, {entry}, cannot be found"):
        read_dataset(data)


def test_a_missing_test_split_or_listed_image_is_named(data):
    write(data / "val.txt", "./images/south/a.jpg\n./images/south/b.jpg")
    write(data / "data.yaml", "val: val.txt\ntest: ../test/images\nnames: [car]")
    dataset = read_dataset(data)
    assert dataset.skipped == []
    assert dataset.notes == [
        "The test split of data.yaml, ../test/images, cannot be found.",
        "Listed in val.txt, but not in the folder: 1 image, such as ./images/south/b.jpg.",
        "In no split of data.yaml: 2 images, such as north/a.jpg.",
    ]


def test_a_path_is_not_shortened_to_what_two_splits_share(data):
    write(data / "data.yaml", "train: /north/images\nval: /south/images\nnames: [car]")
    with pytest.raises(NadirError, match="/north/images, cannot be found"):
        read_dataset(data)


def test_a_relative_path_that_exists_is_not_shortened(data, tmp_path):
    other = folder(tmp_path / "bench", {"labels/south/b.txt": YOLO}, ["images/south/b.jpg"])
    file = write(data / "data.yaml", "val: ../bench/images/south\nnames: [car]")
    assert [s.path for s in read_dataset(file).samples] == [other / "images/south/b.jpg"]


def test_a_file_that_only_mentions_names_gives_no_classes(data):
    write(data / "config.yaml", "filenames: [a.jpg]")
    write(data / "classes.txt", "car")
    assert read_dataset(data).classes == ["car"]


def test_two_files_of_equal_standing_are_a_question(data):
    write(data / "birds.yaml", "names: [gull]")
    write(data / "cars.yaml", "names: [car]")
    with pytest.raises(NadirError, match=r"birds\.yaml and cars\.yaml name different classes"):
        read_dataset(data)
    write(data / "data.yaml", "names: [deer]")
    assert read_dataset(data).classes == ["deer"]
    assert read_dataset(data / "birds.yaml").classes == ["gull"]


def test_one_split_takes_its_names_from_the_folder_above(tmp_path):
    names = write(tmp_path / "data.yaml", "train: train/images\nnames: [car]")
    valid = folder(tmp_path / "valid", {"labels/a.txt": YOLO})
    assert boxes(read_dataset(valid)) == {"a.jpg": CAR}
    assert names in list_dataset(valid).files and names in places_read(valid)
