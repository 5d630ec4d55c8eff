"""Each image gets the scale at which its objects look like those that the model learned."""

from dataclasses import replace

import numpy as np
import pytest
import rasterio
from PIL import ExifTags, Image

from backends.card import Card, ObjectSize
from backends.common.errors import NadirError
from studio.datasets.dataset import Sample
from studio.inference import cluster
from studio.inference.predict import at_chosen_scale, is_saved, predict, predict_file, scale_of
from studio.inference.probe import probe
from studio.inference.scale import scale_for_object
from studio.inference.tiling import Passes
from studio.inference.video_scale import scale_of_video
from studio.media.picture import Photo
from studio.media.resolution import resolution_of
from studio.workflows.scoring import Options, runs_of
from studio.workspace.models import find_model
from studio.workspace.runs import Run
from tests.helpers import BlobDetector, blank, film, nadir, painted, write

LEARNED = {"object_sizes": {"red": ObjectSize(16, 20, 25)}, "metres_per_pixel": 0.1}


def squares(size, side, step=None):
    step = step or 4 * side
    places = [
        (x, y) for x in range(9, size[0] - side, step) for y in range(9, size[1] - side, step)
    ]
    return painted(size, [(x, y, x + side, y + side) for x, y in places])


def saved(path, pixels):
    Image.fromarray(pixels).save(write(path, b""))
    return path


@pytest.fixture
def model(blobs):
    plain = find_model(blobs)
    return replace(plain, card=replace(plain.card, **LEARNED))


@pytest.fixture
def tiles_seen(monkeypatch):
    seen = []
    find = BlobDetector.find
    monkeypatch.setattr(BlobDetector, "find", lambda self, t: seen.append(t.shape) or find(self, t))
    return seen


@pytest.mark.parametrize(
    ("side", "card_scale", "expected"),
    [(20, 1, 1), (24, 1, 1), (80, 1, 0.35), (11, 1, 2), (20, 1.4, 1.4), (80, 1.4, 0.49)],
)
def test_probing_follows_the_objects_size_from_the_cards_scale(side, card_scale, expected):
    detector = BlobDetector(scale=card_scale, **LEARNED)
    chosen = probe(Passes(detector, Photo(squares((800, 600), side)), detector.card))
    assert (chosen.value, chosen.source) == (expected, "probe")


def test_a_few_boxes_suffice_where_they_are_far_too_large():
    detector = BlobDetector(object_sizes={"red": ObjectSize(8, 20, 60)})
    three = Photo(squares((1500, 400), 120))
    assert probe(Passes(detector, three, detector.card)).value == 0.25


def test_a_card_that_enlarges_every_image_has_spent_its_first_step():
    picture = Photo(squares((1400, 800), 40))
    sizes = {"red": ObjectSize(40, 48, 58)}
    detectors = (BlobDetector(scale=scale, object_sizes=sizes) for scale in (1, 1.4))
    assert [probe(Passes(each, picture, each.card)).value for each in detectors] == [1.4, 1.4]


def test_a_large_picture_is_enlarged_a_step_less():
    detector = BlobDetector(object_sizes={"red": ObjectSize(32, 40, 50)})
    # The objects of both ask for a scale of about 2.
    pictures = (Photo(squares(*each)) for each in (((800, 400), 24), ((1400, 800), 28)))
    assert [probe(Passes(detector, each, detector.card)).value for each in pictures] == [2, 1.4]


@pytest.mark.parametrize("side", [20, 80])
def test_probing_adds_no_pass_and_is_saved_with_the_boxes(model, tmp_path, tiles_seen, side):
    path = saved(tmp_path / "a.png", squares((2000, 700), side))
    found = predict_file(model, path)
    with_probing = sorted(tiles_seen)
    tiles_seen.clear()
    assert is_saved(model, Sample("a", path))
    assert predict_file(at_chosen_scale(model, path), path) == found
    assert not tiles_seen
    assert predict_file(replace(at_chosen_scale(model, path), version="unsaved"), path) == found
    assert sorted(tiles_seen) == with_probing


