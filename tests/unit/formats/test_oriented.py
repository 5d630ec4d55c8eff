"""Oriented boxes through the formats of labels and of predictions."""

from dataclasses import replace

import numpy as np
import pytest

from backends.card import Card
from backends.common.detections import CORNERS, detections_of
from studio import NadirError
from studio.datasets.labels import Labels
from studio.datasets.predictions import Predictions
from studio.formats.fields import turned
from studio.formats.read_dataset import read_dataset
from studio.formats.read_predictions import read_predictions
from studio.formats.record import Record, write_record
from studio.formats.writers import LABEL_WRITERS, PREDICTION_WRITERS, WITHOUT_CORNERS
from studio.workflows.output_folder import files_in
from tests.helpers import write
from tests.unit.formats.test_geojson import raster
from tests.unit.formats.test_results import dataset_in

BOATS = [
    turned([60, 40, 140, 52], 0.6)._replace(class_id=0),
    turned([160, 5, 215, 15], 2.5)._replace(class_id=0),
]
"""The second sticks out of the image, which is 200 by 100."""
EXPECTED = pytest.approx(np.array([boat.corners for boat in BOATS]), abs=0.011)


@pytest.fixture
def dataset(tmp_path):
    raster(tmp_path / "data/images/a.tif")
    blank = read_dataset(tmp_path / "data")
    sample = replace(blank.samples[0], labels=Labels.of(BOATS), done=True)
    return replace(blank, classes=["boat"], samples=[sample])


@pytest.mark.parametrize("format", ["dota", "yolo-obb", "labelme", "coco", "csv", "geojson"])
def test_labels_keep_their_corners_in_order(dataset, format):
    LABEL_WRITERS[format].write(dataset, dataset.root)
    assert read_dataset(dataset.root).samples[0].labels.corners == EXPECTED


@pytest.mark.parametrize("format", sorted(set(PREDICTION_WRITERS) - set(WITHOUT_CORNERS)))
@pytest.mark.parametrize("recorded", [False, True])
def test_predictions_keep_their_corners_in_order(dataset, tmp_path, format, recorded):
    found = detections_of([[*boat.xyxy, 0.5, 0] for boat in BOATS])
    found.data[CORNERS] = np.reshape([boat.corners for boat in BOATS], (2, 4, 2))
    out = tmp_path / "found"
    made = Predictions("m", ["boat"], {"a.tif": found})
    PREDICTION_WRITERS[format].write_predictions(made, dataset, out)
    if recorded:
        files = {"files": files_in(out), "predictions": files_in(out)}
        write_record(Record(card=Card("m", ["boat"]), format=format, confidence=0, **files), out)
    again = read_predictions(out, dataset, dataset.samples, None if recorded else "0=boat")
    assert again.classes == ["boat"] and again.by_image["a.tif"].confidence.tolist() == [0.5, 0.5]
    assert again.by_image["a.tif"].data[CORNERS].reshape(-1, 8) == EXPECTED


@pytest.mark.parametrize("format", sorted(set(PREDICTION_WRITERS) - set(WITHOUT_CORNERS)))
def test_upright_predictions_stay_upright(dataset, tmp_path, format):
    made = Predictions("m", ["boat"], {"a.tif": detections_of([[60, 40, 140, 52, 0.5, 0]])})
    PREDICTION_WRITERS[format].write_predictions(made, dataset, tmp_path / "found")
    assert not read_predictions(tmp_path / "found", dataset, dataset.samples, "0=boat").oriented


@pytest.mark.parametrize(("turned_boxes", "is_oriented"), [(1, False), (3, True)])
def test_a_stray_turn_does_not_make_predictions_oriented(tmp_path, turned_boxes, is_oriented):
    diamond = "0 0.2 0.1 0.3 0.2 0.2 0.3 0.1 0.2 0.5\n"
    file = write(tmp_path / "a.txt", diamond * turned_boxes + "0 0.5 0.5 0.1 0.1 0.5\n" * 100)
    dataset = dataset_in()
    assert read_predictions(file, dataset, dataset.samples, "0=car").oriented == is_oriented
    assert read_predictions(file, dataset, dataset.samples, "0=car", prefer_oriented=True).oriented


def test_of_oriented_labels_and_their_hulls_the_oriented_are_read(dataset):
    hulls = Labels.of(boat._replace(corners=[np.nan] * 8) for boat in BOATS)
    upright = replace(dataset, samples=[replace(dataset.samples[0], labels=hulls)])
    LABEL_WRITERS["coco"].write(upright, dataset.root)
    LABEL_WRITERS["labelme"].write(dataset, dataset.root)
    assert read_dataset(dataset.root).samples[0].labels.corners == EXPECTED


def test_of_both_tasks_the_geometry_chooses(tmp_path):
    write(tmp_path / "Task1_car.txt", "a 0.9 20 10 40 20 20 30 0 20")
    write(tmp_path / "Task2_car.txt", "a 0.9 0 10 40 30")
    dataset = dataset_in()
    usual = read_predictions(tmp_path, dataset, dataset.samples)
    assert not usual.oriented and "Task 2 was read" in usual.notes[0]
    assert read_predictions(tmp_path, dataset, dataset.samples, prefer_oriented=True).oriented


def test_two_runs_task_files_are_not_added_up(tmp_path):
    for run in ("old", "new"):
        write(tmp_path / run / "Task1_car.txt", "a 0.9 20 10 40 20 20 30 0 20")
    dataset = dataset_in()
    with pytest.raises(NadirError, match=r"both hold Task1_car\.txt"):
        read_predictions(tmp_path, dataset, dataset.samples)
