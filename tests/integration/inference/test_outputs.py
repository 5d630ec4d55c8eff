"""Nadir replaces only what its record lists, and every output appears whole or not at all."""

import io
import json
import os
import subprocess
from contextlib import redirect_stdout
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import studio
from backends.common.detections import detections_of
from backends.common.errors import NadirError
from studio.cli.main import main
from studio.formats.record import FILE, read_record
from studio.media.video import read_frames
from studio.tracking.video import VideoFiles
from studio.workflows import output_folder
from studio.workspace.models import find_model
from studio.workspace.runs import Run
from tests.edits import lefts, yolo_folder
from tests.helpers import NADIR, BlobDetector, film, nadir, painted, read_csv, write

SCENE = painted((160, 96), red=[(32, 16, 64, 48)], blue=[(100, 50, 120, 70)])


class Stopped(Exception):
    pass


@pytest.fixture
def data(tmp_path):
    """Two images with YOLO labels beside them."""
    folder = tmp_path / "data"
    write(folder / "classes.txt", "red\nblue\n")
    for shift, stem in enumerate("ab"):
        Image.fromarray(np.roll(SCENE, shift, 0)).save(folder / f"{stem}.png")
        write(folder / f"{stem}.txt", "0 0.3 0.333 0.2 0.333\n")
    return folder


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def refused(folder, reason, *arguments, **options):
    before = contents(folder)
    with pytest.raises(NadirError, match=reason):
        studio.detect(*arguments, folder, **options)
    assert contents(folder) == before


def test_detecting_into_the_source_leaves_its_labels_and_adds_no_images(data, blobs):
    before = contents(data)
    for _ in range(2):
        assert list(studio.detect(data, blobs, data).predictions.by_image) == ["a.png", "b.png"]
    refused(data, "would replace a.txt", data, blobs, format="yolo")
    assert before.items() <= contents(data).items()
    dataset = studio.open_dataset(data)
    assert (list(dataset.by_name), dataset.format, dataset.skipped) == (
        ["a.png", "b.png"],
        "yolo",
        [],
    )


@pytest.mark.parametrize("name", ["detections.csv", "counts.csv", "previews/a.jpg"])
def test_a_file_of_the_users_is_refused_before_detecting(data, blobs, tmp_path, monkeypatch, name):
    monkeypatch.setattr(BlobDetector, "find", lambda *_: pytest.fail("detected"))
    write(tmp_path / "out" / name, "mine")
    refused(tmp_path / "out", f"would replace {name}", data, blobs)


def test_results_that_someone_corrected_are_not_replaced(data, blobs, tmp_path):
    studio.detect(data, blobs, out := tmp_path / "out", format="yolo")
    write(out / "b.txt", "1 0.5 0.5 0.1 0.1\n")
    refused(out, "b.txt .* has been changed", data, blobs, format="yolo")


def test_outputs_inside_the_source_are_never_input(data, blobs):
    film(data / "flight.mov", [SCENE] * 3)
    for out in ("out", "out", "other"):
        result = studio.detect(data, blobs, data / out, format="yolo", previews=True)
        assert [*result.predictions.by_image, *result.videos] == ["a.png", "b.png", "flight.mov"]
    dataset = studio.open_dataset(data)
    assert (list(dataset.by_name), dataset.skipped) == (["a.png", "b.png"], [])


def test_results_inside_a_labelled_dataset_do_not_spoil_it(blobs, tmp_path):
    data = yolo_folder(tmp_path / "cars")
    before = lefts(data)
    studio.detect(data, blobs, data / "images", format="yolo")
    refusal = nadir("convert", data, "--format", "coco", "--out", data / "coco", status=1).err
    assert "is inside cars" in refusal and lefts(data) == before


def test_scale_and_thorough_are_printed_recorded_and_compared(data, blobs, tmp_path):
    options = ("--model", blobs, "--format", "coco", "--out", out := tmp_path / "out")
    assert "Scale 2: " in nadir("detect", data, *options, "--scale", 2, "--thorough").out
    study = studio.compare(data, blobs, out)
    settings = study.models[1].settings
    assert (settings["scale"], settings["thorough"]) == (2, True)
    assert settings["scales"] == [{"scale": 2, "source": "given", "images": 2}]
    name = study.models[1].name
    assert f"and {name} at scale 2. Only {name} is thorough." in " ".join(study.unfair)
    assert "for video" in nadir("detect", data, *options, "--line", "0,0,9,9", status=1).err


