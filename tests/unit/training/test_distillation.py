"""The loss by which a student imitates a teacher's features."""

import pytest
import torch

from backends.common.network import Target
from backends.registry import architecture_of, build_network
from studio.training.distillation import Distiller, cell_weights, unexplained_share

EVEN = torch.full((2, 32, 32), 1 / 2048)


def target(*boxes):
    return Target(torch.tensor(boxes).float().view(-1, 4), torch.zeros(len(boxes), dtype=int))


def test_features_that_hold_the_teachers_in_any_mixture_leave_nothing_unexplained():
    own = torch.randn(2, 12, 32, 32)
    wanted = torch.einsum("bchw,cd->bdhw", own, torch.randn(12, 5)) * 7 + 3
    assert unexplained_share(own, wanted, EVEN) < 1e-4
    assert unexplained_share(own, torch.randn(2, 5, 32, 32), EVEN) > 0.98


def test_the_share_is_that_of_least_squares_and_so_is_its_gradient():
    own = torch.randn(2, 3, 32, 32, requires_grad=True)
    wanted = own.detach()[:, :1] + torch.randn(2, 1, 32, 32)
    x = torch.cat([own.permute(0, 2, 3, 1).flatten(0, 2), torch.ones(2048, 1)], dim=1)
    y = wanted.reshape(-1, 1)
    expected = (x @ torch.linalg.pinv(x) @ y - y).square().mean() / y.var(correction=0)
    found = unexplained_share(own, wanted, EVEN)
    assert found.item() == pytest.approx(expected.item(), rel=1e-3)
    gradients = [torch.autograd.grad(each, own)[0] for each in (found, expected)]
    assert torch.allclose(*gradients, atol=1e-5)


def test_a_small_object_weighs_as_much_as_a_large_one_and_both_as_much_as_the_background():
    images = torch.zeros(2, 3, 64, 128)
    weights = cell_weights([target((8, 4, 12, 8), (64, 0, 128, 64)), target()], (16, 32), images)
    background = 0.5 / weights.numel()
    assert weights[1].unique().tolist() == pytest.approx([background])
    assert (weights[0, 1, 2] - background).item() == pytest.approx(0.25)
    assert (weights[0, :, 16:] - background).sum().item() == pytest.approx(0.25)
    assert cell_weights([target(), target()], (16, 32), images).sum().item() == pytest.approx(1)


@pytest.mark.parametrize("names", [("bpim-n", "rtdetr-n"), ("cbw-detr-n", "yolov5n-p2")])
def test_either_family_teaches_the_other_and_only_the_student_gets_gradients(names):
    student, teacher = (build_network(architecture_of(name), 2) for name in names)
    distiller = Distiller(teacher, gain=1)
    images = torch.rand(2, 3, 96, 96)
    terms = distiller.losses(student.train(), images, [target((8, 4, 30, 28)), target()])
    assert 0 < terms["imitation"] < 1 and "box" in terms
    terms["imitation"].backward()
    assert next(student.backbone.parameters()).grad.abs().sum() > 0
    assert all(weight.grad is None for weight in distiller.teacher.parameters())
    assert not any(layer._forward_hooks for layer in student.modules())
