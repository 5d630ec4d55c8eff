"""Formats are told by their content, and every file is either used or named."""

import unicodedata

import pytest

from studio import NadirError
from studio.formats.read_dataset import read_dataset
from tests.unit.formats.labelled import BOX, CAR, ONE_CAR, YOLO, boxes, coco, folder, read, voc

NAMES = {"classes.txt": "car"}
STRAYS = {
    "annotations/classes.txt": "sheep",
    "annotations/notes.txt": "Labelled in May.",
    "README.txt": "1 2 3 4 5",
    "args.yaml": "epochs: 3",
    "meta.json": {"categories": []},
    "flight.csv": "time,height\n0,40",
    "images/a.jpg.aux.xml": "<PAMDataset/>",
}


@pytest.mark.parametrize("format", ONE_CAR)
def test_each_format_is_read_among_stray_files(tmp_path, format):
    dataset = read(tmp_path, STRAYS | ONE_CAR[format])
    assert (dataset.format, boxes(dataset), dataset.skipped) == (format, {"a.jpg": CAR}, [])
    assert dataset.samples[0].label_file == tmp_path / next(iter(ONE_CAR[format]))


@pytest.mark.parametrize("format", ["visdrone", "dota", "yolo"])
@pytest.mark.parametrize("place", ["annotations", "labels", "labelTxt", "images", "gt"])
def test_a_folders_name_does_not_decide_the_format(tmp_path, format, place):
    dataset = read(tmp_path, NAMES | {f"{place}/a.txt": next(iter(ONE_CAR[format].values()))})
    assert (dataset.format, boxes(dataset)) == (format, {"a.jpg": CAR})


def test_two_readings_are_a_question_that_opening_a_file_answers(tmp_path):
    files = ONE_CAR["yolo"] | {"b.json": coco(bbox=[1, 1, 9, 9]), "xml/a.xml": voc(name="van")}
    with pytest.raises(NadirError, match=r"COCO labels \(b.json\) and different YOLO labels"):
        read(tmp_path, files)
    assert boxes(read_dataset(tmp_path / "b.json")) == {"a.jpg": [("car", [1, 1, 10, 10])]}
    assert boxes(read_dataset(tmp_path / "data.yaml")) == {"a.jpg": CAR}
    assert boxes(read_dataset(tmp_path / "labels/a.txt")) == {"a.jpg": CAR}


def test_a_converted_copy_yields_to_the_labels_that_say_more(tmp_path):
    rows = {"annotations/a.txt": "20,10,40,30,1,4,0,2\n0,0,9,9,0,0,0,0"}
    dataset = read(tmp_path, rows | ONE_CAR["yolo"])
    assert (dataset.format, dataset.notes) == (
        "visdrone",
        ["Read as VisDrone; the YOLO labels here are a copy."],
    )


def test_two_folders_of_one_format_are_a_question_too(tmp_path):
    files = {"Annotations/Upright/a.xml": voc(), "Annotations/Oriented/a.xml": voc(name="van")}
    with pytest.raises(NadirError, match="label the same image"):
        read(tmp_path, files)
    assert boxes(read_dataset(tmp_path / "Annotations/Upright/a.xml")) == {"a.jpg": CAR}


def test_predictions_within_a_dataset_are_not_its_labels(tmp_path):
    found = {
        "runs/predict/labels/b.txt": YOLO,
        "found.csv": "image,left,top,right,bottom,class,score\nb.jpg,1,1,9,9,car,0.5",
    }
    dataset = read(tmp_path, ONE_CAR["yolo"] | found, ["images/a.jpg", "images/b.jpg"])
    assert (boxes(dataset), dataset.skipped) == ({"a.jpg": CAR, "b.jpg": []}, [])
    assert all(name in " ".join(dataset.notes) for name in found)


@pytest.mark.parametrize(
    ("format", "name", "content"),
    [
        ("yolo", "labels/b.txt", "Car 0.00 0 -1.58 587 173 614 200"),
        ("yolo", "labels/b.txt", YOLO.encode("utf-16")),
        ("voc", "Annotations/b.xml", ""),
        ("voc", "Annotations/b.xml", "<HRSC_Image/>"),
        ("voc", "Annotations/b.xml", "<annotation><item><bndbox/></item></annotation>"),
        ("labelme", "images/b.json", ""),
    ],
)
def test_labels_that_are_not_understood_never_become_background(tmp_path, format, name, content):
    dataset = read(tmp_path, ONE_CAR[format] | {name: content}, ["images/a.jpg", "images/b.jpg"])
    [message] = dataset.skipped
    assert boxes(dataset) == {"a.jpg": CAR} and message.startswith(name.split("/")[1])


