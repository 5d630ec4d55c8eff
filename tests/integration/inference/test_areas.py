"""Counts by area, from the files that a GIS writes."""

import json

import numpy as np
import pyogrio
import pytest
import shapely
from PIL import Image
from pyproj import Transformer
from rasterio.transform import from_origin
from shapely.geometry import mapping, shape

import studio
from studio.annotation.classes import name_class
from studio.counting.areas import Area, Areas, read_areas
from tests.edits import change, label
from tests.helpers import nadir, painted, read_csv, write
from tests.integration.inference.test_rasters import geotiff

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
UTM = "EPSG:32633"
WEST = 500_000
NORTH = 5_000_000
RED = [(x, y, x + 10, y + 10) for x in (20, 95, 160, 195, 260, 350) for y in (20, 150)]
GROUND = painted((400, 200), red=RED, blue=[(50, 90, 60, 100)])
"""200 by 100 metres, which is two hectares."""


def raster(path, left=0, right=400, shift=0.0):
    path.parent.mkdir(exist_ok=True)
    origin = from_origin(WEST + (left + shift) / 2, NORTH, 0.5, 0.5)
    return geotiff(path, GROUND[:, left:right], transform=origin)


def on_map(outline, crs):
    """Convert a shape from the ground's pixels."""
    convert = Transformer.from_crs(UTM, crs, always_xy=True).transform
    return shapely.transform(
        outline, lambda p: np.column_stack(convert(WEST + p[:, 0] / 2, NORTH - p[:, 1] / 2))
    )


def geojson(path, areas, crs="EPSG:4326", stated=True):
    features = [
        {"type": "Feature", "properties": {"Name": name}, "geometry": mapping(on_map(each, crs))}
        for name, each in areas
    ]
    system = {"crs": {"type": "name", "properties": {"name": crs}}} if stated else {}
    return write(path, {"type": "FeatureCollection", "features": features, **system})


def geopackage(path, areas, crs, layer="plots"):
    names, outlines = zip(*areas, strict=True)
    shapes = shapely.to_wkb([on_map(each, crs) for each in outlines])
    columns = [np.array(names, dtype=object)]
    pyogrio.raw.write(
        path, shapes, columns, ["plot"], layer=layer, crs=crs, geometry_type="Unknown"
    )
    return path


def reds(out):
    return {row["area"]: row for row in read_csv(out / "area_counts.csv") if row["class"] == "red"}


WHOLE = [("all", shapely.box(0, 0, 400, 200))]
PLOTS = [
    ("west", shapely.box(0, 0, 200, 200)),
    ("east", shapely.box(200, 0, 400, 200)),
    ("=holed", shapely.box(0, 0, 180, 200) - shapely.box(80, 10, 120, 50)),
    ("east", shapely.box(0, 0, 40, 40) | shapely.box(340, 140, 380, 180)),
    ("bow tie", shapely.Polygon([(0, 0), (50, 200), (0, 200), (50, 0)])),
    ("half", shapely.box(300, 0, 500, 200)),
    ("far", shapely.box(900, 0, 1000, 200)),
    ("a post", shapely.Point(5, 5)),
]


@pytest.mark.parametrize(
    ("saved", "name", "crs"),
    [
        (geojson, "plots.geojson", "EPSG:4326"),
        (geojson, "plots.json", "EPSG:3857"),
        (geopackage, "plots.gpkg", "EPSG:3035"),
    ],
)
def test_areas_in_any_system_give_counts_and_densities(blobs, tmp_path, saved, name, crs):
    areas = saved(tmp_path / name, PLOTS, crs)
    survey = raster(tmp_path / "survey.tif")
    printed = nadir("detect", survey, "--model", blobs, "--areas", areas, "--out", tmp_path / "out")
    rows = reds(tmp_path / "out")
    counts = {name: row["count"] for name, row in rows.items()}
    # Two objects stand exactly on the border of west and east.
    assert int(counts.pop("west")) + int(counts.pop("east")) == len(RED)
    assert counts == {"'=holed": "5", "east (2)": "2", "bow tie": "2", "half": "2", "far": ""}
    assert float(rows["west"]["hectares"]) == pytest.approx(1, rel=2e-3)
    assert float(rows["'=holed"]["hectares"]) == pytest.approx(0.86, rel=2e-3)
    assert float(rows["half"]["per_hectare"]) == pytest.approx(4, rel=2e-3)
    assert "half: 2 red in 0.5004 ha, 4.00 per hectare\nfar: not seen" in printed.out
    for note in ("not counted: far.", "of that part: half (50%).", "no area: 1 shape"):
        assert note in printed.err

    studio.detect(survey, blobs, tmp_path / "again", areas=tmp_path / "out/area_counts.geojson")
    assert reds(tmp_path / "again")["'=holed"]["count"] == "5"


