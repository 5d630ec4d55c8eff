"""Files that are read in columns give what reading each entry gives."""

import json

import numpy as np
import pytest

from studio import NadirError
from studio.datasets.file_facts import Stamp
from studio.datasets.labels import Label
from studio.formats import coco, coco_results, coco_results_regular, parsed_results, visdrone, yolo
from studio.formats.read_dataset import read_dataset
from studio.formats.read_predictions import read_predictions
from tests.helpers import write
from tests.unit.formats.test_results import DIAMOND, dataset_in, entries

MIXED = [*entries(1, 7), *entries(1, 8), *entries(1, 7)[:2]]
NAMED = {"file_name": "b.jpg", "category_name": "bus"}
ODD_VALUES = [
    {"score": 87},
    {"score": "0.5"},
    {"bbox": [5, 5, -1, 5]},
    {"bbox": [5, 5, 1e10, 5]},
    {"bbox": [50, 50, 20, 5, 0.5]},
    {"image_id": "7"},
    {"image_id": 99},
    {"category_id": -1},
    {"category_id": None},
    {"rotation": 30},
    {"attributes": {"rotation": 30}},
    {"attributes": {"occlusion": 2, "track_id": 4}},
    {"iscrowd": 1, "area": 3},
    {"segmentation": [DIAMOND]},
    {"segmentation": {"counts": "a},b", "size": [1, 1]}},
]


@pytest.fixture(autouse=True)
def never_recalled(monkeypatch):
    monkeypatch.setattr(parsed_results, "SETTLED_NS", 10**12)


def outcome(read):
    try:
        return read()
    except NadirError as error:
        return str(error)


def results_of(file, classes=None):
    dataset = dataset_in("coco", (1, 2, 3), ("a.jpg", "b.jpg"), ids=["7", "8"])
    found = read_predictions(file, dataset, dataset.samples, classes)
    return found.classes, found.notes, dict(found.by_image)


def labels_of(file):
    dataset = read_dataset(file)
    labels = {
        s.name: [str(getattr(s.labels, column).tolist()) for column in Label._fields]
        for s in dataset.samples
    }
    return dataset.classes, dataset.notes, dataset.skipped, labels


def document(rows):
    return {
        "images": [{"id": i, "file_name": f"{i}.jpg"} for i in (7, 8, 9)],
        "categories": [{"id": i, "name": f"class {i}"} for i in (1, 2, 3)],
        "annotations": [
            {"id": 50 - i} | {key: value for key, value in row.items() if key != "score"}
            for i, row in enumerate(rows)
        ],
        "unscored": [{"id": 45, "image_id": 7, "role": "region", "bbox": [1, 2, 3, 4]}],
    }


@pytest.mark.parametrize("odd", [{}, *ODD_VALUES], ids=str)
def test_one_odd_entry_is_read_or_refused_as_it_is_on_its_own(tmp_path, monkeypatch, odd):
    rows = [*MIXED[:3], MIXED[3] | odd, *MIXED[4:]]
    results = write(tmp_path / "found/r.json", rows)
    labels = write(tmp_path / "data/instances.json", document(rows))
    assert odd or (coco_results.read_regular(results) and coco._in_columns(labels, {}))
    quick = outcome(lambda: results_of(results)), outcome(lambda: labels_of(labels))
    for reader in (coco, coco_results):
        monkeypatch.setattr(reader, "read_regular", lambda file: None)
    assert quick == (outcome(lambda: results_of(results)), outcome(lambda: labels_of(labels)))


@pytest.mark.parametrize("extra", [{}, NAMED, {"poly": DIAMOND, "rbox": [20, 20, 9, 9, 1]}])
@pytest.mark.parametrize("indent", [None, 2])
def test_results_are_the_same_in_small_batches(tmp_path, monkeypatch, extra, indent):
    file = write(tmp_path / "r.json", json.dumps([row | extra for row in MIXED], indent=indent))
    monkeypatch.setattr(coco_results_regular, "BATCH_BYTES", 400)
    assert coco_results.read_regular(file)
    quick = results_of(file)
    monkeypatch.setattr(coco_results, "read_regular", lambda file: None)
    assert quick == results_of(file)


