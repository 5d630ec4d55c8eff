import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from studio.media.picture_hash import NEAR_BITS, HashIndex, picture_hash
from studio.workflows.checking import check_dataset
from studio.workflows.leaks import find_leaks
from studio.workspace import picture_hashes
from studio.workspace.datasets import open_dataset
from studio.workspace.home import WEIGHTS
from studio.workspace.models import find_model
from tests.helpers import SAMPLE, nadir, write

STREETS = sorted((SAMPLE / "images").iterdir())
SQUARE = "10 10 50 10 50 50 10 50"


def flipped(digits, bits):
    return f"{int(digits, 16) ^ sum(1 << int(bit) for bit in bits):064x}"


def test_the_index_finds_every_hash_within_the_limit_and_none_beyond():
    random = np.random.default_rng(0)
    hashes = ["", *(random.bytes(32).hex() for _ in range(200))]
    index = HashIndex(hashes)
    for position, each in enumerate(hashes[1:], 1):
        bits = random.permutation(256)
        assert index.nearest(flipped(each, bits[:NEAR_BITS])) == (position, NEAR_BITS)
        assert index.nearest(flipped(each, bits[: NEAR_BITS + 1])) is None
    assert index.nearest("") is None and HashIndex([]).nearest(hashes[1]) is None


def test_flat_and_nearly_flat_images_have_no_hash(tmp_path):
    flat = np.full((256, 256), 90)
    speck = flat.copy()
    speck[100:110, 60:70] = 255
    noisy = flat + np.random.default_rng(0).integers(-3, 4, flat.shape)
    for pixels in (flat, speck, noisy, np.tile(np.arange(256), (256, 1))):
        Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / "a.png")
        assert picture_hash(tmp_path / "a.png") == ""


def test_a_check_finds_twins_faulty_boxes_and_rare_classes(tmp_path, monkeypatch):
    data = tmp_path / "data"
    crossing = ["0 4 4 0 90 86 86 90 ship 0", "86 0 90 4 4 90 0 86 ship 0"]
    cars = [f"{x} 0 {x + 9} 0 {x + 9} 9 {x} 9 car 0" for x in range(0, 100, 10)]
    images = {
        "train/a": (STREETS[0], 640, [f"{SQUARE} car 0", f"{SQUARE} car 0", f"{SQUARE} ship 0"]),
        "val/b": (STREETS[0], 416, [*crossing, "5 5 5.5 5 5.5 30 5 30 ship 0"]),
        "val/c": (STREETS[1], 416, cars),
    }
    for name, (source, side, lines) in images.items():
        write(data / f"labelTxt/{name}.txt", "\n".join(lines))
        Image.open(source).resize((side, side)).save(write(data / f"images/{name}.jpg", b""))
    found = check_dataset(open_dataset(data))
    printed = nadir("check", data, "--json").json
    assert printed["near_duplicates"] == [["val/b.jpg", "train/a.jpg"]]
    assert printed["near_duplicate_details"][0]["twin_split"] == "train"
    assert found.doubled_boxes == [
        {"image": "train/a.jpg", "class": "car", "xyxy": [10, 10, 50, 50]}
    ]
    assert [row["xyxy"] for row in found.degenerate_boxes] == [[5, 5, 5.5, 30]]
    assert {"class": "ship", "objects": 3} in found.rare_classes
    assert "car" not in [row["class"] for row in found.rare_classes]
    monkeypatch.setattr(picture_hashes, "picture_hash", lambda path: pytest.fail("decoded again"))
    assert check_dataset(open_dataset(data)) == found


def test_rare_classes_count_the_objects_of_finished_regions(sample):
    dataset = open_dataset(sample)
    first = dataset.samples[0]
    left, top, right, bottom = first.labels.objects.xyxy[0]
    centre = np.array([left + right, top + bottom]) / 2
    partly = replace(first, done=False, finished=[(*(centre - 1), *(centre + 1))])
    rare = check_dataset(replace(dataset, samples=[partly])).rare_classes
    assert sum(row["objects"] for row in rare) == 1


def test_a_score_leaves_out_a_copy_and_counts_a_neighbour(sample, tmp_path):
    hashes = [picture_hash(STREETS[0]), flipped(picture_hash(STREETS[1]), range(14))]
    card = json.loads((WEIGHTS / "yolov5n-p2.json").read_text())
    write(tmp_path / "seen.json", card | {"name": "seen", "picture_hashes": hashes})
    weights = shutil.copy(WEIGHTS / "yolov5n-p2.safetensors", tmp_path / "seen.safetensors")
    Image.open(STREETS[0]).resize((640, 640)).save(sample / "images" / STREETS[0].name)
    write(sample / "images" / STREETS[2].name, STREETS[2].read_bytes()[:3000])
    result = nadir("evaluate", sample, weights, "--scale", 1, "--json", status=1).json
    assert (result["images"], result["left_out"], len(result["skipped"])) == (4, 1, 1)
    notes = " ".join(result["notes"])
    assert f"re-encoded training image: 1 image, such as {STREETS[0].name}" in notes
    assert f"1 image, such as {STREETS[1].name}. AP50 on the other images is" in notes


def test_a_still_cameras_new_frames_are_scored_unless_they_come_among_copies(tmp_path, blobs):
    street = Image.open(STREETS[0]).resize((640, 480))
    for step in range(12):
        frame = street.copy()
        frame.paste("red", (40 * step, 200, 40 * step + 8, 206))
        frame.save(write(tmp_path / f"camera/{step:02}.jpg", b""))
    frames = open_dataset(tmp_path / "camera").samples
    hashes = [picture_hash(frame.path) for frame in frames[:4]]
    card = replace(find_model(blobs).card, picture_hashes=hashes)
    leaks = find_leaks(frames[4:], [card])
    assert (leaks.unseen, leaks.copies, len(leaks.neighbours)) == (frames[4:], [], 8)

    random = np.random.default_rng(0)
    lone = {f"copy{i}": random.bytes(32).hex() for i in range(9)}
    export = [*frames[4:], *(replace(frames[0], name=name) for name in lone)]
    card = replace(card, picture_hashes=[*hashes, *lone.values()])
    leaks = find_leaks(export, [card], hasher=lambda s: lone.get(s.name) or picture_hash(s.path))
    assert not leaks.unseen


def test_without_hashes_on_a_card_no_image_is_decoded(sample, blobs):
    samples = open_dataset(sample).samples
    leaks = find_leaks(samples, [find_model(blobs).card], hasher=lambda _: pytest.fail("decoded"))
    assert len(leaks.unseen) == len(samples)


def test_a_bundled_model_knows_a_resized_training_image_and_no_holdout_image(
    shared, holdout, tmp_path
):
    card = find_model("bpim-n").card
    leaks = find_leaks(open_dataset(holdout).samples, [card])
    assert (leaks.copies, leaks.neighbours) == ([], [])
    source = min((holdout.parent / "train/images").iterdir())
    Image.open(source).resize((640, 640)).save(tmp_path / "copy.webp")
    assert HashIndex(card.picture_hashes).nearest(picture_hash(tmp_path / "copy.webp")).is_copy