def test_only_text_files_of_one_run_stand_side_by_side(data, blobs, tmp_path):
    studio.detect(data / "a.png", blobs, table := tmp_path / "table")
    refused(table, "another run's results", data / "b.png", blobs)
    for name in ("a.png", "b.png"):
        studio.detect(data / name, blobs, texts := tmp_path / "texts", format="yolo")
    assert read_record(texts).predictions == ["a.txt", "b.txt"]
    refused(texts, "another run's results", data / "b.png", blobs, format="yolo", scale=2)


def test_a_second_model_is_not_credited_with_the_first_ones_files(data, blobs, tmp_path):
    first = find_model(blobs)
    second = replace(first, card=replace(first.card, name="second", classes=["car", "van"]))
    studio.detect(data, first, out := tmp_path / "out", format="dota", previews=True)
    write(out / "notes.txt", "mine")
    [note] = studio.detect(data, second, out, format="dota").notes
    assert sorted(contents(out)) == ["Task2_car.txt", "Task2_van.txt", FILE, "notes.txt"]
    assert read_record(out).name == "second" and "blobs" in note


@pytest.mark.parametrize("format", ["csv", "coco", "yolo", "dota"])
def test_a_record_of_version_1_still_owns_its_files(data, blobs, format):
    studio.detect(data, blobs, out := data / "out", format=format, previews=True)
    (out / "counts.csv").unlink(missing_ok=True)
    new = read_record(out)
    stored = json.loads((out / FILE).read_text())
    old = {
        key: stored[key] for key in ("card", "format", "confidence", "images", "failed", "complete")
    }
    write(out / FILE, {"format_version": 1, **old})
    assert sorted(read_record(out).predictions) == new.predictions
    assert len(studio.open_dataset(data).samples) == 2
    written = (edited := out / new.predictions[0]).stat().st_mtime
    os.utime(edited, (written, written + 3600))
    refused(out, "has been changed", data, blobs, format=format)
    os.utime(edited, (written, written))
    assert not studio.detect(data, blobs, out, format=format, previews=True).notes


def test_a_record_that_lists_a_file_elsewhere_is_damaged(data, blobs, tmp_path):
    studio.detect(data, blobs, out := tmp_path / "out")
    write(out / FILE, json.loads((out / FILE).read_text()) | {"files": ["../data/a.txt"]})
    refused(out, "damaged", data, blobs, scale=2)
    assert (data / "a.txt").exists()


def test_results_that_were_half_moved_in_are_not_scored_until_finished(data, blobs, tmp_path):
    out = tmp_path / "out"
    move = output_folder.replace_path

    def move_one(source, target):
        if (out / "a.txt").exists():
            raise Stopped
        move(source, target)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Stopped):
        patch.setattr(output_folder, "replace_path", move_one)
        studio.detect(data, blobs, out, format="yolo")
    assert "interrupted" in nadir("evaluate", data, out, status=1).err
    studio.detect(data / "a.png", blobs, out, format="yolo")
    assert not read_record(out).complete
    studio.detect(data, blobs, out, format="yolo")
    assert read_record(out).complete


def test_the_record_names_the_run_and_what_was_left_out(data, blobs, tmp_path):
    run = Run("", "Close up", blobs, scale=2)
    result = studio.detect(data, run, out := tmp_path / "out", leave_out=["blue"])
    record = read_record(out)
    assert (record.name, record.settings.scale, record.settings.left_out) == (
        "Close up",
        2,
        ["blue"],
    )
    assert [row["class"] for row in read_csv(out / "detections.csv")] == ["red", "red"]
    assert result.counts == {"red": 2}
    refused(out, "no class called bleu", data, run, leave_out=["bleu"])
    nadir("detect", data, "--model", blobs, "--out", out, "--whole-image", "--device", "auto")
    assert read_record(out).settings.whole_image
    refused(out, "takes no scale", data, blobs, whole_image=True, scale=2)


