"""Reading predictions: which image and which class each box belongs to."""

from dataclasses import replace
from pathlib import Path

import pytest

from backends.card import Card
from backends.common.detections import CORNERS, detections_of, rows_of
from studio import NadirError
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.labels import Label, Labels
from studio.datasets.predictions import Predictions
from studio.formats.read_predictions import check_predictions, read_predictions
from studio.formats.record import Record, write_record
from studio.formats.writers import PREDICTION_WRITERS
from tests.helpers import write

CLASSES = ["car", "van", "bus"]
LABELS = [Label([30 * i, 10, 30 * i + 20, 30], i % 2) for i in range(6)]
"""No label is a bus, so the numbers in use do not show where they start."""
RIGHT = ["car", "van"] * 3


def dataset_in(format="yolo", numbers=(0, 1, 2), names=("a.jpg",), ids=None):
    samples = [
        Sample(
            name,
            Path("/data/images", name),
            Labels.of(LABELS),
            split=name.rpartition("/")[0],
            source_id=ids and ids[i],
            stated_size=(200, 100),
        )
        for i, name in enumerate(names)
    ]
    return Dataset("data", Path("/data"), format, CLASSES, samples, numbers and list(numbers))


def entries(first, image_id="a"):
    return [
        {"image_id": image_id, "category_id": x.class_id + first, "score": 0.9}
        | {"bbox": [*x.xyxy[:2], 20, 20]}
        for x in LABELS
    ]


def rows(first=0):
    return "".join(
        f"{x.class_id + first} {x.xyxy[0] / 200 + 0.05} 0.2 0.1 0.2 0.9\n" for x in LABELS
    )


def read(path, dataset, classes=None):
    scored = [s for s in dataset.samples if s.split == (dataset.scored_split or s.split)]
    return read_predictions(path, dataset, scored, classes)


def classes_in(predictions, name="a.jpg"):
    return [predictions.classes[i] for i in predictions.by_image[name].class_id]


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize(
    ("format", "numbers"),
    [
        ("yolo", (0, 1, 2)),
        ("coco", (0, 1, 2)),
        ("coco", (1, 2, 3)),
        ("coco", (3, 8, 9)),
        ("voc", None),
    ],
)
def test_an_ultralytics_run_scores_right_without_a_flag(tmp_path, format, numbers, first):
    write(tmp_path / "predictions.json", entries(first))
    write(tmp_path / "labels/a.txt", "0 0.5 0.5 0.1 0.1")
    write(tmp_path / "results.csv", "epoch,loss\n1,2")
    found = read(tmp_path, dataset_in(format, numbers))
    assert classes_in(found) == RIGHT
    assert bool(found.notes) != (format == "coco" and numbers[0] == first)


@pytest.mark.parametrize(
    ("name", "content", "classes"),
    [("a.txt", rows(1), None), ("r.json", entries(1), "0=car,1=van,2=bus")],
    ids=["the dataset's", "given"],
)
def test_a_stated_numbering_stands_but_a_shift_is_told(tmp_path, name, content, classes):
    found = read(write(tmp_path / name, content), dataset_in(), classes)
    assert classes_in(found) == ["van", "bus"] * 3
    assert "look shifted" in found.notes[0] and "1=car,2=van,3=bus" in found.notes[0]


def test_a_few_wrong_classes_do_not_overrule_a_coco_datasets_own_ids(tmp_path):
    dataset = dataset_in("coco", ids=["7"])
    assert classes_in(read(write(tmp_path / "r.json", entries(1, 7)[:1]), dataset)) == ["van"]


def test_boxes_that_lie_on_no_label_decide_nothing(tmp_path):
    elsewhere = [entry | {"bbox": [0, 60, 9, 9]} for entry in entries(1)]
    with pytest.raises(NadirError, match="name them with --classes"):
        read(write(tmp_path / "r.json", elsewhere), dataset_in())


def test_a_box_of_roboflows_placeholder_does_not_spoil_the_rest(tmp_path):
    content = [*entries(1, 7), entries(0, 7)[0] | {"score": 0.01}]
    found = read(write(tmp_path / "r.json", content), dataset_in("coco", (1, 2, 3), ids=["7"]))
    assert classes_in(found) == [*RIGHT, "placeholder"]