def test_a_mosaic_is_judged_from_close_by_and_never_detected_whole_for_that(tiles_seen):
    detector = BlobDetector(tile=256, **LEARNED)
    # From afar only the one large patch shows, and it would shrink the small ones away.
    pixels = squares((6000, 1200), 20, step=150)
    pixels[400:700, 400:700] = (255, 0, 0)
    assert probe(Passes(detector, Photo(pixels), detector.card)).value == 1
    assert len(tiles_seen) < 20


def test_without_evidence_the_cards_scale_stays(model, blobs, tmp_path):
    large = saved(tmp_path / "large.png", squares((600, 400), 80))
    empty = saved(tmp_path / "empty.png", painted((600, 400)))
    unknown = saved(tmp_path / "blue.png", squares((600, 400), 80)[..., ::-1])
    doubtful = replace(model, card=replace(model.card, threshold=0.89))
    turned_off = replace(model, card=replace(model.card, auto_scale=False))
    cases = [(model, empty), (model, unknown), (find_model(blobs), large), (turned_off, large)]
    for each, path in [*cases, (doubtful, large)]:
        assert (scale_of(each, path).value, scale_of(each, path).source) == (1, "card")
    assert str(scale_of(model.scaled(2), large)) == "Scale 2: set by hand."
    assert scale_of(model.untiled(), large).value is None


def test_settings_that_change_the_boxes_change_the_key(model):
    variants = [model, model.scaled(1), model.made_thorough(), model.scaled(1).made_thorough()]
    assert len({each.key for each in variants}) == 4
    assert model.scaled(2).scaled("auto") == model


def test_auto_overrides_a_runs_scale_and_no_option_leaves_it(blobs):
    run = Run("", "x", blobs, scale=2, thorough=True)
    assert runs_of([run], Options()) == [run]
    assert runs_of([run], Options(scale="auto")) == [replace(run, scale=None)]
    assert runs_of([blobs], Options(thorough=True))[0].model().thorough
    refusal = nadir("detect", "sample", "--scale", "big", "--out", "x", status=1)
    assert "big is no scale; give auto or a number" in refusal.err


def test_predictions_and_a_clusters_workers_name_each_images_scale(model, tmp_path, monkeypatch):
    paths = [saved(tmp_path / f"{side}.png", squares((600, 400), side)) for side in (20, 80)]
    samples = [Sample(path.name, path) for path in paths]
    here = predict(model, samples)
    assert [chosen.value for chosen in here.scales.values()] == [1, 0.35]
    worker = object.__new__(cluster.Worker)
    vars(worker).update(model=model, runtime="auto")
    rows = [worker({"name": s.name, "path": str(s.path)}) for s in samples]
    monkeypatch.setenv("NADIR_HOME", str(tmp_path / "driver"))
    monkeypatch.setattr(cluster, "_run", lambda *_: iter(rows))
    assert not is_saved(model, samples[1])
    list(cluster.predict_on_ray(model, samples, "auto", "local"))
    assert all(is_saved(model, sample) for sample in samples)
    assert predict(model, samples).scales == here.scales


