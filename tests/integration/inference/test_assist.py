"""Boxes like a few examples, and the box for a click, on shapes that no model knows."""

import cv2
import numpy as np
import pytest
import rasterio
from PIL import Image

import studio
from backends.common.box_ops import corners_iou, corners_to_xyxy, xyxy_area, xyxy_centres, xyxy_iou
from backends.common.detections import corners_of
from backends.common.xywhr import xywhr_to_corners
from studio import NadirError
from studio.assist import click, sam_weights, similar
from studio.assist.examples import checked_examples
from studio.media.picture import Photo, open_picture
from tests.helpers import SAMPLE, wait_for
from tests.rafts import rafts


@pytest.fixture(scope="module")
def pond(tmp_path_factory):
    path = tmp_path_factory.mktemp("pond") / "pond.png"
    pixels, corners = rafts()
    Image.fromarray(pixels).save(path)
    return path, corners


def test_three_upright_boxes_find_the_rest_at_every_turn(pond):
    path, corners = pond
    xyxy = corners_to_xyxy(corners)
    found = studio.find_similar(str(path), xyxy[:3].tolist())
    assert corners_of(found) is None
    assert (np.diff(found.confidence) <= 0).all()
    assert xyxy_iou(found.xyxy[:, None], xyxy[:3]).max() < 0.3
    best = found.xyxy[: len(xyxy) - 3]
    assert xyxy_iou(best[:, None], xyxy[3:]).max(0).min() > 0.6


def test_oriented_examples_give_oriented_boxes_and_decisions_move_their_like(pond):
    path, corners = pond
    search = similar.Search(open_picture(path), corners[:3])
    found = search.ranked()
    assert corners_iou(corners_of(found)[:9, None], corners[3:]).max(0).min() > 0.6
    rejecting = search.ranked(rejected=found.xyxy[:4])
    accepting = search.ranked(accepted=found.xyxy[:4])
    for after in (rejecting, accepting):
        assert xyxy_iou(after.xyxy[:, None], found.xyxy[:4]).max() < 0.3
    before = found.confidence[4:9].mean()
    assert rejecting.confidence[:5].mean() < before < accepting.confidence[:5].mean()


def test_a_huge_raster_is_searched_around_its_examples(pond, tmp_path, monkeypatch):
    path, corners = pond
    pixels = np.array(Image.open(path)).transpose(2, 0, 1)
    layout = {"tiled": True, "sparse_ok": True, "crs": "EPSG:32633", "count": 3, "dtype": "uint8"}
    layout["transform"] = rasterio.Affine.scale(0.1, -0.1)
    with rasterio.open(tmp_path / "a.tif", "w", width=60_000, height=50_000, **layout) as file:
        file.write(pixels, window=((30_000, 30_240), (40_000, 40_320)))
    # Small tiles put seams through the rafts.
    monkeypatch.setattr("studio.assist.encoder.TILE", 256)
    monkeypatch.setattr(similar, "WINDOW_PIXELS", 0.3e6)
    xyxy = corners_to_xyxy(corners + np.array([40_000, 30_000]))
    found = studio.find_similar(tmp_path / "a.tif", xyxy[[5, 6, 0]])
    left, top, right, bottom = found.metadata["searched"]
    assert 39_000 < left < right < 41_000 and 29_000 < top < bottom < 31_000
    rest = np.delete(xyxy, [5, 6, 0], axis=0)
    assert xyxy_iou(found.xyxy[:12, None], rest).max(0).min() > 0.6


def test_the_turn_of_an_upright_example_comes_from_its_pixels():
    pixels = np.zeros((100, 100, 3), np.uint8)
    corners = xywhr_to_corners(np.array([[50, 50, 60, 18, -0.6]]))
    cv2.fillPoly(pixels, corners.round().astype(np.int32), (255, 255, 255), cv2.LINE_AA)
    examples = checked_examples(Photo(pixels), corners_to_xyxy(corners))
    assert corners_iou(xywhr_to_corners(examples.xywhr), corners) > 0.75


def test_an_image_with_nothing_more_has_no_likely_box(tmp_path):
    Image.new("RGB", (40, 24), "grey").save(tmp_path / "flat.png")
    found = studio.find_similar(tmp_path / "flat.png", [5, 5, 25, 20])
    assert not (found.confidence > similar.THRESHOLD).any()


@pytest.mark.parametrize(
    ("boxes", "cause"),
    [
        ([], "no example"),
        ([[10, 10, 10, 30]], "under 2 pixels"),
        ([[30, 30, 10, 10]], "under 2 pixels"),
        ([[[5, 5]] * 4], "under 2 pixels"),
        ([[400, 10, 420, 30]], "outside the image, which is 320 × 240"),
        ([[10, 10, 30]], "not boxes"),
        ([[10, 10, np.nan, 30]], "not boxes"),
        ("boats", "not boxes"),
    ],
)
def test_bad_examples_are_refused(pond, boxes, cause):
    with pytest.raises(NadirError, match=cause):
        studio.find_similar(pond[0], boxes)


@pytest.mark.parametrize("point", [(-1, 5), (5, 241), (np.nan, 5), (None, 5)])
def test_a_click_off_the_image_is_refused(pond, point):
    with pytest.raises(NadirError, match="The click"):
        studio.box_at(pond[0], *point)


def test_a_click_on_a_known_object_needs_no_sam(monkeypatch):
    monkeypatch.setattr(click.Click, "ask_sam", lambda *_: pytest.fail("SAM was asked"))
    dataset = studio.open_dataset(SAMPLE)
    sample = dataset.samples[0]
    objects = sample.labels.objects
    cars = objects.xyxy[objects.class_id == dataset.classes.index("car")]
    car = cars[xyxy_area(cars).argmax()]
    assert xyxy_iou(studio.box_at(sample.path, *xyxy_centres(car)).xyxy[0], car) > 0.6


def test_sam_outlines_an_unknown_object_that_is_larger_than_its_first_window(tmp_path):
    pixels = rafts()[0][:20, :20].repeat(25, 0).repeat(25, 1)
    corners = xywhr_to_corners(np.array([260, 240, 260, 110, 0.5]))
    cv2.fillPoly(pixels, [corners.round().astype(np.int32)], (200, 60, 40))
    Image.fromarray(pixels).save(tmp_path / "roof.png")
    found = studio.box_at(tmp_path / "roof.png", 255, 245, oriented=True)
    assert corners_iou(corners_of(found)[0], corners) > 0.85


def test_without_the_hub_a_click_gets_a_sentence(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    Image.new("RGB", (64, 64), "grey").save(tmp_path / "flat.png")
    with pytest.raises(NadirError, match="could not be downloaded"):
        studio.box_at(tmp_path / "flat.png", 30, 30)
    download = sam_weights.Download()
    download.start()
    wait_for(lambda: not download.is_running)
    assert download.problem == sam_weights.UNREACHABLE
