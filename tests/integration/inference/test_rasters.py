"""Rasters as mapping tools write them, and where they lie on Earth."""

import json
import struct
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
import rasterio
from PIL import Image
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.enums import ColorInterp
from rasterio.transform import from_origin

import studio
from backends.common.errors import NadirError
from studio.media.georeference import georeference_of
from studio.media.images import read_image
from studio.media.picture import open_picture
from studio.media.video import read_frames
from studio.media.window import Window
from tests.helpers import BlobDetector, blank, nadir, write
from tests.integration.inference.test_images import BOX, CLEAN, detected

pytestmark = [
    pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning"),
    pytest.mark.filterwarnings("ignore::PendingDeprecationWarning"),
]


def geotiff(path, bands, **options):
    height, width, count = bands.shape
    place = {"crs": "EPSG:32633", "transform": from_origin(500_000, 5_000_000, 0.5, 0.5)}
    with rasterio.open(
        path, "w", "GTiff", width, height, count, dtype=bands.dtype, **place | options
    ) as file:
        file.write(bands.transpose(2, 0, 1))
    return path


def bordered(bands, value):
    bands = bands.copy()
    bands[:, 120:] = value
    return bands


def with_fields(path, **fields):
    with rasterio.open(path, "r+") as file:
        for name, value in fields.items():
            setattr(file, name, value)
    return path


def with_alpha(path, bands, fill):
    alpha = bordered(np.full_like(bands[..., :1], 255), 0)
    geotiff(path, np.dstack([bordered(bands, fill), alpha]))
    others = [ColorInterp.undefined] * (bands.shape[2] - 1)
    return with_fields(path, colorinterp=[ColorInterp.gray, *others, ColorInterp.alpha])


def with_mask(path):
    with rasterio.open(geotiff(path, bordered(CLEAN, 7), **NOWHERE), "r+") as file:
        file.write_mask(bordered(np.full(CLEAN.shape[:2], 255, np.uint8), 0))
    return path


TWELVE_BITS = CLEAN.astype(np.uint16) * 12 + 500
NOWHERE = {"crs": None, "transform": None}
RASTERS = {
    "12 bits": lambda path: geotiff(path, TWELVE_BITS),
    "float": lambda path: geotiff(path, CLEAN.astype(np.float32) / 900),
    "infrared": lambda path: geotiff(
        path,
        np.dstack([TWELVE_BITS, (255 - CLEAN[..., :1]) * np.uint16(9)]),
        photometric="RGB",
        alpha="YES",
    ),
    "8-bit infrared": lambda path: geotiff(path, np.dstack([CLEAN, 255 - CLEAN[..., :1]])),
    "blue first": lambda path: with_fields(
        geotiff(path, TWELVE_BITS[..., ::-1]),
        colorinterp=[ColorInterp.blue, ColorInterp.green, ColorInterp.red],
    ),
    "named bands": lambda path: with_fields(
        geotiff(path, TWELVE_BITS[..., [1, 2, 1, 0]]),
        descriptions=("Red edge", "Blue (475 nm)", "band_3_green", "RED"),
    ),
    "named against their tags": lambda path: with_fields(
        geotiff(path, CLEAN[..., ::-1], **NOWHERE), descriptions=tuple("BGR")
    ),
    "WebP": lambda path: geotiff(path, CLEAN, compress="webp", webp_lossless=True, **NOWHERE),
    "LERC": lambda path: geotiff(path, CLEAN, compress="lerc", **NOWHERE),
    "tagged as grey": lambda path: geotiff(path, CLEAN, photometric="MINISBLACK", **NOWHERE),
}
BORDERED = {
    "alpha after five bands": lambda path: with_alpha(
        path, TWELVE_BITS[..., [0, 1, 2, 0, 0]], 4000
    ),
    "alpha after four bytes": lambda path: with_alpha(path, CLEAN[..., [0, 1, 2, 0]], 7),
    "mask": with_mask,
    "undeclared 0": lambda path: geotiff(path, bordered(TWELVE_BITS, 0)),
    "undeclared 65535": lambda path: geotiff(path, bordered(TWELVE_BITS, 65535)),
    "undeclared -9999": lambda path: geotiff(path, bordered(CLEAN.astype(np.float32), -9999)),
    "undeclared -3e38": lambda path: geotiff(path, bordered(CLEAN.astype(np.float32), -3.4e38)),
    "nodata": lambda path: geotiff(path, bordered(TWELVE_BITS, 65535), nodata=65535),
    "undeclared NaN": lambda path: geotiff(path, bordered(CLEAN.astype(np.float32), np.nan)),
}


@pytest.mark.parametrize("kind", list(RASTERS | BORDERED))
def test_a_raster_looks_right_and_detects(tmp_path, blobs, kind):
    path = (RASTERS | BORDERED)[kind](tmp_path / "survey.tif")
    assert detected(path, blobs) == [BOX]
    assert np.abs(read_image(path)[:, :120].astype(int) - CLEAN[:, :120]).max() <= 1
    if kind in BORDERED:
        raster = open_picture(path)
        assert (raster.read(Window.whole(raster.size, 70))[:, 53:] == 114).all()
        assert not raster.has_data(Window.scaled(120, 0, 160, 96, 1))


