"""Every way to run a model gives the same boxes."""

import os
import shutil
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from PIL import Image

import studio
from backends.common import device
from backends.common.checkpoint import load_checkpoint
from backends.common.errors import NadirError
from backends.registry import DEFAULT_PAIR
from backends.runtimes.export import check_export
from backends.runtimes.loading import choose_runtime, load_detector
from backends.runtimes.parity import row_differences
from studio.inference.predict import detector_of, predict_file
from studio.media.images import read_image
from studio.workspace.home import WEIGHTS
from studio.workspace.models import find_model
from tests.helpers import (
    NADIR,
    SAMPLE,
    STREET,
    BlobDetector,
    install_blobs,
    nadir,
    painted,
    wait_for,
)

SMALL = WEIGHTS / "yolov5n-p2.safetensors"


def table(found):
    return np.column_stack([found.xyxy, found.confidence, found.class_id])


@pytest.mark.parametrize("name", ["yolov5n-p2", "bpim-n", *DEFAULT_PAIR])
def test_onnx_runtime_and_openvino_equal_pytorch(name):
    tile = read_image(STREET)[100:420, 200:648]
    runtimes = ["torch", "onnx", "openvino"] if find_spec("openvino") else ["torch", "onnx"]
    eager, *others = (
        table(detector_of(find_model(name), runtime).detect([tile], 0.1)[0]) for runtime in runtimes
    )
    assert len(eager) > 10
    for found in others:
        assert row_differences(eager, found, 0.02).max() < 0.02


@pytest.fixture(scope="module")
def small_model(tmp_path_factory):
    """A checkpoint's network and card, and a cache that holds its export."""
    cache = tmp_path_factory.mktemp("compiled")
    load_detector("checkpoint", str(SMALL), "onnx", cache)
    return *load_checkpoint(SMALL), cache


def test_an_export_with_its_scores_on_the_wrong_boxes_fails_the_check(small_model, monkeypatch):
    network, card, cache = small_model
    [file] = cache.glob("*.onnx")
    assert check_export(network, card, file) < 1e-4
    decode = network.decode

    def scrambled(raw):
        xyxy, scores = decode(raw)
        return xyxy, scores.flip(1)

    monkeypatch.setattr(network, "decode", scrambled)
    with pytest.raises(NadirError, match="differs from PyTorch"):
        check_export(network, card, file)


def zero_the_middle(file):
    content = bytearray(file.read_bytes())
    middle = len(content) // 2
    content[middle : middle + 400_000] = bytes(400_000)
    file.unlink()
    file.write_bytes(content)


def test_damaged_cached_graphs_are_rebuilt(small_model, tmp_path):
    cache = shutil.copytree(small_model[2], tmp_path / "cache")
    runtime = "openvino" if find_spec("openvino") else "onnx"
    tile = read_image(STREET)[200:328, 300:428]

    def boxes():
        detector = load_detector("checkpoint", str(SMALL), runtime, cache)
        return table(detector.detect([tile], 0.01)[0])

    expected = boxes()
    assert len(expected)
    for file in [*cache.rglob("*.blob"), *cache.glob("*.onnx")]:
        zero_the_middle(file)
        assert boxes() == pytest.approx(expected)
    assert len(list(cache.glob("*.onnx"))) == 1


def test_the_cap_on_candidates_is_part_of_loading(small_model):
    detector = load_detector("checkpoint", str(SMALL), "onnx", small_model[2], candidates=5)
    assert 0 < len(detector.detect([read_image(STREET)[:256, :256]], 0)[0]) <= 5


def test_choosing_the_cpu_means_a_compiled_runtime_even_beside_a_gpu(monkeypatch):
    monkeypatch.setattr(device, "best_device", lambda: SimpleNamespace(type="cuda"))
    monkeypatch.setattr(device, "which", lambda program: program)
    monkeypatch.setenv("NADIR_DEVICE", "auto")
    assert choose_runtime("auto", has_network=True) == "torch"
    monkeypatch.setenv("NADIR_DEVICE", "cpu")
    assert choose_runtime("auto", has_network=True) in ("onnx", "openvino")


def test_the_default_runtime_scores_as_full_precision_does():
    default, exact = (
        studio.evaluate(SAMPLE, "bpim-n", runtime=runtime).models[0].metrics["AP50"]
        for runtime in ("auto", "onnx")
    )
    assert exact > 20 and default == pytest.approx(exact, abs=0.3)


