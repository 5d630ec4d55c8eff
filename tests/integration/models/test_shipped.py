"""The bundled weights and their cards."""

import pytest
import torch
from safetensors.torch import load_file

import studio
from backends.common.files import content_hash
from backends.registry import DEFAULT_PAIR, PAIRS
from studio.reports.figures import accuracy_and_speed
from studio.workspace.home import WEIGHTS
from studio.workspace.models import find_model
from tests.helpers import BUNDLED, DAYLIGHT, SAMPLE, STREET, THERMAL


@pytest.mark.parametrize("pair", [pair for pair in PAIRS if pair[0] in BUNDLED], ids="+".join)
def test_the_pair_is_fair_and_its_cards_are_complete(pair):
    a, b = (find_model(name).card for name in pair)
    assert (a.steps, a.trained_on, a.tile) == (b.steps, b.trained_on, b.tile)
    assert [stage.recipe for stage in a.stages] == [stage.recipe for stage in b.stages]
    for card in (a, b):
        terms = "CC BY 4.0" if card.name in THERMAL else "non-commercial"
        assert card.scores and all(terms in stage.data[0]["terms"] for stage in card.stages)
        tensors = load_file(file := WEIGHTS / f"{card.name}.safetensors")
        assert file.stat().st_size < 12e6
        assert {t.dtype for name, t in tensors.items() if name.endswith("weight")} == {
            torch.float16
        }


def test_the_default_pair_holds_the_best_model():
    best = max(DAYLIGHT, key=lambda name: find_model(name).card.scores[0]["metrics"]["AP"])
    assert best in DEFAULT_PAIR


def test_the_cards_share_one_series_in_the_plot_of_accuracy_and_speed():
    cards = [find_model(name).card for name in DAYLIGHT]
    [series] = accuracy_and_speed([(card, 100 - i) for i, card in enumerate(cards)]).data
    assert set(zip(series.text, series.x, series.y, strict=True)) == {
        (card.name, 100 - i, card.scores[0]["metrics"]["AP50"]) for i, card in enumerate(cards)
    }


@pytest.mark.parametrize("name", DAYLIGHT)
def test_it_has_seen_neither_the_holdout_nor_the_sample(shared, holdout, name):
    seen = set(find_model(name).card.trained_on)
    assert not seen & {
        content_hash(path) for folder in (holdout, SAMPLE) for path in (folder / "images").iterdir()
    }
    assert (
        len(
            seen
            & {content_hash(path) for path in (shared / "data/visdrone/train/images").iterdir()}
        )
        == 395
    )


@pytest.mark.parametrize("name", DAYLIGHT)
def test_it_finds_over_half_of_the_samples_objects(name):
    objects = studio.evaluate(SAMPLE, name, threshold=find_model(name).card.threshold).tables[
        "objects"
    ]
    found = objects["a"] == "found"
    assert found.mean() > 0.5 and found[objects["image"] == STREET.name].mean() > 0.5


@pytest.mark.slow
@pytest.mark.parametrize("name", DAYLIGHT)
def test_it_scores_on_the_holdout_what_its_card_says(holdout, name):
    """Cards are scored at their own scale and in float32, and the defaults are neither."""
    scale = find_model(name).card.scale
    metrics = studio.evaluate(holdout, name, runtime="onnx", scale=scale).models[0].metrics
    assert metrics["AP50"] >= 22
    assert metrics == pytest.approx(find_model(name).card.scores[0]["metrics"], abs=0.1)


@pytest.mark.parametrize("name", THERMAL)
def test_a_thermal_model_learned_from_the_train_split_alone(shared, name):
    """That is what allows commercial use."""
    card = find_model(name).card
    samples = studio.open_dataset(shared / "data/hit-uav").samples
    assert set(card.trained_on) == {s.content_hash for s in samples if s.split == "train"}
    assert card.architecture["backbone"] is None and card.parameters <= 3e6


@pytest.mark.slow
@pytest.mark.parametrize("name", THERMAL)
def test_a_thermal_model_scores_on_the_test_split_what_its_card_says(shared, name):
    options = {"split": "test", "protocol": "coco", "geometry": "hull", "runtime": "onnx"}
    metrics = studio.evaluate(shared / "data/hit-uav", name, **options).models[0].metrics
    assert metrics == pytest.approx(find_model(name).card.scores[0]["metrics"], abs=0.1)