def test_an_unknown_format_is_named(tmp_path):
    with pytest.raises(NadirError, match=r"a\.txt is in no label format"):
        read(tmp_path / "kitti", {"labels/a.txt": "Car 0.00 0 -1.58 587 173 614 200"})
    beside = read(tmp_path / "beside", {"images/a.json": {"objects": []}})
    assert not beside.samples[0].done and "a.json is in no label format" in beside.skipped[0]


def test_files_without_a_partner_are_named(tmp_path):
    files = ONE_CAR["yolo"] | {"labels/gone.txt": YOLO, "demo.gif": "", "images/a.dng": ""}
    dataset = read(tmp_path / "yolo", files, ["images/a.jpg", "images/empty.jpg"])
    assert dataset.skipped == [] and len(dataset.notes) == 2
    assert "labels/gone.txt" in dataset.notes[0] and "demo.gif" in dataset.notes[1]
    [message] = read(tmp_path / "labelled", files | {"images/gone.heic": ""}).skipped
    assert message.startswith("images/gone.heic is in a format")
    unlisted = read(tmp_path / "coco", ONE_CAR["coco"], ["a.jpg", "b.jpg"])
    assert unlisted.notes == ["Not listed in instances.json: 1 image, such as b.jpg."]


@pytest.mark.parametrize(
    ("image", "label"),
    [
        ("IMG_007.jpg", "img 7.txt"),
        ("b.jpg", "0a1b2c3d-b.txt"),
        ("b_jpg.rf.5e.jpg", "b.txt"),
        ("val/dock.jpg", "val/0001.txt"),
    ],
)
def test_a_label_file_that_seems_misnamed_is_an_error(tmp_path, image, label):
    files = NAMES | {"labels/a.txt": YOLO, f"labels/{label}": YOLO}
    [message] = read(tmp_path, files, ["images/a.jpg", f"images/{image}"]).skipped
    assert message.startswith(f"labels/{label} has no image, and {image} has no label file")


def test_a_copy_may_be_partial_and_may_hold_the_splits(tmp_path):
    images = ["images/a.jpg", "images/b.jpg"]
    yolo = {"labels/a.txt": YOLO, "labels/b.txt": YOLO, "train.txt": "b.jpg", "val.txt": "a.jpg"}
    yolo["data.yaml"] = "train: train.txt\nval: val.txt\nnames: [car]"
    others = {"yolo": ONE_CAR["coco"], "voc": {f"Annotations/{x}.xml": voc() for x in "ab"}}
    for format, files in others.items():
        dataset = read(tmp_path / format, yolo | files, images)
        assert (dataset.format, [s.split for s in dataset.samples]) == (format, ["val", "train"])


def test_labels_that_lie_apart_yield_to_those_that_pair_by_folder(tmp_path):
    rows = ONE_CAR["dota"]["labelTxt/a.txt"]
    files = NAMES | {"labels/val/a.txt": YOLO, "labels/val_original/a.txt": rows}
    dataset = read(tmp_path, files, ["images/val/a.jpg"])
    assert dataset.format == "yolo" and "labels/val_original/a.txt" in dataset.notes[0]


def test_a_runs_plots_and_a_flights_log_are_no_part_of_a_dataset(tmp_path):
    images = ["images/a.jpg", "runs/detect/train/labels.jpg"]
    dataset = read(tmp_path / "runs", NAMES | {"labels/a.txt": YOLO}, images)
    assert boxes(dataset) == {"a.jpg": CAR} and "labels.jpg" in dataset.notes[0]
    plain = read(tmp_path / "plain", {"log.txt": "1 45.1 15.2 40.0 3.2"})
    assert (plain.format, plain.skipped) == ("folder", []) and "log.txt" in plain.notes[0]