def test_an_exported_file_is_a_model_with_its_card_and_int8_reports_its_cost(sample, tmp_path):
    for image in sorted((sample / "images").iterdir())[1:]:
        image.unlink()
    nadir("export", "yolov5n-p2", "--out", tmp_path)
    exported = studio.compare(sample, "yolov5n-p2", tmp_path / "yolov5n-p2.onnx")
    assert exported.verdict.delta["AP"].value == pytest.approx(0, abs=0.05) and not exported.unfair
    assert (
        "Eight bits take AP from"
        in nadir("export", "yolov5n-p2", "--out", tmp_path, "--int8", sample).out
    )
    assert (
        studio.compare(sample, "yolov5n-p2", tmp_path / "yolov5n-p2-int8.onnx")
        .verdict.delta["AP50"]
        .value
        > -8
    )
    small = find_model(str(tmp_path / "yolov5n-p2-int8.onnx"))
    assert small.name == "yolov5n-p2-int8" and not small.card.scores
    assert (tmp_path / "yolov5n-p2-int8.onnx").stat().st_size < (
        tmp_path / "yolov5n-p2.onnx"
    ).stat().st_size / 2


def test_the_confidence_of_each_format_and_fast_mode(tmp_path):
    def least(format, **options):
        result = studio.detect(STREET, "bpim-n", tmp_path / format, format=format, **options)
        return result.predictions.by_image[STREET.name].confidence.min()

    assert least("visdrone") < 0.01 < find_model("bpim-n").card.threshold <= least("coco")
    assert least("visdrone", confidence=0.5) >= 0.5 and least("dota", fast=True) >= 0.25


def folder_of_patches(folder, count):
    folder.mkdir()
    for i in range(count):
        Image.fromarray(painted((200, 100), [(i, 10, i + 20, 30)])).save(folder / f"{i:03}.png")
    return folder


def test_a_folder_run_resumes_where_it_stopped(tmp_path, blobs, monkeypatch):
    folder, seen, find = folder_of_patches(tmp_path / "in", 20), [], BlobDetector.find
    monkeypatch.setattr(BlobDetector, "find", lambda self, tile: seen.append(1) or find(self, tile))

    def interrupt(task, done, total):
        if done == 12:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        studio.detect(folder, blobs, tmp_path / "out", progress=interrupt)
    assert (
        len(studio.detect(folder, blobs, tmp_path / "out").predictions.by_image) == len(seen) == 20
    )


def test_ray_gives_the_same_boxes_when_a_worker_is_killed(tmp_path, home):
    folder, root = folder_of_patches(tmp_path / "in", 24), Path(__file__).parents[3]
    plugin = install_blobs(tmp_path / "plugin", "SlowBlobDetector")
    environment = os.environ | {"PYTHONPATH": f"{plugin}{os.pathsep}{root}"}
    command = [*NADIR, "detect", folder, "--model", "blobs", "--format", "coco"]
    run = subprocess.Popen([*command, "--out", tmp_path / "ray", "--ray", "local"], env=environment)
    try:
        wait_for(lambda: len(list(home.glob("cache/predictions/*/*.npy"))) >= 3, 180)
        cluster = {
            p: " ".join(p.cmdline()) for p in psutil.Process(run.pid).children(recursive=True)
        }
        assert not any("dashboard/dashboard.py" in line for line in cluster.values())
        workers = [process for process, line in cluster.items() if "MapWorker" in line]
        assert len(list(home.glob("cache/predictions/*/*.npy"))) < 24
        workers[0].kill()
        assert run.wait(180) == 0
    finally:
        run.send_signal(signal.SIGINT)
    subprocess.run(
        [*command, "--out", tmp_path / "alone"],
        env=environment | {"NADIR_HOME": str(tmp_path / "other")},
        check=True,
    )
    assert (tmp_path / "ray/detections.json").read_text() == (
        tmp_path / "alone/detections.json"
    ).read_text()


def test_a_command_that_needs_no_training_does_not_wait_for_pytorch(tmp_path):
    predict_file(find_model("bpim-n"), STREET)
    script = (
        "import sys, studio; studio.detect(*sys.argv[1:], scale=0.5);"
        "print(sorted({'torch', 'gradio', 'fiftyone'} & set(sys.modules)))"
    )
    result = subprocess.run(
        [sys.executable, "-c", script, SAMPLE, "bpim-n", tmp_path],
        capture_output=True,
        text=True,
        check=True,
    )
    assert result.stdout.strip() == (
        "['torch']" if choose_runtime("auto", True) == "torch" else "[]"
    )
