"""Writing datasets: what comes back, what is lost, and whether other tools can read it."""

import numpy as np
import pytest
import supervision as sv
from PIL import Image
from pycocotools.coco import COCO

from studio import export_dataset, open_dataset
from tests.helpers import SAMPLE, blank, nadir, one_per_clip, subset, turned_exif, write


def convert(source, format, out, *options):
    return nadir("convert", source, "--format", format, "--out", out, *options).out


def test_visdrone_through_coco_returns_every_row(shared, tmp_path):
    train = shared / "data/visdrone/train"
    source = subset(train, tmp_path / "source", one_per_clip(train, 84))
    assert "cannot hold" not in convert(source, "coco", tmp_path / "coco")
    convert(tmp_path / "coco", "visdrone", tmp_path / "back")
    rows = {
        f.name: [row.rstrip(",") for row in f.read_text().split()]
        for f in (source / "annotations").iterdir()
    }
    assert {row.split(",")[5] for own in rows.values() for row in own} >= {"0", "11"}
    assert {
        f.name: f.read_text().split() for f in (tmp_path / "back/annotations").iterdir()
    } == rows
    assert "Tianjin University" in open_dataset(tmp_path / "back").terms


def test_dota_through_coco_keeps_its_corners_and_flags(shared, tmp_path):
    convert(shared / "data/dota", "coco", tmp_path / "coco")
    convert(tmp_path / "coco", "dota", tmp_path / "back")
    for before, after in zip(
        *(open_dataset(path).samples for path in (shared / "data/dota", tmp_path / "back")),
        strict=True,
    ):
        assert np.array_equal(before.labels.corners, after.labels.corners)
        assert np.array_equal(before.labels.role, after.labels.role)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("format", ["visdrone", "coco", "yolo", "voc", "dota"])
def test_random_boxes_survive_a_round_trip(tmp_path, format, seed):
    random = np.random.default_rng(seed)
    for i in range(4):
        blank(tmp_path / f"in/images/{i}.jpg", tuple(random.integers(300, 900, 2)))
        rows = [
            [
                *random.uniform(0, 200, 2).round(2),
                *random.uniform(1, 99, 2).round(2),
                1,
                random.integers(1, 11),
                0,
                0,
            ]
            for _ in range(7 * i)
        ]
        write(
            tmp_path / f"in/annotations/{i}.txt", "\n".join(",".join(map(str, row)) for row in rows)
        )
    before = open_dataset(tmp_path / "in")
    export_dataset(before, format, tmp_path / "out")
    after = open_dataset(tmp_path / "out")
    assert after.format == format
    for old, new in zip(before.samples, after.samples, strict=True):
        assert new.labels.xyxy == pytest.approx(old.labels.xyxy, abs=0.001)
        assert [after.classes[i] for i in new.labels.class_id] == [
            before.classes[i] for i in old.labels.class_id
        ]


def test_what_a_format_cannot_hold_is_counted(tmp_path):
    blank(tmp_path / "in/images/a.jpg")
    write(
        tmp_path / "in/annotations/a.txt",
        "1,1,9,9,1,4,0,2\n1,1,9,9,0,0,0,0\n9,9,9,9,0,0,0,0\n1,1,9,9,0,11,0,0",
    )
    report = convert(tmp_path / "in", "yolo", tmp_path / "out")
    assert all(
        loss in report for loss in ("ignored regions: 2 boxes", "others: 1 box", "occlusion: 1 box")
    )
    assert (
        "is not empty"
        in nadir(
            "convert", tmp_path / "in", "--format", "yolo", "--out", tmp_path / "in", status=1
        ).err
    )


@pytest.mark.parametrize("format", ["visdrone", "coco", "yolo", "voc", "dota"])
def test_a_split_keeps_each_clip_on_one_side(tmp_path, format):
    for clip in range(10):
        for frame in range(3):
            stem = f"{clip:07}_{frame:05}_d_0000001"
            blank(tmp_path / f"in/images/{stem}.jpg")
            write(tmp_path / f"in/annotations/{stem}.txt", "1,1,9,9,1,4,0,0")
    convert(tmp_path / "in", format, tmp_path / "out", "--validation", 0.2)
    samples = open_dataset(tmp_path / "out").samples
    train, val = (
        {sample.clip for sample in samples if sample.split == split} for split in ("train", "val")
    )
    assert (len(samples), len(train), len(val), train & val) == (30, 8, 2, set())


def test_a_rotated_photo_is_exported_upright(tmp_path):
    blank(tmp_path / "in/images/a.jpg", (200, 100), exif=turned_exif())
    write(tmp_path / "in/annotations/a.txt", "10,150,20,20,1,4,0,0")
    convert(tmp_path / "in", "yolo", tmp_path / "out")
    with Image.open(tmp_path / "out/images/a.jpg") as image:
        assert image.size == (100, 200) and not image.getexif()
    assert (tmp_path / "out/labels/a.txt").read_text() == "3 0.2 0.8 0.2 0.1\n"


def test_supervision_and_pycocotools_read_what_we_write(tmp_path):
    dataset = open_dataset(SAMPLE)
    coco, yolo, voc = (tmp_path / format for format in ("coco", "yolo", "voc"))
    for folder in (coco, yolo, voc):
        export_dataset(dataset, folder.name, folder)
    first = dataset.samples[0]
    for theirs in (
        sv.DetectionDataset.from_coco(str(coco / "images"), str(coco / "annotations.json")),
        sv.DetectionDataset.from_yolo(
            str(yolo / "images"), str(yolo / "labels"), str(yolo / "data.yaml")
        ),
        sv.DetectionDataset.from_pascal_voc(str(voc / "JPEGImages"), str(voc / "Annotations")),
    ):
        found = next(
            boxes for path, boxes in theirs.annotations.items() if path.endswith(first.name)
        )
        # supervision takes VOC's last pixel for the box's edge, one short of it.
        assert found.xyxy == pytest.approx(first.labels.xyxy, abs=1.001)
        assert [theirs.classes[i] for i in found.class_id] == [
            dataset.classes[i] for i in first.labels.class_id
        ]
    assert len(COCO(coco / "annotations.json").anns) == sum(
        len(sample.labels) for sample in dataset.samples
    )
