"""GeoJSON over a raster, as labels and as detections."""

import json

import numpy as np
import pytest
import rasterio
from rasterio import warp
from rasterio.transform import from_origin

from backends.common.detections import detections_of
from studio import NadirError
from studio.datasets.predictions import Predictions
from studio.formats import geojson
from studio.formats.read_dataset import read_dataset
from studio.formats.read_predictions import read_predictions
from studio.media import georeference
from tests.helpers import write
from tests.unit.formats.labelled import BOX, CAR, boxes


def raster(path, west=500_000, north=5_000_000, pixel=0.5, crs="EPSG:32633"):
    path.parent.mkdir(parents=True, exist_ok=True)
    transform = from_origin(west, north, pixel, pixel)
    with rasterio.open(path, "w", "GTiff", 200, 100, 1, crs, transform, "uint8") as file:
        file.write(np.ones((1, 100, 200), np.uint8))


def collection(*wests, crs="urn:ogc:def:crs:EPSG::32633", **properties):
    features = []
    for x in wests:
        ring = [[x, 4_999_995], [x, 4_999_980], [x + 20, 4_999_980], [x + 20, 4_999_995]]
        geometry = {"type": "MultiPolygon", "coordinates": [[[*ring, ring[0]]]]}
        features.append({"type": "Feature", "geometry": geometry, "properties": properties})
    return {"type": "FeatureCollection", "crs": {"properties": {"name": crs}}, "features": features}


def test_shapes_go_to_the_rasters_that_they_touch(tmp_path):
    for i, name in enumerate("abc"):
        raster(tmp_path / f"{name}.tif", west=500_000 + 100 * i)
    write(tmp_path / "cars.geojson", collection(500_010, 500_090, 400_000, Label="car"))
    dataset = read_dataset(tmp_path)
    assert boxes(dataset) == {
        "a.tif": [*CAR, ("car", [180, 10, 200, 40])],
        "b.tif": [("car", [0, 10, 20, 40])],
        "c.tif": [],
    }
    assert [sample.done for sample in dataset.samples] == [True, True, False]
    assert "On no image: 1 shape of cars.geojson." in dataset.notes


def test_a_boundary_is_no_label_unless_it_is_opened(tmp_path):
    raster(tmp_path / "a.tif")
    file = write(tmp_path / "plot.geojson", collection(500_010, name="North"))
    assert read_dataset(tmp_path).format == "folder"
    assert boxes(read_dataset(file)) == {"a.tif": [("plot", BOX)]}


@pytest.mark.parametrize(
    ("crs", "message"), [("EPSG:32634", "No shape of"), ("local.prj", "is no EPSG code")]
)
def test_a_wrong_coordinate_system_is_named(tmp_path, crs, message):
    raster(tmp_path / "a.tif")
    with pytest.raises(NadirError, match=message):
        read_dataset(write(tmp_path / "x.geojson", collection(500_010, crs=crs, label="car")))


def test_labels_and_detections_come_back_from_wgs84(tmp_path):
    raster(tmp_path / "data/train/0.tif")
    raster(tmp_path / "data/val/0.tif")
    file = write(tmp_path / "data/x.geojson", collection(500_010, label="car", image="val/0.tif"))
    dataset = read_dataset(file)
    geojson.write(dataset, tmp_path / "data")
    again = read_dataset(tmp_path / "data/annotations.geojson")
    assert boxes(again) == {"train/0.tif": [], "val/0.tif": CAR}

    rows = {"train/0.tif": [1, 1, 9, 9, 0.5, 0], "val/0.tif": [*BOX, 0.25, 0]}
    made = Predictions("m", ["car"], {name: detections_of([row]) for name, row in rows.items()})
    geojson.write_predictions(made, dataset, tmp_path / "found")
    found = read_predictions(tmp_path / "found", dataset, dataset.samples[1:]).by_image["val/0.tif"]
    assert (found.xyxy.ravel(), found.confidence) == (pytest.approx(BOX, abs=0.01), [0.25])


def test_a_box_on_the_180th_meridian_is_cut_in_two_and_comes_back_whole(tmp_path):
    raster(tmp_path / "a.tif", west=179.96, north=10, pixel=0.001, crs="EPSG:4326")
    dataset = read_dataset(tmp_path)
    made = Predictions("m", ["car"], {"a.tif": detections_of([[*BOX, 0.9, 0]])})
    geojson.write_predictions(made, dataset, tmp_path)
    [feature] = json.loads((tmp_path / geojson.FILE).read_text())["features"]
    rings = [np.array(ring) for [ring] in feature["geometry"]["coordinates"]]
    spans = [(ring[:, 0].min(), ring[:, 0].max()) for ring in rings]
    assert spans == [pytest.approx((179.98, 180)), pytest.approx((-180, -179.98))]
    assert all(ring[:-1, 0] @ ring[1:, 1] > ring[1:, 0] @ ring[:-1, 1] for ring in rings)
    assert boxes(read_dataset(tmp_path / geojson.FILE)) == {"a.tif": CAR}


def test_shapes_are_projected_once_for_all_tiles(tmp_path, monkeypatch):
    wests = [500_000 + 100 * i for i in range(8)]
    for west in wests:
        raster(tmp_path / f"{west}.tif", west)
    write(tmp_path / "cars.geojson", collection(*(west + 10 for west in wests), label="car"))
    counts = []

    def transform(source, target, xs, ys):
        counts.append(len(xs))
        return warp.transform(source, target, xs, ys)

    monkeypatch.setattr(georeference, "transform", transform)
    assert list(boxes(read_dataset(tmp_path)).values()) == [CAR] * 8
    assert counts.count(4 * 8) == 1