@pytest.mark.parametrize(
    "parts",
    [
        [(0, 300), (100, 400)],
        [(0, 200), (200, 400)],
        [(0, 203), (197, 400)],
        [(0, 400), (0, 400)],
        [(0, 270), (130, 400, 2)],
        [(0, 340), (160, 400, 12)],
        [(0, 265), (90, 300), (163, 400)],
    ],
    ids=["overlap", "adjoin", "thin", "copies", "shifted", "shifted past itself", "three"],
)
def test_an_object_that_several_rasters_show_counts_once(blobs, tmp_path, parts):
    for i, part in enumerate(parts):
        raster(tmp_path / f"survey/{i}.tif", *part)
    areas = geojson(tmp_path / "all.geojson", WHOLE)
    result = studio.detect(tmp_path / "survey", blobs, tmp_path / "out", areas=areas, scale=1)
    assert result.counts["red"] > len(RED)
    assert result.areas[0].counts == {"red": len(RED), "blue": 1}
    assert result.areas[0].hectares_seen == pytest.approx(2, rel=2e-3)
    assert "they show 12 red, 1 blue." in result.notes[0]


def test_an_empty_collar_and_a_skipped_raster_are_not_ground_that_was_seen(blobs, tmp_path):
    pixels = GROUND[:, :200].copy()
    pixels[100:] = pixels[60:63, 60:63] = 0
    (survey := tmp_path / "survey").mkdir()
    geotiff(survey / "west.tif", pixels, nodata=0)
    east = raster(survey / "east.tif", 200)
    write(east, east.read_bytes()[:20_000])
    result = studio.detect(survey, blobs, tmp_path / "out", areas=geojson(tmp_path / "a", WHOLE))
    assert len(result.skipped) == 1
    assert result.areas[0].share_seen == pytest.approx(0.25, abs=1e-4)


def test_areas_across_the_180th_meridian(blobs, tmp_path):
    [x], [y] = Transformer.from_crs(4326, 32760, always_xy=True).transform([180], [-17])
    place = {"crs": "EPSG:32760", "transform": from_origin(x - 70, y, 0.5, 0.5)}
    survey = geotiff(tmp_path / "fiji.tif", GROUND, **place)
    halves = shapely.box(179.99, -17.01, 180, -16.99) | shapely.box(-180, -17.01, -179.99, -16.99)
    areas = write(tmp_path / "a.geojson", mapping(halves))
    for out in ("out", "again"):
        [area] = studio.detect(survey, blobs, tmp_path / out, areas=areas).areas
        assert (area.counts["red"], area.hectares_seen) == (12, pytest.approx(2, rel=2e-3))
        areas = tmp_path / out / "area_counts.geojson"
        assert np.abs(shapely.from_geojson(areas.read_text()).bounds).max() <= 180


