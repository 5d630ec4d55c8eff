"""Detections that Nadir saved score as the model does."""

import pytest
from PIL import Image

from tests.helpers import blank, nadir, painted, write


@pytest.mark.parametrize("format", ["csv", "coco", "yolo", "dota"])
def test_train_and_val_may_share_a_name(tmp_path, blobs, format):
    data = tmp_path / "data"
    for split, left in (("train", 16), ("val", 96)):
        pixels = painted((200, 96), [(left, 16, left + 32, 48)])
        Image.fromarray(pixels).save(blank(data / f"images/{split}/0.png"))
        corners = f"{left} 16 {left + 32} 16 {left + 32} 48 {left} 48"
        write(data / f"labelTxt/{split}/0.txt", f"{corners} red 0")
    nadir("detect", data, "--model", blobs, "--out", data / "found", "--format", format)
    saved = nadir("evaluate", data, data / "found", "--json").json
    assert (saved["metrics"]["AP"], saved["images"]) == (100, 1)
    assert "also covers 1 unscored image" in " ".join(saved["notes"])