@pytest.mark.parametrize(("ids", "image"), [(("2", "1"), "02.jpg"), (("5", "6"), "01.jpg")])
def test_an_id_is_the_datasets_unless_only_a_stem_fits(tmp_path, ids, image):
    dataset = dataset_in("coco", names=("01.jpg", "02.jpg"), ids=ids)
    assert list(read(write(tmp_path / "r.json", entries(0, 1.0)), dataset).by_image) == [image]


@pytest.mark.parametrize("format", ["csv", "visdrone", "coco", "yolo", "dota"])
@pytest.mark.parametrize("opened", ["whole", "val alone"])
def test_boxes_saved_for_train_stay_off_the_val_image_of_that_name(tmp_path, format, opened):
    dataset = dataset_in(names=("train/0.jpg", "val/0.jpg"))
    saved = {"train/0.jpg": [1, 1, 9, 9, 0.5, 1], "val/0.jpg": [20, 10, 60, 40, 0.25, 0]}
    made = Predictions("m", CLASSES, {name: detections_of([row]) for name, row in saved.items()})
    PREDICTION_WRITERS[format].write_predictions(made, dataset, tmp_path)
    if opened == "val alone":
        dataset = replace(dataset, samples=[replace(dataset.samples[1], name="0.jpg", split="")])
    found = read(tmp_path, dataset)
    [[(box, score, class_id)]] = map(rows_of, found.by_image.values())
    assert (box, score, found.classes[class_id]) == (pytest.approx([20, 10, 60, 40]), 0.25, "car")
    assert found.notes == [f"{tmp_path.name} also covers 1 unscored image."]


def test_results_for_the_other_split_alone_are_an_error(tmp_path):
    write(tmp_path / "train/0.txt", rows())
    with pytest.raises(NadirError, match="No prediction"):
        read(tmp_path, dataset_in(names=("train/0.jpg", "val/0.jpg")))


def test_a_bare_name_goes_to_the_scored_split_with_a_note(tmp_path):
    found = read(write(tmp_path / "0.txt", rows()), dataset_in(names=("train/0.jpg", "val/0.jpg")))
    assert list(found.by_image) == ["val/0.jpg"] and "does not give the split" in found.notes[0]


def test_only_the_files_in_the_record_are_read(tmp_path):
    write(tmp_path / "Task2_car.txt", "a 0.9 1 1 9 9")
    write(tmp_path / "Task2_van.txt", "a 0.9 1 1 9 9")
    own = ["Task2_car.txt"]
    card = Card("second", ["car"])
    write_record(
        Record(card=card, format="dota", confidence=0, files=own, predictions=own), tmp_path
    )
    assert classes_in(read(tmp_path, dataset_in())) == ["car"]
    (tmp_path / own[0]).unlink()
    with pytest.raises(NadirError, match=r"Task2_car\.txt is missing"):
        read(tmp_path, dataset_in())


def test_a_file_from_the_runs_earlier_format_keeps_its_card(tmp_path):
    file = write(tmp_path / "detections.json", [entries(0)[0] | {"category_name": "car"}])
    own = {"files": [file.name, "detections.csv"], "predictions": ["detections.csv"]}
    write_record(Record(card=Card("m", ["car"]), format="csv", confidence=0, **own), tmp_path)
    found = read(file, dataset_in())
    assert (found.card.name, classes_in(found)) == ("m", ["car"])


def test_coco_results_beside_a_record_of_version_1_keep_its_card(tmp_path):
    file = write(tmp_path / "detections.json", [entries(0)[0] | {"category_name": "car"}])
    stored = {"card": Card("m", ["car"]).to_dict(), "format": "csv", "confidence": 0}
    write(tmp_path / "nadir-run.json", stored | {"format_version": 1, "images": ["a.jpg"]})
    assert read(file, dataset_in()).card.name == "m"


