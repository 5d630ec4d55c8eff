"""Each model learns to find the objects of a few real crops."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from backends.registry import architecture_of, blank_card, build_network
from backends.runtimes.eager import EagerDetector
from studio import open_dataset
from studio.training.batches import Batches
from studio.training.crops import Crops
from studio.training.fit import fit
from studio.training.hardware import Hardware
from studio.training.image_cache import ImageCache
from studio.training.module import DetectionModule
from studio.training.recipe import Recipe
from tests.helpers import dataset_of, study_of

SIZE = 128


class SameCrops:
    def __init__(self, examples):
        self.examples = examples
        self.drawn = 0

    def draw(self, random, progress):
        self.drawn += 1
        return self.examples[self.drawn % len(self.examples)]


@pytest.mark.parametrize(
    ("name", "steps", "rate"),
    [
        ("yolov5n-p2", 200, 0.01),
        ("bpim-n", 200, 0.01),
        ("rtdetr-n", 100, 0.004),
        ("cbw-detr-n", 100, 0.004),
        pytest.param("rtdetr-r18", 200, 0.0005, marks=pytest.mark.slow),
        pytest.param("cbw-detr-r18", 200, 0.0005, marks=pytest.mark.slow),
    ],
)
def test_it_overfits_a_few_real_crops(shared, name, steps, rate):
    dataset = open_dataset(shared / "data/visdrone/train")
    recipe = Recipe(steps, batch=2, size=SIZE, warmup_steps=10)
    # Muon's iterations take seconds a step at the paper's widths.
    recipe = replace(recipe, optimiser="adamw", weight_decay=1e-4) if "r18" in name else recipe
    crops = Crops(ImageCache(dataset.samples[:3]), recipe)
    random = np.random.default_rng(0)
    drawn = (crops.draw(random, 0) for _ in range(200))
    examples = [each for each in drawn if 3 <= len(each.xyxy) <= 6][:2]

    torch.manual_seed(0)
    network = build_network(architecture_of(name), 10)
    network.prepare(torch.from_numpy(crops.sizes()).float())
    module = DetectionModule(network, Batches(SameCrops(examples), recipe, 0), rate)
    fit(module, None, [], Hardware())

    detector = EagerDetector(
        module.network, blank_card(name, architecture_of(name), dataset.classes, SIZE)
    )
    found = detector.detect([each.pixels for each in examples], 0.001)
    truth = dataset_of(
        [list(zip(each.xyxy, each.class_id, strict=True)) for each in examples], dataset.classes
    )
    rows = [np.column_stack([each.xyxy, each.confidence, each.class_id]) for each in found]
    assert study_of(truth, rows).models[0].metrics["AP50"] > 80