def test_a_saturated_spot_is_not_taken_for_fill(tmp_path):
    bands = TWELVE_BITS.copy()
    bands[60:62, 60:62] = 65535
    assert (read_image(geotiff(tmp_path / "hot.tif", bands))[60:62, 60:62] == 255).all()


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
@pytest.mark.parametrize("place", [{}, NOWHERE])
def test_white_is_zero_is_not_inverted(tmp_path, dtype, place):
    stored = (255 - CLEAN[..., :1]).astype(dtype)
    path = geotiff(tmp_path / "scan.tif", stored, photometric="MINISWHITE", **place)
    pixels = read_image(path)
    assert pixels[20, 40].tolist() == [255] * 3 and pixels[0, 0].max() <= 90


def test_a_16_bit_png_that_uses_part_of_its_range(tmp_path, blobs):
    cv2.imwrite(path := tmp_path / "deep.png", TWELVE_BITS[..., ::-1])
    assert detected(path, blobs) == [BOX]


def test_tiles_without_data_are_never_shown_to_the_model(tmp_path, blobs, monkeypatch):
    bands = np.zeros((2400, 2400, 3), dtype=np.uint8)
    seen = []
    bands[2000:2096, 2000:2160] = CLEAN
    find = BlobDetector.find
    monkeypatch.setattr(
        BlobDetector, "find", lambda self, tile: seen.append(tile.shape) or find(self, tile)
    )
    assert detected(geotiff(tmp_path / "survey.tif", bands, nodata=0), blobs, previews=False) == [
        [2032, 2016, 2064, 2048]
    ]
    assert len(seen) == 2  # One tile of sixteen, and the whole image.


def test_geojson_is_in_wgs84_from_a_projected_source(tmp_path, blobs):
    # In UTM zone 33, easting 500,000 is longitude 15, and northing 0 is the equator.
    path = geotiff(
        tmp_path / "survey.tif", CLEAN, transform=from_origin(500_000 - 16, 24, 0.5, 0.5)
    )
    nadir("detect", path, "--model", blobs, "--out", tmp_path / "out", "--format", "geojson")
    [feature] = json.loads((tmp_path / "out/detections.geojson").read_text())["features"]
    east, north = 16 / 0.9996 / 111_319.5, 16 / 0.9996 / 110_574.3
    ring = [[15, north], [15, 0], [15 + east, 0], [15 + east, north], [15, north]]
    assert np.array(feature["geometry"]["coordinates"][0]) == pytest.approx(
        np.array(ring), abs=2e-8
    )
    assert feature["properties"]["class"] == "red"


def with_world_file(path, suffix, prj=True):
    Image.fromarray(CLEAN).save(path)
    # A world file places the centre of the first pixel.
    write(path.with_suffix(suffix), "0.5\n0\n0\n-0.5\n500000.25\n4999999.75\n")
    if prj:
        write(path.with_suffix(".prj"), CRS.from_epsg(32633).to_wkt(version="WKT1_ESRI"))
    return path


def with_control_points(path):
    corners = [(0, 0), (0, 160), (96, 0), (96, 160)]
    points = [GroundControlPoint(y, x, 500_000 + x / 2, 5_000_000 - y / 2) for y, x in corners]
    return geotiff(path, CLEAN, transform=None, gcps=points)


PLACED = {
    "a.png": lambda path: with_world_file(path, ".pgw"),
    "a.JPG": lambda path: with_world_file(path, ".jgw"),
    "a.tif": lambda path: with_world_file(path, ".tfw"),
    "control points.tif": with_control_points,
}


@pytest.mark.parametrize("name", list(PLACED))
def test_world_files_and_control_points_place_an_image_as_its_tags_would(tmp_path, name):
    pixels = np.array([[0, 0], [100.5, 30.25]])
    expected = georeference_of(geotiff(tmp_path / "tagged.tif", CLEAN)).to_wgs84(pixels)
    place = georeference_of(PLACED[name](tmp_path / name))
    assert place.to_wgs84(pixels) == pytest.approx(expected, abs=1e-8)
    assert place.to_pixels(expected) == pytest.approx(pixels, abs=1e-3)
    assert not place.mirrored


def test_a_converted_image_keeps_its_world_file(tmp_path):
    write(tmp_path / "data/labelTxt/a.txt", "32 16 64 16 64 48 32 48 red")
    before = georeference_of(with_world_file(tmp_path / "data/a.png", ".pgw"))
    nadir("convert", tmp_path / "data", "--format", "coco", "--out", tmp_path / "out")
    assert georeference_of(tmp_path / "out/images/a.png") == before