DIAMOND = [20, 10, 40, 20, 20, 30, 0, 20]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("Task1_car.txt", "a 0.9 20 10 40 20 20 30 0 20"),
        ("a.txt", "0 0.1 0.1 0.2 0.2 0.1 0.3 0 0.2 0.9"),
        ("r.json", [{"image_id": "a", "category_name": "car", "score": 0.9, "poly": DIAMOND}]),
    ],
)
def test_oriented_predictions_keep_their_corners(tmp_path, name, content):
    found = read(write(tmp_path / name, content), dataset_in()).by_image["a.jpg"]
    assert found.data[CORNERS].ravel() == pytest.approx(DIAMOND)
    assert found.xyxy.ravel() == pytest.approx([0, 10, 40, 30])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "10,20,40,30,87,4,-1,-1"),
        ("a.txt", "0 0.1 0.1 0.1 0.1 87"),
        ("Task2_car.txt", "a 87 1 1 9 9"),
        ("r.json", [entries(0)[0] | {"score": 87}]),
        ("r.csv", "image,xmin,ymin,xmax,ymax,label,score\na.jpg,1,1,9,9,car,87"),
    ],
)
def test_a_confidence_over_one_names_the_file(tmp_path, name, content):
    with pytest.raises(NadirError, match=f"{name}.*the confidence 87 does not lie between 0 and 1"):
        read(write(tmp_path / name, content), dataset_in())


def test_the_boxes_of_one_image_are_limited(tmp_path, monkeypatch):
    monkeypatch.setattr("studio.formats.results.MAX_BOXES", 5)
    with pytest.raises(NadirError, match="over the limit of 5 boxes in one image"):
        read(write(tmp_path / "r.json", entries(0)), dataset_in())


@pytest.mark.parametrize(
    ("name", "content"),
    [("paper.pdf", b"%PDF"), ("notes.txt", "Hello"), ("x.json", {"a": 1}), ("log.csv", "a,b\n1,2")],
)
def test_what_cannot_be_predictions_is_refused_without_a_dataset(tmp_path, name, content):
    with pytest.raises(NadirError, match="holds no predictions"):
        check_predictions(write(tmp_path / name, content).parent)


def test_classes_in_another_order_are_not_guessed_from_the_commonest_one(tmp_path):
    names = [f"{i}.jpg" for i in range(12)]
    cars = [entry for name in names for entry in entries(0, name)[::2]]
    vans = [entries(0, name)[1] | {"category_id": 2} for name in names]
    with pytest.raises(NadirError, match="name them with --classes"):
        read(write(tmp_path / "r.json", cars + vans), dataset_in("voc", None, names))


def test_a_shift_is_pointed_out_even_if_the_model_is_weak(tmp_path):
    names = [f"{i}.jpg" for i in range(4)]
    for name in names:
        write(tmp_path / name.replace("jpg", "txt"), rows(1))
    # Half of the boxes lie on labels that the model has no class for.
    dataset = dataset_in(names=names)
    trucks = Labels.of(x._replace(class_id=4) for x in LABELS)
    samples = [*dataset.samples[:2], *(replace(s, labels=trucks) for s in dataset.samples[2:])]
    classes = {"classes": [*CLASSES, "motor", "truck"], "class_numbers": [*range(5)]}
    assert "look shifted" in read(tmp_path, replace(dataset, samples=samples, **classes)).notes[0]


def test_classes_in_another_order_are_pointed_out(tmp_path):
    swapped = "".join(f"{1 - int(row[0])}{row[1:]}\n" for row in rows().splitlines())
    for i in range(4):
        write(tmp_path / f"{i}.txt", swapped)
    dataset = dataset_in(names=[f"{i}.jpg" for i in range(4)])
    assert "labels of another class" in read(tmp_path, dataset).notes[0]


def test_the_labels_give_the_order_of_classes_that_a_format_does_not_number(tmp_path):
    names = ["a.jpg", "b.jpg"]
    dataset = replace(dataset_in("voc", None, names), classes=CLASSES[:2])
    found = [e | {"category_id": 2 - e["category_id"]} for x in "ab" for e in entries(0, x)]
    predictions = read(write(tmp_path / "predictions.json", found), dataset)
    assert classes_in(predictions) == RIGHT and "1=van,2=car" in predictions.notes[0]
    stray = found[0] | {"category_id": 3, "bbox": [0, 60, 9, 9]}
    with pytest.raises(NadirError, match="--classes"):
        read(write(tmp_path / "predictions.json", [*found, stray]), dataset)
