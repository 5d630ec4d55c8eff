"""The general formats, in the layouts that other tools export."""

import pytest

from studio import NadirError
from studio.datasets.labels import Role
from studio.formats.read_dataset import read_dataset
from tests.helpers import blank, turned_exif, write

BOX = [20, 10, 60, 40]
YOLO_ROW = "1 0.2 0.25 0.2 0.3"


def named(dataset):
    return {
        s.name: [(dataset.classes[x.class_id], [round(v, 3) for v in x.xyxy]) for x in s.labels]
        for s in dataset.samples
    }


def coco(image_id=1, ids=(1, 2), file_name="a.jpg", size=(200, 100), **annotation):
    return {
        "images": [{"id": image_id, "file_name": file_name, "width": size[0], "height": size[1]}],
        "categories": [{"id": ids[1], "name": "van"}, {"id": ids[0], "name": "car"}],
        "annotations": [
            {"id": 1, "image_id": image_id, "category_id": ids[1], "bbox": [20, 10, 40, 30]}
            | annotation
        ],
    }


@pytest.mark.parametrize(
    "document",
    [
        coco(),
        coco(0, (0, 1)),
        coco(77, (3, 90)),
        coco("first", ("x", "y")),
        coco(category_id="2"),
        coco(bbox=[], segmentation=[[20, 10, 60, 15, 30, 40]]),
        coco(file_name="C:\\photos\\a.jpg"),
        coco(file_name="../../a.jpg"),
        coco(size=(0, 0)),
    ],
    ids=[
        "plain",
        "from 0",
        "gaps",
        "strings",
        "mixed",
        "polygon",
        "Windows path",
        "parent path",
        "no size",
    ],
)
def test_coco_however_it_numbers_and_names(tmp_path, document):
    blank(tmp_path / "images/a.jpg")
    write(tmp_path / "annotations/instances.json", document)
    for path in (tmp_path, tmp_path / "annotations/instances.json"):
        assert named(read_dataset(path)) == {"a.jpg": [("van", BOX)]}


def test_coco_crowds_and_cvat_attributes(tmp_path):
    blank(tmp_path / "images/default/a.jpg")
    write(
        tmp_path / "annotations/instances_default.json",
        coco(iscrowd=1, attributes={"occluded": True}),
    )
    [label] = read_dataset(tmp_path).samples[0].labels
    assert (label.role, label.occlusion) == (Role.CROWD, 1)


def test_roboflows_coco_splits_reuse_ids_and_names(tmp_path):
    for split, ids in (("train", (1, 2)), ("valid", (2, 1))):
        blank(tmp_path / split / "a.jpg")
        write(tmp_path / split / "_annotations.coco.json", coco(0, ids))
    dataset = read_dataset(tmp_path)
    assert named(dataset) == {"train/a.jpg": [("van", BOX)], "valid/a.jpg": [("van", BOX)]}
    assert ([sample.split for sample in dataset.samples], dataset.scored_split) == (
        ["train", "val"],
        "val",
    )


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (coco(category_id=9), "annotation 1: category 9"),
        (coco(size=(400, 200)), "a.jpg is 200×100, but its labels were drawn at 400×200"),
        (coco(file_name="../secret.jpg"), "is not in the dataset's folder"),
        ('{"images": [], "categories": [', "labels.json is not valid JSON"),
        ('{"images": [{"id": 1', "labels.json is not valid JSON"),
        ("", "labels.json is not valid JSON"),
    ],
)
def test_coco_that_cannot_be_trusted_names_the_cause(tmp_path, document, message):
    blank(tmp_path / "secret.jpg")
    blank(tmp_path / "data/a.jpg")
    with pytest.raises(NadirError, match=message):
        read_dataset(write(tmp_path / "data/labels.json", document))


@pytest.mark.parametrize(
    ("orientation", "size", "expected"),
    [(6, (100, 200), BOX), (6, (200, 100), [60, 20, 90, 60]), (8, (200, 100), [10, 140, 40, 180])],
)
def test_labels_line_up_with_a_rotated_photo_whichever_way_the_tool_saw_it(
    tmp_path, orientation, size, expected
):
    blank(tmp_path / "a.jpg", exif=turned_exif(orientation))
    write(tmp_path / "labels.json", coco(size=size))
    assert named(read_dataset(tmp_path)) == {"a.jpg": [("van", expected)]}


