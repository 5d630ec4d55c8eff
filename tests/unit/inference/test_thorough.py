"""A mirrored, enlarged view is fused with the plain one."""

import numpy as np
import pytest
import supervision as sv

from backends.common.box_ops import corners_iou, corners_to_xyxy
from backends.common.detections import CORNERS, detections_of, rows_of
from studio.inference.predict import detect_with, detector_of
from studio.inference.thorough import fuse_views, unmirrored
from studio.media.picture import Photo
from studio.workspace.models import find_model
from tests.helpers import painted


def test_a_pair_is_averaged_and_a_box_of_one_view_is_halved():
    plain = detections_of([[0, 0, 10, 10, 0.6, 0], [50, 50, 60, 60, 0.6, 0]])
    second = detections_of([[2, 0, 12, 10, 0.2, 0], [50, 50, 60, 60, 0.4, 1]])
    rows = [[*box, score, class_id] for box, score, class_id in rows_of(fuse_views(plain, second))]
    expected = [[0.5, 0, 10.5, 10, 0.4, 0], [50, 50, 60, 60, 0.3, 0], [50, 50, 60, 60, 0.2, 1]]
    np.testing.assert_allclose(rows, expected, atol=1e-6)
    assert fuse_views(sv.Detections.empty(), second).confidence == pytest.approx([0.2, 0.1])
    assert not len(fuse_views(sv.Detections.empty(), sv.Detections.empty()))


def test_crossing_oriented_boxes_stay_two_and_keep_their_fields():
    down = np.array([[10.0, 12], [12, 10], [60, 58], [58, 60]])
    up = down * [1, -1] + [0, 70]

    def ships(corners, confidence, names):
        data = {CORNERS: np.array(corners), "name": np.array(names)}
        hulls = corners_to_xyxy(data[CORNERS])
        return sv.Detections(hulls, None, np.array(confidence), np.zeros(2, int), data=data)

    plain = ships([down, up], [0.9, 0.3], ["down", "up"])
    mirrored = ships([c * [-1, 1] + [100, 0] for c in (down, up)], [0.5, 0.7], ["DOWN", "UP"])
    fused = fuse_views(plain, unmirrored(mirrored, 100))
    assert fused.data["name"].tolist() == ["down", "UP"]
    assert fused.confidence == pytest.approx([0.7, 0.5])
    assert corners_iou(fused.data[CORNERS], np.array([down, up])) == pytest.approx([1, 1])
    np.testing.assert_allclose(fused.xyxy, plain.xyxy)


def test_an_oriented_pair_is_averaged_whichever_corner_each_begins_with():
    def ship(corners, confidence):
        found = detections_of([[*corners_to_xyxy(corners), confidence, 0]])
        found.data[CORNERS] = corners[None]
        return found

    corners = np.array([[10.0, 20], [20, 10], [60, 50], [50, 60]])
    fused = fuse_views(ship(corners, 0.6), ship(np.roll(corners, 1, axis=0) + 2, 0.2))
    np.testing.assert_allclose(fused.data[CORNERS][0], corners + 0.5)
    np.testing.assert_allclose(fused.xyxy[0], [10.5, 10.5, 60.5, 60.5])


@pytest.mark.parametrize("whole_image", [False, True])
def test_both_views_agree_on_where_an_object_lies(blobs, whole_image):
    model = find_model(blobs).untiled() if whole_image else find_model(blobs)
    boxes = [(30, 40, 70, 60), (430, 200, 480, 230)]
    picture = Photo(painted((700, 300), boxes[:1], boxes[1:]))
    found = detect_with(model.made_thorough(), detector_of(model), picture, 0.5)
    np.testing.assert_allclose(found.xyxy[np.argsort(found.class_id)], boxes, atol=1.5)
    assert found.confidence == pytest.approx([0.9, 0.9])