def test_longitudes_stay_within_180_degrees(tmp_path):
    where = {"crs": "EPSG:4326", "transform": from_origin(179.5, 10, 0.01, 0.01)}
    place = georeference_of(geotiff(tmp_path / "pacific.tif", CLEAN, **where))
    points = place.to_wgs84([[0, 0], [100, 0]])
    assert points[:, 0] == pytest.approx([179.5, -179.5])
    assert place.to_pixels(points)[:, 0] == pytest.approx([0, 100], abs=1e-6)


UNPLACED = {
    "no map coordinates": lambda path: geotiff(path, CLEAN, **NOWHERE),
    "no position": lambda path: geotiff(path, CLEAN, transform=None),
    "no coordinate system": lambda path: with_world_file(path, ".tfw", prj=False),
    "only local": lambda path: geotiff(path, CLEAN, crs='LOCAL_CS["site",UNIT["metre",1]]'),
    "nowhere on Earth": lambda path: geotiff(path, CLEAN, crs="EPSG:4326"),
}


@pytest.mark.parametrize("cause", list(UNPLACED))
def test_what_cannot_be_placed_is_refused_before_detecting(tmp_path, blobs, monkeypatch, cause):
    monkeypatch.setattr(BlobDetector, "find", lambda *_: pytest.fail("detected"))
    with pytest.raises(NadirError, match=f"a.tif has .*{cause}.*; use csv"):
        detected(UNPLACED[cause](tmp_path / "a.tif"), blobs, format="geojson")


# rasterio cannot log what GDAL quotes from such files.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_raster_with_damaged_headers_is_read_or_named(tmp_path):
    whole = np.frombuffer(RASTERS["named bands"](tmp_path / "a.tif").read_bytes(), np.uint8)
    random = np.random.default_rng(0)
    refused = 0
    for i in range(40):
        damaged = whole.copy()
        damaged[random.integers(-900, 8, size=3)] = random.integers(256, size=3)
        try:
            assert read_image(write(tmp_path / f"{i}.tif", damaged.tobytes())).shape[2] == 3
            georeference_of(tmp_path / f"{i}.tif")
        except NadirError:
            refused += 1
            # GDAL remembers its last error, which must not be laid on the next file.
            assert read_image(tmp_path / "a.tif").any()
    assert 0 < refused < 40


def test_a_warning_that_quotes_damaged_bytes_prints_nothing(tmp_path, capfd):
    whole = RASTERS["named bands"](tmp_path / "a.tif").read_bytes()
    read_image(write(tmp_path / "b.tif", whole.replace(b"</Item>", b"</Item\x86")))
    assert capfd.readouterr().err == ""


def test_a_palette_out_of_range_is_named(tmp_path):
    Image.new("P", (8, 8)).save(tmp_path / "a.tif")
    whole = (tmp_path / "a.tif").read_bytes()
    start = whole.index(struct.pack("<HH", 320, 3))
    damaged = whole[:start] + struct.pack("<HHII", 320, 4, 1, 2**30) + whole[start + 12 :]
    with pytest.raises(NadirError, match="is damaged"):
        read_image(write(tmp_path / "b.tif", damaged))


def test_too_many_bands_are_refused(tmp_path):
    with pytest.raises(NadirError, match="limit of 4,096 bands"):
        read_image(geotiff(tmp_path / "a.tif", np.zeros((1, 1, 4097), np.uint8)))


@pytest.mark.parametrize(("library", "name"), [(rasterio, "a.tif"), (Image, "a.jpg")])
def test_an_image_that_exhausts_the_memory_is_named(tmp_path, monkeypatch, library, name):
    file = blank(tmp_path / name)
    monkeypatch.setattr(library, "open", Mock(side_effect=MemoryError))
    with pytest.raises(NadirError, match=f"{name} is damaged or needs more memory"):
        read_image(file)


def test_files_from_other_tools(shared, tmp_path, blobs):
    inputs = shared / "inputs"
    for case in ("raster-alpha-after-five-bands", "raster-undeclared-fill"):
        folder = inputs / case / "data"
        assert np.array_equal(read_image(folder / "a.tif"), read_image(folder / "control.tif"))
    assert read_image(inputs / "raster-band-names/a.tif")[0, 0].tolist() == [0, 117, 255]
    result = studio.detect(inputs / "jp2-in-folder/data", blobs, tmp_path / "jp2")
    assert list(result.predictions.by_image) == ["a.png", "b.jp2"]
    [corner] = georeference_of(inputs / "world-file-png/a.png").to_wgs84([0, 0])
    assert corner == pytest.approx([15, 45.15348], abs=1e-5)
    with pytest.raises(NadirError, match="only local coordinates"):
        georeference_of(inputs / "geojson-local-crs/a.tif")
    for video, frames in (("video-edit-list/trim.mp4", 15), ("video-latin1-tag/meta.mp4", 1)):
        result = studio.detect(inputs / video, blobs, tmp_path / "videos")
        assert not result.skipped
        assert len(list(read_frames(tmp_path / "videos" / video.split("/")[1]))) == frames
