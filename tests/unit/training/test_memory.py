"""The changes that speed up a step must not change what it learns."""

import copy

import torch

from backends.yolo.blocks import C3
from studio.training.memory import pack_gradients


def test_packed_gradients_are_dense_and_have_the_same_values():
    plain = C3(8, 8, 1).to(memory_format=torch.channels_last)
    packed = copy.deepcopy(plain)
    pack_gradients(packed)
    images = torch.rand(2, 8, 6, 6).to(memory_format=torch.channels_last)
    dense = []

    def watch(layer, inputs, output):
        output.grad_fn.register_prehook(
            lambda slopes: dense.append(slopes[0].is_contiguous(memory_format=torch.channels_last))
        )

    for block in (plain, packed):
        block.shallow.register_forward_hook(watch)
        block(images).square().sum().backward()
    assert dense == [False, True]
    torch.testing.assert_close(
        [weight.grad for weight in packed.parameters()],
        [weight.grad for weight in plain.parameters()],
        rtol=1e-3,
        atol=1e-4,
    )