def test_areas_that_cannot_be_counted_are_refused_before_detecting(blobs, tmp_path):
    survey = raster(tmp_path / "survey.tif")
    Image.fromarray(GROUND).save(photo := tmp_path / "photo.png")
    cases = [
        (survey, geojson(tmp_path / "far", PLOTS[-2:]), "No area lies on an image"),
        (survey, geojson(tmp_path / "metres", WHOLE, UTM, stated=False), "do not fit WGS 84"),
        (survey, geojson(tmp_path / "points", PLOTS[-1:]), "holds no polygons"),
        (survey, write(tmp_path / "a.shp", b"\0\0'\n"), "neither GeoJSON nor a GeoPackage"),
        (survey, write(tmp_path / "a.gpkg", b"SQLite format 3\0"), "damaged"),
        (survey, write(tmp_path / "odd", {"type": "Blob"}), "cannot be read as GeoJSON"),
        (survey, tmp_path / "absent", "There is no file"),
        (photo, geojson(tmp_path / "all", WHOLE), "photo.png has no map coordinates"),
    ]
    for source, areas, refusal in cases:
        options = ("--model", blobs, "--areas", areas, "--out", tmp_path / "out")
        assert refusal in nadir("detect", source, *options, status=1).err
    assert not (tmp_path / "out").exists()


def test_areas_in_a_photos_pixels_are_measured_only_if_it_states_its_resolution(blobs, tmp_path):
    for name in ("stated", "plain"):
        Image.fromarray(GROUND).save(tmp_path / f"{name}.png")
    write(tmp_path / "stated.txt", "imagesource:drone\ngsd:0.5\n")
    for name, density in (("plain", ""), ("stated", "6.0")):
        areas = Areas([Area(*WHOLE[0])], pixels_of=f"{name}.png")
        for out in (tmp_path / name, tmp_path / f"{name} again"):
            studio.detect(tmp_path / f"{name}.png", blobs, out, areas=areas)
            assert (reds(out)["all"]["count"], reds(out)["all"]["per_hectare"]) == ("12", density)
            areas = out / "area_counts.geojson"
    with pytest.raises(studio.NadirError, match="drawn on stated"):
        studio.detect(tmp_path / "plain.png", blobs, tmp_path / "other", areas=areas)


def test_corrected_labels_go_out_on_the_map(tmp_path):
    raster(tmp_path / "data/survey.tif")
    Image.fromarray(GROUND).save(tmp_path / "data/photo.png")
    nest = name_class(studio.open_dataset(tmp_path / "data"), "nest")
    for image in ("survey.tif", "photo.png"):
        change(tmp_path / "data", image, labels=[label(40, nest)], done=True)
    options = ("--format", "geojson", "--out", tmp_path / "out")
    assert "photo.png has no map" in nadir("convert", tmp_path / "data", *options, status=1).err
    [feature] = json.loads((tmp_path / "out/annotations.geojson").read_text())["features"]
    drawn = on_map(shapely.box(40, 5, 50, 15), "EPSG:4326")
    assert shape(feature["geometry"]).hausdorff_distance(drawn) < 1e-8
    assert feature["properties"]["class"] == "nest"


def test_the_layers_of_a_geopackage_name_their_areas(blobs, tmp_path):
    for layer in ("fields", "woods"):
        areas = geopackage(tmp_path / "farm.gpkg", WHOLE, UTM, layer)
    studio.detect(raster(tmp_path / "survey.tif"), blobs, tmp_path / "out", areas=areas)
    features = json.loads((tmp_path / "out/area_counts.geojson").read_text())["features"]
    counts = {each["properties"]["name"]: each["properties"]["count_red"] for each in features}
    assert counts == {"fields: all": 12, "woods: all": 12}


@pytest.mark.parametrize("file", ["plots.gpkg", "plots.geojson"])
def test_areas_are_named_by_the_field_that_tells_them_apart(tmp_path, file):
    shapes = shapely.to_wkb([on_map(outline, UTM) for _, outline in PLOTS[:2]])
    fields = {"crop": np.array(["oats"] * 2, object), "yield": [3.5, 4.0], "PLOT_ID": [11, 12]}
    columns = [np.asarray(column) for column in fields.values()]
    path = tmp_path / file
    pyogrio.raw.write(path, shapes, columns, list(fields), crs=UTM, geometry_type="Polygon")
    assert [area.name for area in read_areas(path).members] == ["11", "12"]
