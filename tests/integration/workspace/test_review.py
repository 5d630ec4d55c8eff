"""What the review queue finds, and what it says it could not check."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from backends.card import Card
from backends.common.box_ops import corners_to_xyxy
from backends.common.detections import CORNERS, detections_of
from studio.annotation.review import queue_of
from studio.bench.review import measure
from studio.datasets.dataset import Dataset, Sample
from studio.datasets.labels import Label, Labels, Role
from studio.datasets.predictions import Predictions
from tests.helpers import blank

CLASSES = ["car", "van"]


def at(place, shift=0):
    return [40 * place + shift, 0, 40 * place + shift + 20, 20]


def model(rows, classes=CLASSES, name="m", **more):
    return Predictions(name, classes, {"a.png": detections_of(rows)}, **more)


def cars(places):
    return [[*at(place), 0.9, 0] for place in places]


def queue(labels, *models, mapping="", path=Path("a.png"), **about):
    sample = Sample("a.png", path, Labels.of(labels), **about)
    dataset = Dataset("lot", Path(), "coco", CLASSES, [sample])
    return queue_of(dataset, [sample], list(models), mapping)


def found(answer):
    return sorted((item["box"][0] // 40, item["action"]) for item in answer["items"])


def test_each_kind_of_error_is_found_once_and_names_its_label():
    labels = [Label(at(0), 0), Label(at(2), 1), Label(at(3, 9), 0), Label(at(4), 0)]
    labels += [Label(at(5), 0), Label(at(5), 0), Label(at(6), role=Role.REGION)]
    seen = model(cars([0, 1, 2, 3, 5, 6]))
    answer = queue(labels, seen)
    assert found(answer) == [(1, "add"), (2, "relabel"), (3, "move"), (4, "remove"), (5, "remove")]
    [loose] = (item for item in answer["items"] if item["action"] == "move")
    assert (loose["box"], loose["target"]["box"]) == (at(3), at(3, 9))

    answered = [(item["target"] or item)["box"] for item in answer["items"]]
    assert found(queue(labels, seen, rejected=answered)) == []
    assert (2, "relabel") not in found(queue(labels, seen, mapping="car=van"))
    assert (1, "add") not in found(queue(labels, seen, done=False, finished=[[80, 0, 400, 20]]))


def test_an_unseen_label_ranks_low_if_the_model_misses_all_its_peers():
    vans = [Label(at(place), 1) for place in range(10)]
    labels = [*vans, *(Label(at(place), 0) for place in range(10, 20))]
    assert queue(labels, model(cars(range(10, 19))))["items"][0]["box"] == at(19)


def test_a_model_without_the_datasets_names_is_paired_by_the_labels():
    labels = [Label(at(place), 1) for place in range(4)]
    answer = queue(labels, model(cars(range(5)), ["truck"]))
    assert [(item["action"], item["class"]) for item in answer["items"]] == [("add", "van")]
    assert "No model knows car" in answer["scope"]
    blind = queue(labels, model(cars([9]), ["truck"]))
    assert blind["items"] == [] and "find none of these classes" in blind["scope"]


def test_a_blind_model_does_not_outvote_a_good_one():
    labels = [Label(at(place), 0) for place in range(3)]
    good = model([*cars(range(3)), [*at(3), 0.5, 0]], name="good")
    answer = queue(labels, model([], name="blind"), good)
    assert (found(answer), answer["scope"]) == ([(3, "add")], "good checked 1 image.")


def test_training_images_are_reviewed_and_said_to_be_that(tmp_path):
    path = blank(tmp_path / "a.png")
    card = Card("m", CLASSES, trained_on=[Sample("a.png", path).content_hash])
    answer = queue([Label(at(0), 0)], model(cars([0, 1]), card=card), path=path)
    assert answer["items"][0]["reason"].endswith("A model was trained on this image.")
    assert "trained on 1 of them" in answer["scope"]


def test_a_boat_that_is_labelled_across_its_heading_is_turned():
    corners = np.array([[[0, 10], [10, 0], [30, 20], [20, 30]]], dtype=float)
    across = corners * [-1, 1] + [30, 0]
    [hull] = corners_to_xyxy(corners).tolist()
    seen = replace(detections_of([[*hull, 0.9, 0]]), data={CORNERS: corners})
    label = Label(hull, 0, corners=across.ravel().tolist())
    [item] = queue([label], Predictions("m", CLASSES, {"a.png": seen}))["items"]
    assert (item["action"], item["corners"]) == ("move", corners.ravel().tolist())
    assert found(queue([label], model([[0, 0, 30, 12, 0.9, 0]]))) == []


def test_a_perfect_model_finds_the_planted_errors_and_nothing_else():
    labels = Labels.of(Label(at(place), 0) for place in range(600))
    sample = Sample("a.png", Path("a.png"), labels, stated_size=(24_000, 400))
    dataset = Dataset("lot", Path(), "coco", CLASSES, [sample])
    for row in measure(dataset, [sample], [model(cars(range(600)))], repeats=1)[-4:]:
        assert row["planted"] and (row["precision"], row["recall"]) == pytest.approx((100, 100))