def test_a_task_that_nobody_annotated_is_no_background(tmp_path):
    tasks = [{"image": "a.jpg", "annotation_id": 1}, {"image": "b.jpg"}]
    dataset = read(tmp_path, {"export.json": tasks}, ["a.jpg", "b.jpg"])
    assert [sample.done for sample in dataset.samples] == [True, False]


def test_a_class_name_is_preferred_to_its_number(tmp_path):
    rows = "image,label,class_name,xmin,ymin,xmax,ymax\na.jpg,0,car,20,10,60,40"
    assert boxes(read(tmp_path, {"boxes.csv": rows})) == {"a.jpg": CAR}


def test_a_rotation_beside_a_coco_bbox_is_applied(tmp_path):
    dataset = read(tmp_path, {"labels.json": coco(rotation=90)})
    assert boxes(dataset) == {"a.jpg": [("car", [25, 5, 55, 45])]}


def test_vocdevkit_has_masks_and_lists_for_each_year(tmp_path):
    files = {}
    images = ["VOC2007/SegmentationClass/a.png", "VOC2007/SegmentationObject/a.png"]
    for year, split in (("VOC2007", "val"), ("VOC2012", "train")):
        files |= {f"{year}/Annotations/a.xml": voc(), f"{year}/ImageSets/Main/{split}.txt": "a"}
        images.append(f"{year}/JPEGImages/a.jpg")
    dataset = read(tmp_path, files, images)
    assert [(s.name, s.split, len(s.labels)) for s in dataset.samples] == [
        ("VOC2007/a.jpg", "val", 1),
        ("VOC2012/a.jpg", "train", 1),
    ]


@pytest.mark.parametrize(
    ("image", "label"),
    [
        ("images/IMG.JPG", "labels/img.txt"),
        ("images/été.jpg", unicodedata.normalize("NFD", "labels/été.txt")),
        ("images/a b.jpg", "labels/a%20b.txt"),
        ("images/val/a.jpg", "labels/Valid/a.txt"),
        ("test_images/a.jpg", "test_labels/a.txt"),
        ("images/test.jpg", "labels/test.txt"),
    ],
)
def test_a_label_finds_its_image_however_it_is_spelled(tmp_path, image, label):
    dataset = read(tmp_path, NAMES | {label: YOLO}, [image, "images/train/a.jpg"])
    labelled = [s.path for s in dataset.samples if len(s.labels)]
    assert (labelled, dataset.skipped) == ([tmp_path / image], [])


def test_a_label_never_goes_to_another_splits_image_or_to_one_of_two(tmp_path):
    files = NAMES | {"labels/train/b.txt": YOLO, "labels/test/a.txt": YOLO, "labels/c.txt": YOLO}
    images = [f"images/{name}.jpg" for name in ("train/a", "train/b", "x/c", "y/c")]
    dataset = read(tmp_path, files, images)
    assert [name for name, own in boxes(dataset).items() if own] == ["train/b.jpg"]
    assert len(dataset.skipped) == 2


@pytest.mark.parametrize(
    "stated", ["D:\\Data\\DAY\\A.JPG", "/content/day/a.jpg", "day/a.png", "file:///x/%64ay/a.jpg"]
)
def test_a_stated_path_is_found_by_its_tail(tmp_path, stated):
    dataset = read(tmp_path, {"a.json": coco([stated])}, ["day/a.jpg", "night/a.jpg"])
    assert boxes(dataset) == {"day/a.jpg": [("car", BOX)]}


def test_a_bare_name_that_fits_two_images_is_refused(tmp_path):
    with pytest.raises(NadirError, match="fits several images"):
        read(tmp_path / "coco", ONE_CAR["coco"], ["day/a.jpg", "night/a.jpg"])
    files = {"day/a.xml": voc(), "night/a.xml": voc(), "ImageSets/Main/val.txt": "a"}
    root = folder(tmp_path / "voc", files, ["day/a.jpg", "night/a.jpg"])
    with pytest.raises(NadirError, match=r"a, in val.txt, could be day/a.jpg or night/a.jpg"):
        read_dataset(root)


def test_labels_without_images_do_not_take_in_the_results_beside_them(tmp_path):
    files = ONE_CAR["visdrone"] | {"results/a.txt": "20,10,40,30,0.9,4,-1,-1"}
    dataset = read(tmp_path, files, [])
    assert (boxes(dataset), dataset.skipped) == ({"a.jpg": CAR}, [])
