"""Detections that Nadir saved score as the model does."""

import json
import shutil

import pytest
from PIL import Image

from backends.common.files import content_hash
from studio.workspace.home import WEIGHTS
from tests.helpers import SAMPLE, blank, nadir, painted, write


@pytest.mark.parametrize("format", ["csv", "coco", "yolo", "yolo-obb", "dota", "labelme"])
def test_train_and_val_may_share_a_name(tmp_path, blobs, format):
    data = tmp_path / "data"
    for split, left in (("train", 16), ("val", 96)):
        pixels = painted((200, 96), [(left, 16, left + 32, 48)])
        Image.fromarray(pixels).save(blank(data / f"images/{split}/0.png"))
        corners = f"{left} 16 {left + 32} 16 {left + 32} 48 {left} 48"
        write(data / f"labelTxt/{split}/0.txt", f"{corners} red 0")
    nadir("detect", data, "--model", blobs, "--out", data / "found", "--format", format)
    saved = nadir("evaluate", data, data / "found", "--json").json
    assert (saved["metrics"]["AP"], saved["images"], saved["geometry"]) == (100, 1, "hull")
    assert "also covers 1 unscored image" in " ".join(saved["notes"])


@pytest.fixture
def seen_two(tmp_path):
    """The baseline, with a card that says it trained on two images of the sample."""
    card = json.loads((WEIGHTS / "yolov5n-p2.json").read_text())
    hashes = [content_hash(path) for path in sorted((SAMPLE / "images").iterdir())[:2]]
    write(tmp_path / "seen.json", card | {"name": "seen", "trained_on": hashes, "tile": 512})
    return shutil.copy(WEIGHTS / "yolov5n-p2.safetensors", tmp_path / "seen.safetensors")


def test_training_images_are_left_out_by_content_also_for_saved_predictions(
    sample, seen_two, tmp_path
):
    for folder, suffix in (("images", "jpg"), ("annotations", "txt")):
        (sample / folder / f"synthetic-street-1.{suffix}").rename(
            sample / folder / f"renamed.{suffix}"
        )
    live = nadir("evaluate", sample, seen_two, "--json").json
    assert (live["images"], live["left_out"]) == (4, 2)
    for format in ("visdrone", "dota", "coco", "yolo"):
        nadir(
            "detect",
            sample,
            "--model",
            seen_two,
            "--out",
            tmp_path / format,
            "--format",
            format,
            "--confidence",
            0,
        )
        saved = nadir("evaluate", sample, tmp_path / format, "--json").json
        assert (saved["model"], saved["left_out"]) == ("seen", 2)
        assert saved["metrics"] == pytest.approx(live["metrics"], abs=0.1)

    pair = nadir("compare", sample, tmp_path / "coco/detections.json", "yolov5n-p2", "--json").json
    assert (pair["images"], pair["left_out"], pair["verdict"]) == (4, 2, "too few clips")
    assert any("tiles of 512" in reason for reason in pair["unfair"])
    assert any("different images" in reason for reason in pair["unfair"])

    for path in sorted((sample / "images").iterdir())[2:]:
        path.unlink()
    assert "used in training" in nadir("evaluate", sample, seen_two, status=1).err
