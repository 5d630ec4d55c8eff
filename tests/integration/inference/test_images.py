"""Photos and rasters as they really come, and files that are broken."""

import json
import resource
import struct
import subprocess
import zipfile
import zlib

import cv2
import numpy as np
import pytest
import rasterio
from PIL import Image
from rasterio.enums import ColorInterp
from rasterio.transform import from_origin

import studio
from studio.media.images import image_size, read_image
from studio.workspace.renditions import rendition
from tests.helpers import NADIR, BlobDetector, blank, nadir, painted, read_csv, turned_exif, write

BOX = [32, 16, 64, 48]
CLEAN = painted((160, 96), [BOX])
JPEG = {"quality": 98, "subsampling": 0}
STORED = {
    3: Image.Transpose.ROTATE_180,
    6: Image.Transpose.ROTATE_90,
    8: Image.Transpose.ROTATE_270,
    5: Image.Transpose.TRANSPOSE,
}

PHOTOS = {
    **{
        f"exif {n}.{suffix}": lambda image, path, n=n: image.transpose(STORED[n]).save(
            path, exif=turned_exif(n), **(JPEG if path.suffix == ".jpg" else {})
        )
        for n in STORED
        for suffix in ("jpg", "png", "tif")
    },
    "DJI.JPG": lambda image, path: image.save(
        path, "MPO", save_all=True, append_images=[Image.new("RGB", (40, 24))], **JPEG
    ),
    "palette.png": lambda image, path: image.quantize(4).save(path),
    "palette.tif": lambda image, path: image.quantize(4).save(path),
    "alpha.png": lambda image, path: image.convert("RGBA").save(path),
    "cmyk.jpg": lambda image, path: image.convert("CMYK").save(path, **JPEG),
    "cmyk.tif": lambda image, path: image.convert("CMYK").save(path),
    "photo.webp": lambda image, path: image.save(path, lossless=True),
    "really a png.jpg": lambda image, path: image.save(path, "PNG"),
}


def detected(path, blobs, **options):
    return (
        studio.detect(path, blobs, path.parent / "out", **options)
        .predictions.by_image[path.name]
        .xyxy.tolist()
    )


@pytest.mark.parametrize("name", list(PHOTOS))
def test_a_photo_gives_the_clean_images_boxes_and_is_shown_upright(tmp_path, blobs, name):
    PHOTOS[name](Image.fromarray(CLEAN), path := tmp_path / name)
    assert (detected(path, blobs), image_size(path)) == ([BOX], (160, 96))
    assert np.abs(read_image(path).astype(int) - CLEAN).mean() < 1
    with Image.open(rendition(path)) as shown:
        assert (
            shown.format in ("JPEG", "MPO", "PNG")
            and np.abs(np.asarray(shown).astype(int) - CLEAN).mean() < 2
        )


def test_grey_and_clear_pixels(tmp_path):
    grey = Image.fromarray(CLEAN).convert("L")
    grey.save(tmp_path / "grey.png")
    assert np.array_equal(read_image(tmp_path / "grey.png"), np.dstack([grey] * 3))
    Image.new("RGBA", (4, 4), (255, 0, 0, 0)).save(tmp_path / "clear.png")
    assert (read_image(tmp_path / "clear.png") == 114).all()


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


def blue_first(path):
    with rasterio.open(geotiff(path, TWELVE_BITS[..., ::-1]), "r+") as file:
        file.colorinterp = [ColorInterp.blue, ColorInterp.green, ColorInterp.red]
    return path


TWELVE_BITS = CLEAN.astype(np.uint16) * 12 + 500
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
    "blue first": blue_first,
    "nodata": lambda path: geotiff(path, bordered(TWELVE_BITS, 65535), nodata=65535),
    "undeclared NaN": lambda path: geotiff(path, bordered(CLEAN.astype(np.float32), np.nan)),
}