def test_people_get_one_box_for_an_object_and_scorers_every_class(
    data, blobs, tmp_path, monkeypatch
):
    twice = detections_of([[32, 16, 64, 48, 0.9, 0], [33, 16, 64, 48, 0.6, 1]])
    monkeypatch.setattr(BlobDetector, "find", lambda *_: twice)
    printed = nadir("detect", data, "--model", blobs, "--out", out := tmp_path / "out").out
    assert "2 boxes in 2 images" in printed and "Counted at confidence 0.25: 2 red\n" in printed
    assert read_csv(out / "counts.csv")[1] == {"image": "b.png", "red": "1", "blue": "0"}
    assert studio.detect(data, blobs, out, format="coco").counts == {"red": 2}
    assert len(json.loads((out / "detections.json").read_text())) == 4

    # An object of a class that is left out does not come back under its second class.
    assert studio.detect(data, blobs, out, leave_out=["red"]).counts == {}
    assert read_csv(out / "detections.csv") == []
    assert studio.detect(data, blobs, out, format="coco", leave_out=["red"]).counts == {}
    assert len(json.loads((out / "detections.json").read_text())) == 2


def test_a_videos_results_replace_only_its_own(tmp_path, blobs):
    source = film(tmp_path / "flight.mov", [SCENE] * 3)
    for name in ("flight.mp4", "flight.csv"):
        mine = write(tmp_path / name, "mine")
        [reason] = studio.detect(source, blobs, tmp_path).skipped
        assert f"would replace {name}" in reason and mine.read_text() == "mine"
        mine.unlink()
    for _ in range(2):
        result = studio.detect(source, blobs, tmp_path, leave_out=["blue"])
        assert result.videos == {"flight.mov": {"red": 1}}
    for other in (tmp_path / "flight.mp4", film(tmp_path / "day 2/flight.mkv", [SCENE])):
        assert "would replace" in studio.detect(other, blobs, tmp_path).skipped[0]


@pytest.mark.parametrize("stop", [Stopped, KeyboardInterrupt])
def test_a_stopped_video_keeps_a_part_that_plays_until_it_is_finished(tmp_path, blobs, stop):
    def stop_at_four(task, done, total):
        if done == 4:
            raise stop

    source = film(tmp_path / "a.b.mp4", [SCENE] * 9)
    files = VideoFiles.named((out := tmp_path / "out") / "a.b")
    with pytest.raises(stop):
        studio.detect(source, blobs, out, progress=stop_at_four)
    assert len(read_csv(files.partial.counts)) == 4
    assert sorted(row["class"] for row in read_csv(files.partial.tracks)) == ["blue", "red"]
    assert len(list(read_frames(out / "a.b.partial.mp4"))) == 4 and not files.video.exists()
    assert [video.complete for video in read_record(out).videos] == [False]
    studio.detect(source, blobs, out)
    assert sorted(contents(out)) == sorted([FILE, *(file.name for file in files)])
    assert len(read_csv(files.counts)) == 9


def test_a_killed_convert_leaves_no_dataset_and_its_draft_is_swept(data, tmp_path):
    killed = """
import os, sys
from studio.formats import yolo
from studio.cli.main import main
yolo.write = lambda *_: os._exit(9)
main(sys.argv[1:])
"""
    arguments = ["convert", data, "--format", "yolo", "--out", tmp_path / "new/out"]
    assert subprocess.run([NADIR[0], "-c", killed, *arguments], check=False).returncode == 9
    [draft] = (tmp_path / "new").iterdir()
    assert draft.name.startswith(".") and list(draft.rglob("a.png"))
    nadir(*arguments)
    assert [entry.name for entry in (tmp_path / "new").iterdir()] == ["out"]


def test_names_that_standard_output_cannot_encode_are_escaped(shared):
    case = shared / "inputs/stdout-legacy-encoding"
    with (
        redirect_stdout(io.TextIOWrapper(io.BytesIO(), "cp1252")) as out,
        pytest.raises(SystemExit) as end,
    ):
        main(["evaluate", str(case / "data"), str(case / "pred")])
    out.seek(0)
    printed = out.read()
    assert not end.value.code and "100.00" in printed and "\\u" in printed
