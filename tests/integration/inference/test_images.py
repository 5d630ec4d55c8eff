"""Photos as they really come, and files that are broken."""

import resource
import struct
import subprocess
import zipfile
import zlib

import numpy as np
import pytest
from PIL import Image, ImageFile

import studio
from backends.common.errors import NadirError
from studio.media.images import image_size, read_image
from studio.workspace.renditions import rendition
from tests.helpers import NADIR, blank, nadir, painted, turned_exif, write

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
    "photo.jp2": lambda image, path: image.save(path),
    "bare.j2k": lambda image, path: image.save(path),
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


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_large_jpeg_is_decoded_by_strips_to_the_same_pixels(tmp_path, monkeypatch, orientation):
    image = Image.fromarray(CLEAN).convert("L" if orientation == 1 else "RGB")
    image.save(path := tmp_path / "large.jpg", exif=turned_exif(orientation), **JPEG)
    whole = read_image(path)
    monkeypatch.setattr("studio.media.images.LARGE_PIXELS", 1000)
    monkeypatch.setattr("studio.media.large_photo.STRIP_PIXELS", 1600)
    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda self: pytest.fail("decoded whole"))
    assert np.abs(read_image(path).astype(int) - whole).max() <= 2
    path.write_bytes(path.read_bytes()[:-60])
    with pytest.raises(NadirError, match="cut off"):
        read_image(path)


def test_too_many_tiles_are_refused_before_decoding(tmp_path, blobs, monkeypatch):
    path = blank(tmp_path / "wide.png", (2000, 1000))
    monkeypatch.setattr("studio.inference.grid.MAX_TILES", 100)
    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda self: pytest.fail("decoded"))
    [reason] = studio.detect(path, blobs, tmp_path / "out", scale=8).skipped
    assert "wide.png at scale 8 is over the limit of 100 tiles" in reason


def test_files_in_formats_that_cannot_be_read_are_named(tmp_path, blobs):
    blank(tmp_path / "data/a.png")
    for name in ("b.HEIC", "c.mts"):
        write(tmp_path / "data" / name, b"x")
    result = studio.detect(tmp_path / "data", blobs, tmp_path / "out")
    assert [reason.split()[0] for reason in result.skipped] == ["b.HEIC", "c.mts"]
    with pytest.raises(NadirError, match="format that Nadir does not read"):
        studio.detect(tmp_path / "data/b.HEIC", blobs, tmp_path / "out")