def test_a_detection_reads_its_images_stated_resolution_once(model, tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr("studio.inference.predict.resolution_of", asked.append)
    path = saved(tmp_path / "a.png", squares((600, 400), 20))
    surveying = replace(model, card=replace(model.card, metres_per_pixel=0.1))
    assert predict(surveying, [Sample("a.png", path)]).scales["a.png"].value == 1
    assert asked == [path]


def test_a_video_takes_the_scale_of_most_of_its_length(model, tmp_path):
    frames = [squares((480, 320), 20)] * 2 + [squares((480, 320), 80)] * 8
    video = film(tmp_path / "a.avi", frames, codec="mjpeg", pixel_format="yuvj420p")
    assert scale_of_video(model, video).value == 0.35
    assert scale_of_video(model.scaled(2), video).value == 2


def test_a_dragged_object_sets_the_scale_whatever_it_was(model):
    assert scale_for_object(model, "red", 80) == 0.25
    assert scale_for_object(model.scaled(3), "red", 80) == 0.25
    with pytest.raises(NadirError, match="how large its blue objects were"):
        scale_for_object(model, "blue", 80)
    with pytest.raises(NadirError, match="too short"):
        scale_for_object(model, "red", 0)


@pytest.mark.parametrize(
    ("crs", "origin", "step", "metres"),
    [
        ("EPSG:32633", (500_000, 5e6), 0.05, 0.05),
        ("EPSG:2263", (1e6, 2e5), 1, 0.3048),
        ("EPSG:3857", (0, 8_399_738), 0.1, 0.05),
        ("EPSG:4326", (10, 0), 1e-6, 0.111),
    ],
)
def test_a_maps_resolution_is_in_true_metres(tmp_path, crs, origin, step, metres):
    place = {"crs": crs, "transform": rasterio.Affine(step, 0, origin[0], 0, -step, origin[1])}
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", 8, 8, 3, dtype="uint8", **place) as file:
        file.write(np.zeros((3, 8, 8), np.uint8))
    assert resolution_of(tmp_path / "a.tif").metres_per_pixel == pytest.approx(metres, rel=0.01)


def drone_photo(path, height="+40.00", pitch="-90.0", taken=(400, 300)):
    exif = Image.Exif()
    tags = exif.get_ifd(ExifTags.IFD.Exif)
    tags[ExifTags.Base.FocalLengthIn35mmFilm] = 24
    tags[ExifTags.Base.ExifImageWidth], tags[ExifTags.Base.ExifImageHeight] = taken
    xmp = f'drone-dji:RelativeAltitude="{height}" drone-dji:GimbalPitchDegree="{pitch}"'
    return blank(path, (400, 300), exif=exif, xmp=xmp.encode())


def test_a_drone_photo_states_its_resolution_only_where_its_tags_can_be_trusted(tmp_path):
    down = resolution_of(drone_photo(tmp_path / "a.jpg"))
    tilted = resolution_of(drone_photo(tmp_path / "b.jpg", pitch="-45"))
    # The frame is 34.6 mm wide at 4:3, so it spans 57.7 m from 40 m.
    assert down.metres_per_pixel == pytest.approx(57.7 / 400, rel=0.01) and down.is_even
    assert tilted.metres_per_pixel == pytest.approx(down.metres_per_pixel * 2**0.5)
    assert not tilted.is_even
    for odd in ({"pitch": "-10"}, {"height": "-12.0"}, {"height": "+-."}, {"taken": (800, 600)}):
        assert resolution_of(drone_photo(tmp_path / "c.jpg", **odd)) is None


def test_dotas_header_sets_the_scale_even_after_the_image_was_probed(model, tmp_path):
    path = saved(tmp_path / "images/P1.png", squares((300, 200), 20))
    for header, expected in (("null", 1), ("0.2", 2), ("2.68e-06", 1), ("30", 2.8)):
        write(tmp_path / "labelTxt/P1.txt", f"imagesource:GoogleEarth\r\ngsd:{header}\r\n")
        assert predict(model, [Sample("P1", path)]).scales["P1"].value == expected
    assert "too small to find" in str(scale_of(model, path))
    assert "a pixel is 30 m by the gsd in P1.txt" in str(scale_of(model, path))


def test_a_card_of_version_1_opens_and_keeps_its_scale():
    card = Card.from_dict({"format_version": 1, "name": "old", "classes": ["a"], "scale": 0.5})
    assert (card.scale, card.object_sizes, card.metres_per_pixel) == (0.5, {}, None)
