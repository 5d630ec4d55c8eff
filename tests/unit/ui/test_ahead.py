"""Detecting ahead gives way to whatever is asked for."""

from threading import Event

import pytest

from studio.inference import predict, tiling
from studio.ui import ahead
from studio.workspace.datasets import open_dataset
from studio.workspace.models import find_model
from tests.helpers import blank


@pytest.fixture
def flight(tmp_path, monkeypatch):
    monkeypatch.setattr(ahead, "HEAD_START", 0)
    for i in range(5):
        blank(tmp_path / f"flight/{i}.png", (40 + i, 40))
    return open_dataset(tmp_path / "flight")


def finish(detecting):
    detecting._worker.submit(int).result(60)


def test_the_image_that_follows_is_detected_in_the_direction_of_travel(flight, blobs):
    detecting = ahead.DetectAhead()
    model = find_model(blobs)
    for name in ("3.png", "2.png"):
        detecting.after(flight, name, [model])
        finish(detecting)
    saved = [each.name for each in flight.samples if predict.is_saved(model, each)]
    assert saved == ["1.png", "4.png"]


@pytest.mark.parametrize(("scale", "is_detected"), [(1, True), (4, False)])
def test_an_image_huge_once_enlarged_is_left(flight, blobs, monkeypatch, scale, is_detected):
    monkeypatch.setattr(ahead, "LARGE_PIXELS", 100 * 100)
    detecting = ahead.DetectAhead()
    model = find_model(blobs).scaled(scale)
    detecting.after(flight, "0.png", [model])
    finish(detecting)
    assert predict.is_saved(model, flight.sample("1.png")) == is_detected


def test_nothing_is_detected_after_the_server_has_stopped(flight, blobs):
    detecting = ahead.DetectAhead()
    model = find_model(blobs)
    with detecting.paused():
        detecting.after(flight, "0.png", [model])
        detecting.stop()
    finish(detecting)
    assert not predict.is_saved(model, flight.sample("1.png"))


@pytest.mark.parametrize("is_asked_for", [True, False])
def test_a_request_stops_it_between_batches_unless_it_is_for_that_image(
    flight, blobs, monkeypatch, is_asked_for
):
    started = Event()
    requested = Event()
    finished = []

    def two_batches(model, sample):
        started.set()
        requested.wait(60)
        tiling.before_batch.get()()
        finished.append(sample.name)

    monkeypatch.setattr(predict, "detect_sample", two_batches)
    detecting = ahead.DetectAhead()
    model = find_model(blobs)
    detecting.after(flight, "0.png", [model])
    assert started.wait(60)
    with detecting.paused():
        requested.set()
        if is_asked_for:
            detecting.wait_for(model, flight.sample("1.png"))
            assert finished == ["1.png"]
        else:
            detecting.after(flight, "3.png", [model])
    finish(detecting)
    assert finished == (["1.png"] if is_asked_for else ["4.png"])
