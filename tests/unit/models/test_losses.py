"""The eleven box losses."""

import math

import pytest
import torch
from torchvision import ops

from backends.common.network import Target
from backends.losses.asiou import ASIoU, certainty
from backends.losses.box import build_box_loss
from backends.losses.config import BOX_LOSSES, BoxLossConfig
from backends.losses.geometry import iou
from backends.registry import architecture_of, build_network, changed


def loss_of(name, **settings):
    return build_box_loss(BoxLossConfig(name, **settings))


def random_boxes(count, seed):
    """As centres and sides, from touching to far apart, in all three size classes."""
    generator = torch.Generator().manual_seed(seed)
    return torch.rand(count, 4, generator=generator) * torch.tensor([150, 150, 120, 120]) + 8


def xyxy(cxcywh):
    return ops.box_convert(cxcywh, "cxcywh", "xyxy")


@pytest.mark.parametrize(
    ("name", "theirs"),
    [
        ("giou", ops.generalized_box_iou_loss),
        ("diou", ops.distance_box_iou_loss),
        ("ciou", ops.complete_box_iou_loss),
    ],
)
def test_the_three_that_torchvision_has_equal_its_own(name, theirs):
    a, b = (xyxy(random_boxes(200, seed)) for seed in (0, 1))
    assert torch.allclose(loss_of(name)(a, b), theirs(a, b), atol=1e-5)


# The box is 20×10 at the origin, and its target 10×10: IoU 1/2, centres 5 apart, diagonal² 500.
EIOU = 0.5 + 25 / 500 + 100 / 400


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("eiou", EIOU),
        ("focal-eiou", EIOU * 0.5**0.5),
        ("shape-iou", 0.5 + 25 / 500 + (1 - math.exp(-0.5)) ** 4 / 2),
        # Its own running mean starts at 1, γ is 2 and σ is 0.5 for a small target.
        ("asiou", 0.5**2 * math.exp(-25 / (100 * 0.25)) * 0.5 + 0.5 * math.log(2) ** 2 / 2),
    ],
)
def test_values_worked_out_by_hand(name, expected):
    box = torch.tensor([[0.0, 0, 20, 10]])
    target = torch.tensor([[0.0, 0, 10, 10]])
    assert loss_of(name)(box, target).item() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("base", ["diou", "ciou", "eiou"])
def test_an_inner_loss_takes_its_iou_on_scaled_boxes(base):
    box = torch.tensor([[0.0, 0, 10, 10]])
    target = torch.tensor([[5.0, 0, 15, 10]])
    gain = 7 * 12 / (2 * 144 - 7 * 12) - 1 / 3
    assert (
        loss_of(base)(box, target) - loss_of(f"inner-{base}")(box, target)
    ).item() == pytest.approx(gain, abs=1e-5)


@pytest.mark.parametrize("favour_distant", [False, True])
def test_asiou_pulls_a_box_onto_its_target_from_any_start(favour_distant):
    loss = loss_of("asiou", favour_distant=favour_distant)
    target = xyxy(random_boxes(300, 0))
    start = random_boxes(300, 1)
    change = torch.zeros_like(start, requires_grad=True)

    def boxes():
        """As in a detector's head, a side can shrink but never pass through zero."""
        centres = start[:, :2] + 40 * change[:, :2]
        sides = start[:, 2:] * change[:, 2:].exp()
        return xyxy(torch.cat([centres, sides], dim=1))

    assert (iou(boxes(), target) == 0).float().mean() > 0.3
    optimiser = torch.optim.Adam([change], 0.05, betas=(0.9, 0.99))
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 700)
    for _ in range(700):
        optimiser.zero_grad()
        loss(boxes(), target).sum().backward()
        optimiser.step()
        schedule.step()
        loss.observe(boxes(), target)
    assert iou(boxes(), target).min() > 0.9


def test_asious_running_means_follow_their_own_size_class_as_far_as_the_boxes_are_certain():
    target = torch.tensor([[0.0, 0, 10, 10], [0, 0, 100, 100]])
    sure = ASIoU(BoxLossConfig("asiou"))
    unsure = ASIoU(BoxLossConfig("asiou"))
    sure.observe(target, target, torch.stack([target] * 5))
    assert sure.mean_loss.tolist() == pytest.approx([0.9, 1, 0.8])
    passes = torch.stack([target - 2.5, target + 2.5])
    unsure.observe(target, target, passes)
    assert certainty(passes, target)[0] == pytest.approx(math.exp(-0.25 / 0.5))
    assert unsure.mean_loss[0] == pytest.approx(1 - 0.1 * math.exp(-0.5))


def test_asious_exponent_grows_over_the_run():
    loss = ASIoU(BoxLossConfig("asiou"))
    box = torch.tensor([[0.0, 0, 10, 10]])
    weights = []
    for progress in (0, 1):
        loss.progress.fill_(progress)
        weights.append(loss.weight(box, box, torch.tensor([0.5])).item())
    assert weights == pytest.approx([0.5**2, 0.5**3], rel=1e-4)


@pytest.mark.parametrize("model", ["yolov5n-p2", "rtdetr-n"])
def test_each_family_trains_with_each_loss(model):
    images = torch.rand(2, 3, 64, 64)
    values = set()
    targets = [Target(torch.tensor([[10.0, 12, 30, 41]]), torch.tensor([0]))] * 2
    for name in BOX_LOSSES:
        torch.manual_seed(0)
        term = build_network(changed(architecture_of(model), {"box_loss": name}), 1).losses(
            images, targets
        )["box"]
        assert term.requires_grad and term.isfinite()
        values.add(term.item())
    assert len(values) == len(BOX_LOSSES) == 11
