"""The search for weak slices, and calibration."""

from dataclasses import replace
from pathlib import Path

import pytest

from studio.datasets.splits import grouped
from studio.evaluation.calibration import calibration
from studio.evaluation.clips import Clips
from studio.evaluation.summary import summarise
from tests.helpers import dataset_of, study_of
from tests.slice_simulation import trial

CLIPS = [1, 2, 3, 8] * 16


@pytest.fixture(scope="module")
def planted():
    return trial(0, CLIPS, planted=1.5)


def test_a_planted_weakness_is_named_once_and_its_objects_can_be_shown(planted):
    loss, weakness = planted.findings
    objects = planted.tables["objects"]
    at_night = objects["image"].map(planted.attributes[0].by_image) == "yes"
    rows = objects[at_night & (objects["scale"] == "8-16 px")]
    old, new = ((rows[side] == "found").mean() for side in "ab")
    assert loss.sentence == (
        "new loses most clearly on objects of 8-16 px where night is yes: "
        f"it finds {new:.0%} of these {len(rows)}, and old {old:.0%}."
    )
    assert weakness.sentence.startswith(
        "new is most clearly weak on objects of 8-16 px where night is yes"
    )
    assert len(planted.select(planted.selection_of(loss))) == (rows["change"] == "broken").sum()
    assert len(planted.select(planted.selection_of(weakness))) == (rows["b"] != "found").sum()
    first = summarise(planted)["findings"][0]
    assert (first["side"], first["clips"], first["attribute"]) == ("a", 31, {"night": "yes"})


def test_a_lower_threshold_is_no_gain(planted):
    run = planted.models[0]
    study = replace(planted, models=[replace(run, chosen_threshold=t) for t in (2, 0)])
    assert study.tables["objects"]["change"].eq("fixed").mean() > 0.2
    assert study.findings == []


@pytest.mark.parametrize(("sizes", "said"), [([200], "Too few clips"), ([30] * 7, "No slice")])
def test_many_frames_of_few_clips_prove_nothing(sizes, said):
    study = trial(0, sizes, planted=3)
    assert study.findings == []
    assert study.finding_sentences[0].startswith(said)


def test_calibration_sets_confidence_against_precision():
    cars = [[50 * i, 0, 50 * i + 40, 20] for i in range(6)]
    scores = [1, 0.9, 0.3, 0.9, 0.9, 0.01]
    found = [[*box, score, 0] for box, score in zip(cars, scores, strict=True)]
    dataset = dataset_of([[(box, 0) for box in cars[:3]]])
    result = calibration(study_of(dataset, [found]).models[0])
    assert result["bins"] == [
        {"low": 0.3, "high": 0.4, "boxes": 1, "confidence": 0.3, "precision": 100},
        {"low": 0.9, "high": 1, "boxes": 4, "confidence": 0.925, "precision": 50},
    ]
    assert result["ECE"] == pytest.approx(100 * (0.7 + 4 * 0.425) / 5, abs=0.001)
    logits = study_of(dataset, [[[*cars[0], 3.2, 0]]]).models[0]
    assert calibration(logits) == {"ECE": None, "bins": []}


def test_hit_uavs_frames_of_one_flight_are_one_clip_unless_clips_are_given():
    names = ["0_100_30_0_03280.jpg", "0_100_30_0_03281.jpg", "1_100_30_0_04000.jpg"]
    dataset = dataset_of([[((0, 0, 9, 9), 0)]] * 3)
    renamed = zip(dataset.samples, names, strict=True)
    samples = [replace(sample, path=Path(name), group="") for sample, name in renamed]
    flights = replace(dataset, samples=samples)
    for data, clips in ((flights, [0, 0, 1]), (grouped(flights, "image"), [0, 1, 2])):
        assert Clips.of(study_of(data, [[]] * 3).models[0].matches).group.tolist() == clips
