"""Other tools' predictions: their formats, their classes, and what must never score a silent 0."""

import pytest

import studio
from studio import NadirError
from tests.helpers import blank, nadir, write

CAR = {"image_id": "a", "category_id": 4, "bbox": [10, 20, 40, 30], "score": 0.9}
YOLO_CAR = "3 0.15 0.35 0.2 0.3 0.9\n"


@pytest.fixture
def data(tmp_path):
    for name in "ab":
        blank(tmp_path / "data/images" / f"{name}.jpg")
    write(tmp_path / "data/annotations/a.txt", "10,20,40,30,1,4,0,0\n")
    return tmp_path / "data"


def ap(data, predictions, **options):
    return studio.evaluate(data, predictions, **options).models[0].metrics["AP"]


@pytest.mark.parametrize(
    ("name", "content", "classes"),
    [
        ("a.txt", "10,20,40,30,0.9,4,-1,-1\r\n", None),
        ("Task2_car.txt", "a 0.9 10 20 50 50\n", None),
        ("labels/a.txt", YOLO_CAR, "visdrone"),
        ("a.txt", "0 0.05 0.2 0.25 0.2 0.25 0.5 0.05 0.5 0.9", "Car"),
        ("results.json", [CAR], "4=car"),
        ("results.json", [CAR | {"category_id": "1"}], "car"),
        ("results.json", [CAR | {"category_id": 0}], "car,van"),
    ],
)
def test_each_format_is_recognised(data, tmp_path, name, content, classes):
    write(tmp_path / "found" / name, content)
    assert ap(data, tmp_path / "found", classes=classes) == 100


@pytest.mark.parametrize(
    ("name", "content", "classes", "message"),
    [
        ("a.txt", YOLO_CAR, None, "name them with --classes"),
        ("results.json", [CAR], None, "name them with --classes"),
        ("results.json", [CAR], "visdrone", "could count from 0 or from 1"),
        ("a.txt", YOLO_CAR, "car,van", "use class 3"),
        ("a.txt", "3 0.15 0.35 0.2 0.3", "visdrone", "a.txt, line 1: the row has no confidence"),
        ("other.txt", "10,20,40,30,0.9,4,-1,-1", None, "No prediction in found is for an image"),
        ("Task2_plane.txt", "a 0.9 10 20 50 50", None, "No class of found"),
        ("a.txt", YOLO_CAR, "a,b,c,sheep,car", "No box of found"),
        ("notes.md", "", None, "holds no predictions"),
        ("results.json", "[{", None, "results.json is not valid JSON"),
    ],
)
def test_predictions_that_cannot_be_paired_are_an_error(
    data, tmp_path, name, content, classes, message
):
    write(tmp_path / "found" / name, content)
    with pytest.raises(NadirError, match=message):
        ap(data, tmp_path / "found", classes=classes)


def test_no_predictions_at_all_score_zero_and_say_so(data, tmp_path):
    result = nadir("evaluate", data, write(tmp_path / "none.json", []), "--json").json
    assert result["metrics"]["AP"] == 0
    assert "none.json has no predictions for 2 of 2 images." in result["notes"]
    assert "Without a label file, so background: 1 image." in result["notes"]


@pytest.mark.parametrize(
    ("format", "name", "content"),
    [("yolo", "a.txt", YOLO_CAR), ("coco", "r.json", [CAR | {"image_id": 1}])],
)
def test_numbers_mean_the_datasets_own_classes_in_its_own_format(
    data, tmp_path, format, name, content
):
    nadir("convert", data, "--format", format, "--out", tmp_path / format)
    assert ap(tmp_path / format, write(tmp_path / "found" / name, content).parent) == 100


def test_a_mapping_makes_several_classes_one(data, tmp_path):
    write(data / "annotations/a.txt", "10,20,40,30,1,1,0,0\n100,20,40,30,1,2,0,0\n")
    found = write(
        tmp_path / "found/Task2_person.txt", "a 0.9 10 20 50 50\na 0.8 100 20 140 50\n"
    ).parent
    result = nadir("evaluate", data, found, "--map", "person=pedestrian,people", "--json").json
    assert result["per_class"]["person"]["AP"] == 100
    assert "person → pedestrian + people" in result["pairing"]
    assert "persn" in nadir("evaluate", data, found, "--map", "persn=people", status=1).err


def test_two_mapped_classes_of_a_model_do_not_report_one_object_twice(data, tmp_path):
    write(data / "annotations/a.txt", "10,20,40,30,1,1,0,0\n100,20,40,30,1,2,0,0\n")
    rows = "10,20,40,30,0.9,1,-1,-1\n10,20,40,30,0.8,2,-1,-1\n100,20,40,30,0.7,2,-1,-1"
    assert (
        ap(data, write(tmp_path / "found/a.txt", rows).parent, mapping="people=pedestrian") == 100
    )


def test_a_high_threshold_and_an_unknown_origin_are_named(data, tmp_path):
    write(tmp_path / "cut/a.txt", "10,20,40,30,0.6,4,-1,-1")
    write(tmp_path / "full/a.txt", "10,20,40,30,0.6,4,-1,-1\n90,20,40,30,0.002,4,-1,-1")
    study = studio.compare(data, tmp_path / "cut", tmp_path / "full")
    assert "cut has no box under confidence 0.60" in " ".join(study.unfair)
    assert study.unknown == [
        "The input size, tiling and training data of cut and full are unknown."
    ]
    assert "unknown" not in " ".join(study.unfair)