TEXTS = {
    visdrone: [
        "1,2,30,40,0.5,4,-1,-1",
        "5,5,-1,5,0.5,4,-1,-1",
        "5,5,9,9,0.5,11,-1,-1",
        "5,5,9,9,7,1,0,0",
    ],
    yolo: [
        "1 0.5 0.5 0.1 0.2 0.25",
        "0 0.5 0.5 -0.1 0.2 0.5",
        "0.5 0.5 0.5 0.1 0.2 0.5",
        "0 40 40 9 9 0.5",
    ],
}


@pytest.mark.parametrize(
    ("reader", "rows"),
    [
        *((reader, [rows[0], row]) for reader, rows in TEXTS.items() for row in rows),
        (yolo, ["2 0.1 0.1 0.2 0.2 0.1 0.3 0 0.2 0.9", "0 0.1 0.1 0.3 0.2 0.1 0.3 0 0.2 0.5"]),
    ],
)
def test_text_in_columns_is_read_or_refused_as_row_by_row(tmp_path, monkeypatch, reader, rows):
    file = write(tmp_path / "a.txt", "\n".join(rows))
    quick = outcome(lambda: results_of(file, "0=car,1=van,2=bus"))
    monkeypatch.setattr(reader, "read_table", lambda *_: None)
    assert quick == outcome(lambda: results_of(file, "0=car,1=van,2=bus"))


def test_ids_of_another_annotation_file_get_a_remedy(tmp_path):
    with pytest.raises(NadirError, match="open that file as the dataset"):
        results_of(write(tmp_path / "r.json", entries(1, 99)))


def test_a_list_that_is_cut_off_is_named(tmp_path):
    with pytest.raises(NadirError, match="cut off"):
        results_of(write(tmp_path / "r.json", json.dumps(MIXED)[:-1]))


def test_a_segmentation_that_is_a_turned_box_gives_its_corners(tmp_path):
    outlines = [[DIAMOND], [[*DIAMOND, 20, 10]], [[0, 0, 9, 0, 9, 9, 0, 9]], [DIAMOND, DIAMOND]]
    rows = [MIXED[0] | {"segmentation": outline} for outline in reversed(outlines)]
    labels = read_dataset(write(tmp_path / "x.json", document(rows))).samples[0].labels.objects
    assert labels.corners[:2].tolist() == [DIAMOND] * 2 and np.isnan(labels.corners[2:]).all()


@pytest.mark.parametrize("odd", [{}, {"note": "an unusual key"}])
def test_a_mask_that_has_four_points_by_chance_is_no_turned_box(tmp_path, odd):
    outlines = [[DIAMOND], [[*DIAMOND, 12, 12]], [DIAMOND[:6]]]
    rows = [MIXED[0] | odd | {"segmentation": outline} for outline in outlines]
    labels = read_dataset(write(tmp_path / "data/x.json", document(rows))).samples[0].labels
    assert len(labels.objects) == 3 and np.isnan(labels.corners).all()
    assert not results_of(write(tmp_path / "r.json", rows))[2]["a.jpg"].data


def test_a_change_is_seen_on_a_drive_that_counts_whole_seconds(tmp_path, monkeypatch):
    monkeypatch.setattr(parsed_results, "SETTLED_NS", 10**8)
    monkeypatch.setattr(Stamp, "of", lambda file: Stamp(9, 10**10, 1, 10**10))
    monkeypatch.setattr(parsed_results, "time_ns", lambda: 11 * 10**9)
    results_of(write(tmp_path / "r.json", MIXED))
    assert len(results_of(write(tmp_path / "r.json", MIXED[:2]))[2]["a.jpg"]) == 2


def test_results_are_parsed_once_until_their_file_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(parsed_results, "SETTLED_NS", -(10**10))
    file = write(tmp_path / "r.json", MIXED)
    first = results_of(file)
    first[2]["a.jpg"].xyxy[:] = 0
    with monkeypatch.context() as patch:
        patch.setattr(coco_results, "read_predictions", None)
        assert results_of(file)[2]["a.jpg"].xyxy.any()
    assert len(results_of(write(file, MIXED[:2]))[2]["a.jpg"]) == 2
