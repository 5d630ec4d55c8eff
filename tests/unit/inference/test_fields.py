"""Corners, track ids and other fields stay with their boxes on every way that boxes take."""

import cv2
import numpy as np
import pytest
import supervision as sv
from PIL import Image

from backends.common.box_ops import corners_iou, corners_to_xyxy
from backends.common.detections import CORNERS, detections_of
from studio.inference import cluster
from studio.inference.objects import one_per_object
from studio.inference.predict import detector_of, predict_file
from studio.inference.tiling import detect_picture
from studio.media.picture import Photo
from studio.tracking.tracker import DETECTOR_TRACK, Tracker
from studio.workspace import cache
from studio.workspace.models import find_model
from tests.helpers import BlobDetector, painted

SHIPS = {
    200: ((60, 60), (40, 12), 30),
    210: ((620, 300), (36, 10), -50),
    220: ((300, 300), (200, 16), 45),
    230: ((314, 286), (200, 16), 45),
    240: ((640, 520), (900, 20), 5),
}
"""By their level of red: one alone, one on a seam, two side by side, and one that all tiles cut."""


def find_ships(self, pixels):
    """Tell ships apart by their level of red, and give that in every kind of field."""
    levels = [level for level in SHIPS if (pixels == (level, 0, 0)).all(-1).sum() > 20]
    if not levels:
        return sv.Detections.empty()
    points = (np.argwhere((pixels == (level, 0, 0)).all(-1))[:, ::-1] for level in levels)
    corners = np.array([cv2.boxPoints(cv2.minAreaRect(each)) + 0.5 for each in points])
    data = {
        CORNERS: corners,
        "level": np.array(levels),
        "name": np.array([f"Schiff Nº {level}" for level in levels]),
        "facts": [{"level": level} for level in levels],
    }
    return sv.Detections(
        corners_to_xyxy(corners),
        confidence=np.full(len(levels), 0.9),
        class_id=np.zeros(len(levels), dtype=int),
        tracker_id=np.array(levels),
        data=data,
    )


@pytest.fixture
def harbour(monkeypatch):
    monkeypatch.setattr(BlobDetector, "find", find_ships)
    pixels = painted((1200, 640))
    for level, ship in SHIPS.items():
        cv2.fillConvexPoly(pixels, cv2.boxPoints(ship).round().astype(np.int32), (level, 0, 0))
    return pixels


def check_fields(found, levels):
    assert sorted(levels) == list(SHIPS)
    assert found.data["level"].tolist() == levels
    assert list(found.data["name"]) == [f"Schiff Nº {level}" for level in levels]
    assert list(found.data["facts"]) == [{"level": level} for level in levels]
    drawn = np.array([cv2.boxPoints(SHIPS[level]) + 0.5 for level in levels])
    assert corners_iou(found.data[CORNERS], drawn).min() > 0.75


class OnlyInTiles(BlobDetector):
    """Leaves the long ship to stitching, by seeing nothing in the flat whole-image pass."""

    def detect(self, tiles, confidence):
        return super().detect([tile * (len(tile) > 400) for tile in tiles], confidence)


@pytest.mark.parametrize("detector", [BlobDetector(), OnlyInTiles(scale=1.5)])
def test_fields_survive_tiling_and_tracking(harbour, detector):
    found = detect_picture(detector, Photo(harbour))
    check_fields(found, found.tracker_id.tolist())
    tracked = Tracker(0.5, ["red", "blue"]).update(harbour, found)
    check_fields(tracked, tracked.data[DETECTOR_TRACK].tolist())
    assert sorted(tracked.tracker_id) == [1, 2, 3, 4, 5]


def test_a_plug_ins_fields_survive_the_cache_and_a_workers_row(
    harbour, blobs, tmp_path, monkeypatch
):
    Image.fromarray(harbour).save(path := tmp_path / "harbour.png")
    model = find_model(blobs)
    shares = []
    monkeypatch.setattr(cluster, "limit_cores", shares.append)
    row = cluster.Worker(model, "auto", "auto", 1)({"name": path.name, "path": str(path)})
    monkeypatch.setattr(BlobDetector, "find", lambda *_: pytest.fail("not saved"))
    for found in (cache.from_bytes(row["boxes"]), predict_file(model, path)):
        check_fields(found, found.tracker_id.tolist())
    assert shares == [1]


def test_damaged_saved_predictions_are_made_again(blobs, tmp_path, home):
    Image.fromarray(painted((64, 64), [(8, 8, 20, 20)])).save(path := tmp_path / "a.png")
    first = predict_file(find_model(blobs), path)
    [saved] = home.glob("cache/predictions/*/*.npy")
    whole = saved.read_bytes()
    for damaged in (b"", whole[:40], whole[:-3], bytes(len(whole))):
        saved.write_bytes(damaged)
        assert predict_file(find_model(blobs), path) == first


def test_loading_a_model_changes_no_card(blobs):
    card = detector_of(find_model(blobs)).card
    detector_of(find_model(blobs).in_fast_mode())
    assert detector_of(find_model(blobs)).card is card and card.candidates == 4000


def test_one_box_for_one_object_but_a_rider_and_their_bicycle_stay_two():
    names = ["car", "van", "people", "pedestrian", "bicycle"]
    vehicle = [[0, 0, 40, 20, 0.5, 0], [1, 0, 40, 21, 0.8, 1]]
    beside = [[0, 14, 40, 34, 0.7, 0]]
    riding = [[60, 0, 70, 20, 0.6, 2], [60, 0, 70, 20, 0.3, 3], [60, 1, 70, 20, 0.4, 4]]
    kept = one_per_object(detections_of(vehicle + beside + riding), names)
    assert [names[i] for i in kept.class_id] == ["van", "car", "people", "bicycle"]
