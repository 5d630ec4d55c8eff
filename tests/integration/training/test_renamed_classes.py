"""Fine-tuning on classes that were renamed or merged in the editor."""

from pathlib import Path

import torch

from studio import open_dataset
from studio.annotation.classes import merge_class, name_class
from studio.training.crops import Crops
from studio.training.fit import initial_network
from studio.training.image_cache import ImageCache
from studio.training.split import load_split
from tests.edits import yolo_folder
from tests.integration.training.tiny import plan_for


def first_weights(data):
    plan = plan_for(data)
    [member] = plan.members
    split = load_split(plan)
    source = Crops(ImageCache(split.training), plan.recipe)
    network, _ = initial_network(member, Path(member.parent), split, source, plan.recipe)
    state = network.state_dict()
    return torch.cat([state[name][rows[0]].ravel() for name, rows in network.class_rows().items()])


def test_a_class_starts_from_the_parents_weights_for_its_former_name(tmp_path):
    data = yolo_folder(tmp_path / "data")
    as_car = first_weights(data)
    name_class(open_dataset(data), "auto", "car")
    assert torch.equal(first_weights(data), as_car)
    name_class(open_dataset(data), "car", "car")
    merge_class(open_dataset(data), "van", "car")
    assert torch.equal(first_weights(data), as_car)