@pytest.mark.parametrize(
    "row",
    [
        YOLO_ROW,
        f"{YOLO_ROW} 0.87",
        "1.0\t0.2\t0.25\t0.2\t0.3\r\n\r\n",
        "1 0.1 0.1 0.3 0.2 0.2 0.4",
        "1 0.2 0.1 0.3 0.2 0.2 0.4 0.1 0.3",
    ],
    ids=["box", "confidence", "tabs", "polygon", "oriented"],
)
def test_yolo_rows(tmp_path, row):
    blank(tmp_path / "images/a.jpg")
    write(tmp_path / "labels/a.txt", row)
    write(tmp_path / "data.yaml", "names: [car, van]")
    assert named(read_dataset(tmp_path)) == {"a.jpg": [("van", BOX)]}


@pytest.mark.parametrize(
    ("image", "label", "names_file", "names"),
    [
        (
            "images/val/a.jpg",
            "labels/val/a.txt",
            "streets.yaml",
            "val: images/val\nnames: {1: van, 0: no}",
        ),
        (
            "valid/images/a.jpg",
            "valid/labels/a.txt",
            "data.yaml",
            "val: ../valid/images\nnc: 2\nnames: ['car', 'van']",
        ),
        ("obj_train_data/a.jpg", "obj_train_data/a.txt", "obj.names", "car\r\nvan\r\n"),
        ("a.jpg", "a.txt", "classes.txt", "car\nvan"),
    ],
    ids=["Ultralytics", "Roboflow", "CVAT", "labelImg"],
)
def test_yolo_layouts(tmp_path, image, label, names_file, names):
    blank(tmp_path / image)
    write(tmp_path / label, YOLO_ROW)
    write(tmp_path / names_file, names)
    dataset = read_dataset(tmp_path)
    assert (dataset.format, list(named(dataset).values())) == ("yolo", [[("van", BOX)]])


@pytest.mark.parametrize("up", ["", "../"], ids=["Ultralytics", "Roboflow"])
def test_a_data_yaml_says_which_images_are_scored(tmp_path, up):
    for folder in ("day", "night"):
        blank(tmp_path / f"images/{folder}/a.jpg")
        write(tmp_path / f"labels/{folder}/a.txt", YOLO_ROW)
    dataset = read_dataset(
        write(tmp_path / "data.yaml", f"train: images/day\nval: [{up}images/night]\nnames: [a, b]")
    )
    assert [sample.name for sample in dataset.samples if sample.split == dataset.scored_split] == [
        "night/a.jpg"
    ]


@pytest.mark.parametrize(
    ("row", "names", "message"),
    [
        ("5 0.2 0.25 0.2 0.3", "names: [a]", "line 1: class 5"),
        ("0 20 10 60 40", "names: [a]", "looks like pixels"),
        (YOLO_ROW, "", "add a data.yaml"),
    ],
)
def test_yolo_that_cannot_be_trusted_names_the_cause(tmp_path, row, names, message):
    blank(tmp_path / "data/images/a.jpg")
    write(tmp_path / "data/labels/a.txt", row)
    write(tmp_path / "data/settings.yaml", names)
    with pytest.raises(NadirError, match=message):
        read_dataset(tmp_path / "data")


@pytest.mark.parametrize(
    ("image", "label"), [("JPEGImages/a.jpg", "Annotations/a.xml"), ("a.jpg", "a.xml")]
)
def test_voc_counts_pixels_from_one(tmp_path, image, label):
    blank(tmp_path / image)
    sides = "<xmin>21</xmin><ymin>11</ymin><xmax>60.0</xmax><ymax>40</ymax>"
    write(
        tmp_path / label,
        f"<annotation><object><name>R&amp;D</name><difficult>1</difficult><bndbox>{sides}</bndbox></object></annotation>",
    )
    dataset = read_dataset(tmp_path)
    assert (dataset.format, named(dataset)) == ("voc", {"a.jpg": [("R&D", BOX)]})
    assert dataset.samples[0].labels.role[0] == Role.DIFFICULT
