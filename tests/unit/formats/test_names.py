"""File names as they really come. No image is dropped or overwritten."""

import shutil
import zipfile

import pytest
from PIL import Image

from studio import NadirError, open_dataset
from studio.datasets.splits import grouped
from tests.helpers import blank, nadir, painted, read_csv, write

NAMES = [
    "A.JPG",
    "with space.png",
    "航拍.jpg",
    "day/x.jpg",
    "night/x.jpg",
    "y.jpg",
    "y.png",
    "=1+1.png",
]
LITTER = ["__MACOSX/images/._A.JPG", "images/._A.JPG", "images/Thumbs.db", ".DS_Store"]


@pytest.fixture
def data(tmp_path):
    """Each image holds one red box, at a place of its own."""
    root = tmp_path / "top"
    for i, name in enumerate(NAMES):
        Image.fromarray(painted((200, 96), [(16 * i, 16, 16 * i + 32, 48)])).save(
            blank(root / "images" / name), quality=99, subsampling=0
        )
        stem = name if name.startswith("y.") else name.rpartition(".")[0]
        write(
            root / "labelTxt" / f"{stem}.txt",
            f"{16 * i} 16 {16 * i + 32} 16 {16 * i + 32} 48 {16 * i} 48 red 0",
        )
    for name in LITTER:
        write(root / name, b"\x00\x05\x16\x07")
    return root


def lefts(dataset):
    return {sample.name: sample.labels.xyxy[0, 0] for sample in dataset.samples}


def test_each_image_gets_its_own_labels_also_from_a_zip_with_a_top_folder(data, tmp_path):
    archive = shutil.make_archive(tmp_path / "packed", "zip", tmp_path, "top")
    for source in (data, archive):
        dataset = open_dataset(source)
        assert (lefts(dataset), dataset.skipped) == (
            {name: 16 * i for i, name in enumerate(NAMES)},
            [],
        )


def test_a_zip_from_macos_keeps_its_chinese_names(tmp_path):
    """Its names are UTF-8 without the flag that says so, which `zipfile` would always set."""
    with zipfile.ZipFile(archive := tmp_path / "mac.zip", "w") as file:
        file.write(blank(tmp_path / "a.jpg"), "PLACES.jpg")
    archive.write_bytes(archive.read_bytes().replace(b"PLACES", "航拍".encode()))
    assert list(open_dataset(archive).by_name) == ["航拍.jpg"]


@pytest.mark.parametrize("format", ["dota", "coco", "yolo"])
def test_each_image_gets_its_own_results(data, blobs, tmp_path, format):
    nadir(
        "detect", data / "images", "--model", blobs, "--out", tmp_path / "found", "--format", format
    )
    result = nadir("evaluate", data, tmp_path / "found", "--json").json
    assert (result["images"], result["metrics"]["AP"]) == (len(NAMES), 100)


def test_each_image_gets_its_own_preview_and_a_name_is_no_formula(data, blobs, tmp_path):
    nadir("detect", data, "--model", blobs, "--out", tmp_path / "found")
    assert len(list((tmp_path / "found/previews").rglob("*.jpg"))) == len(NAMES)
    assert {row["image"] for row in read_csv(tmp_path / "found/detections.csv")} == {
        *NAMES[:-1],
        "'=1+1.png",
    }


@pytest.mark.parametrize("format", ["visdrone", "coco", "yolo", "voc", "dota"])
def test_each_image_is_exported(data, tmp_path, format):
    nadir("convert", data, "--format", format, "--out", tmp_path / "out")
    assert sorted(lefts(open_dataset(tmp_path / "out")).values()) == pytest.approx(
        [16 * i for i in range(len(NAMES))], abs=0.01
    )


def test_one_label_file_for_two_images_is_ambiguous(data):
    (data / "labelTxt/y.jpg.txt").rename(data / "labelTxt/y.txt")
    assert open_dataset(data).skipped == [
        "y.txt could label y.jpg or another image of that stem; name it y.jpg.txt."
    ]


def test_a_folder_without_labels_opens_but_cannot_be_scored(data, blobs):
    assert open_dataset(data / "images").format == "folder"
    assert "no labelled images" in nadir("evaluate", data / "images", blobs, status=1).err


def test_what_a_clip_is(tmp_path):
    for name in (
        "a/0000001_02999_d_0000005",
        "a/0000001_03499_d_0000006",
        "b/DJI_0001",
        "b/DJI_0002",
    ):
        blank(tmp_path / f"{name}.jpg")
    dataset = open_dataset(tmp_path)
    assert [s.clip for s in dataset.samples] == [
        "0000001",
        "0000001",
        "b/DJI_0001.jpg",
        "b/DJI_0002.jpg",
    ]
    assert [s.clip for s in grouped(dataset, "folder").samples] == ["a/", "a/", "b/", "b/"]
    assert [s.clip for s in grouped(dataset, r"/(\w+?)_").samples] == [
        "0000001",
        "0000001",
        "DJI",
        "DJI",
    ]
    with pytest.raises(NadirError, match="finds no clip"):
        grouped(dataset, "DJI")