@pytest.mark.parametrize("kind", list(RASTERS))
def test_a_raster_looks_right_and_detects(tmp_path, blobs, kind):
    path = RASTERS[kind](tmp_path / "survey.tif")
    assert detected(path, blobs) == [BOX]
    assert np.abs(read_image(path)[:, :120].astype(int) - CLEAN[:, :120]).max() <= 1


def test_a_16_bit_png_that_uses_part_of_its_range(tmp_path, blobs):
    cv2.imwrite(path := tmp_path / "deep.png", TWELVE_BITS[..., ::-1])
    assert detected(path, blobs) == [BOX]


def test_tiles_without_data_are_never_shown_to_the_model(tmp_path, blobs, monkeypatch):
    bands, seen = np.zeros((2400, 2400, 3), dtype=np.uint8), []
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
    plain = blank(tmp_path / "plain.jpg")
    assert (
        "no map coordinates"
        in nadir(
            "detect",
            plain,
            "--model",
            blobs,
            "--out",
            tmp_path / "o",
            "--format",
            "geojson",
            status=1,
        ).err
    )


def test_broken_files_are_named_the_rest_is_done_and_the_status_says_so(tmp_path, blobs):
    data = tmp_path / "data"
    Image.fromarray(CLEAN).save(good := blank(data / "images/good.jpg"), **JPEG)
    broken = {
        "empty.jpg": b"",
        "cut.jpg": good.read_bytes()[:-150],
        "page.png": b"<html>",
        "cut.tif": b"II*\x00\x08",
    }
    for name, content in broken.items():
        write(data / "images" / name, content)
    write(data / "images/clip.mp4", b"no video")
    write(data / "labelTxt/good.txt", "32 16 64 16 64 48 32 48 red")
    result = nadir(
        "detect", data, "--model", blobs, "--out", tmp_path / "out", "--format", "dota", status=1
    )
    assert all(f"Skipped: {name}" in result.err for name in (*broken, "clip.mp4"))

    blank(data / "images/bad label.jpg")
    write(data / "labelTxt/bad label.txt", "32 16")
    for source in (blobs, tmp_path / "out"):
        score = nadir("evaluate", data, source, "--json", status=1).json
        assert (score["images"], len(score["skipped"]), score["metrics"]["AP"]) == (1, 5, 100)


def huge_png(path):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 60_000, 60_000, 8, 2, 0, 0, 0))
    return write(
        path,
        b"\x89PNG\r\n\x1a\n"
        + header
        + chunk(b"IDAT", zlib.compress(bytes(999)))
        + chunk(b"IEND", b""),
    )


def huge_zip(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a.jpg", "x")
        archive.infolist()[0].file_size = 2**40
    return path


@pytest.mark.parametrize(("make", "name"), [(huge_png, "huge.png"), (huge_zip, "huge.zip")])
def test_input_past_a_limit_is_refused_under_a_memory_cap(tmp_path, make, name):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (3 * 2**30, 3 * 2**30))

    command = [
        *NADIR,
        "detect",
        make(tmp_path / name),
        "--model",
        "yolov5n-p2",
        "--out",
        tmp_path / "out",
    ]
    result = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap, timeout=120)
    assert result.returncode == 1 and name in result.stderr and "over the limit" in result.stderr


def test_results_never_replace_labels_or_another_runs_results(sample, blobs, tmp_path):
    labels = (sample / "annotations/synthetic-street-1.txt").read_bytes()
    arguments = ("--model", blobs, "--format", "yolo")
    assert (
        "would replace"
        in nadir("detect", sample, "--out", sample / "annotations", *arguments, status=1).err
    )
    assert (sample / "annotations/synthetic-street-1.txt").read_bytes() == labels
    first, second = (
        Image.fromarray(CLEAN).save(tmp_path / name) or tmp_path / name
        for name in ("a.png", "b.png")
    )
    nadir("detect", first, "--model", blobs, "--out", tmp_path / "out")
    assert (
        "another run's results"
        in nadir("detect", second, "--model", blobs, "--out", tmp_path / "out", status=1).err
    )
    assert [row["image"] for row in read_csv(tmp_path / "out/detections.csv")] == ["a.png"]
