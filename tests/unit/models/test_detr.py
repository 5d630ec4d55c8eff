"""The property that defines each of CBW-DETR's modules."""

import pytest
import torch
from torch.nn import functional as F
from torchvision.ops import deform_conv2d

from backends.common.layers import upsample
from backends.common.network import Target
from backends.detr import context_gfe
from backends.detr.config import DetrConfig
from backends.detr.decoder import Guess
from backends.detr.denoising import Objects, attention_mask, noised_copies
from backends.detr.loss import hungarian
from backends.detr.safpn import Alignment, Compensation, CrossScaleAttention, deformable_conv
from backends.registry import architecture_of, build_network, changed, pair_of


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("size", [(8, 8), (7, 10), (5, 3)])
def test_haar_and_fourier_reconstruct_exactly(size):
    x = torch.randn(2, 3, *size)
    assert torch.allclose(context_gfe.inverse_haar(context_gfe.haar(x), size), x, atol=1e-5)
    assert torch.allclose(context_gfe.inverse_fourier(context_gfe.fourier(x), size), x, atol=1e-5)


def test_haar_is_orthonormal_and_fourier_is_the_fft():
    x = torch.randn(2, 3, 6, 8)
    assert context_gfe.haar(x).norm().item() == pytest.approx(x.norm().item(), rel=1e-5)
    assert context_gfe.haar(torch.ones(1, 1, 2, 2)).flatten().tolist() == [2, 0, 0, 0]
    spectrum = context_gfe.fourier(x)
    assert torch.allclose(
        torch.complex(*spectrum.unbind(2)), torch.fft.rfft2(x, norm="ortho"), atol=1e-5
    )
    changed_spectrum = torch.randn_like(spectrum)
    expected = torch.fft.irfft2(torch.complex(*changed_spectrum.unbind(2)), (6, 8), norm="ortho")
    assert torch.allclose(
        context_gfe.inverse_fourier(changed_spectrum, (6, 8)), expected, atol=1e-5
    )


def test_one_mixed_kernel_equals_four_gated_convolutions():
    layer, x, gates = context_gfe.GatedKernels(16), torch.randn(3, 16, 9, 11), torch.rand(3, 4)
    branches = (
        F.conv2d(x, w, padding=size // 2 * d, dilation=d, groups=8)
        for w, (size, d) in zip(layer.kernels, context_gfe.KERNELS, strict=True)
    )
    expected = sum(
        gate[:, None, None, None] * branch for gate, branch in zip(gates.T, branches, strict=True)
    )
    assert torch.allclose(layer(x, gates), expected, atol=1e-5)


@pytest.mark.parametrize("frequency", ["none", "fft", "haar"])
def test_context_gfe_adds_a_gated_residual(frequency):
    block, x = (
        context_gfe.ContextGFE(32, DetrConfig(frequency=frequency)).eval(),
        torch.randn(2, 32, 7, 9),
    )
    assert not torch.allclose(block(x), x)
    torch.nn.init.constant_(block.where.bias, -1e4)
    assert torch.equal(block(x), x)


def test_deformable_convolution_equals_torchvisions_and_starts_as_a_plain_one():
    layer, own, fused = Alignment(8, 0.1).eval(), torch.randn(2, 8, 6, 7), torch.randn(2, 8, 6, 7)
    assert torch.allclose(layer(own, fused), F.silu(layer.norm(layer.kernel(fused))), atol=1e-5)
    offsets, weight = 2 * torch.randn(2, 18, 6, 7), layer.kernel.weight
    assert torch.allclose(
        deformable_conv(fused, offsets, weight),
        deform_conv2d(fused, offsets, weight, padding=1),
        atol=1e-4,
    )


def test_the_gain_scales_the_offsets_and_a_card_without_it_has_none():
    slow, plain = Alignment(8, 0.1).eval(), Alignment(8, 1.0).eval()
    torch.nn.init.normal_(slow.offsets.bias, std=10)
    plain.load_state_dict(slow.state_dict() | {"offsets.bias": slow.offsets.bias / 10})
    own, fused = torch.randn(2, 2, 8, 6, 7)
    assert torch.allclose(slow(own, fused), plain(own, fused), atol=1e-4)

    switched_on = changed(architecture_of("rtdetr-n"), {"safpn": True})
    assert build_network(switched_on, 2).neck.align[0].offset_gain == 0.1
    del switched_on["offset_gain"]
    assert build_network(switched_on, 2).neck.align[0].offset_gain == 1


def test_a_card_without_the_gain_keeps_its_pair():
    stored = changed(architecture_of("cbw-detr-n"), {"offset_gain": 1})
    assert "offset_gain" not in stored and pair_of(stored) == ("rtdetr-n", "cbw-detr-n")
    assert pair_of(changed(stored, {"safpn": False})) is None


def test_attending_to_the_coarse_map_equals_attending_to_it_upsampled():
    layer, fine, coarse = CrossScaleAttention(8), torch.randn(1, 8, 6, 8), torch.randn(1, 8, 3, 4)
    assert torch.allclose(layer(fine, coarse), layer(fine, upsample(coarse, fine)), atol=1e-5)


@pytest.mark.parametrize(("by_prose", "peak"), [(False, 1.0125), (True, 2.0)])
def test_compensation_peaks_where_the_equation_or_the_prose_says(by_prose, peak):
    layer = Compensation(2, 3, by_prose)
    torch.nn.init.constant_(layer.beta.bias, 100)
    assert layer(
        torch.zeros(1, 2, 80, 80), torch.zeros(1, 2, 40, 40)
    ).max().item() == pytest.approx(peak)


def test_safpns_four_fusion_weights_are_offered_to_explain():
    weights = build_network(architecture_of("cbw-detr-n"), 1).fusion_weights(
        torch.zeros(1, 3, 64, 64)
    )
    assert [float(weight) for weight in weights.values()] == [1, 1, 1, 1]


def test_matching_gives_each_object_its_own_best_query():
    boxes = torch.tensor([[0.2, 0.2, 0.1, 0.1], [0.8, 0.8, 0.1, 0.1], [0.21, 0.2, 0.1, 0.1]])
    [(queries, rows)] = hungarian(
        Guess(torch.zeros(1, 3, 2), boxes[None]), [Objects(boxes[[1, 2]], torch.tensor([0, 1]))]
    )
    assert dict(zip(queries.tolist(), rows.tolist(), strict=True)) == {1: 0, 2: 1}


def test_denoising_groups_hold_near_and_far_copies_and_are_hidden_from_other_queries():
    box = torch.tensor([[0.5, 0.5, 0.1, 0.1]])
    noised = noised_copies([Objects(box, torch.tensor([1]))], classes=3, budget=50)
    [(near, _)] = noised.pairs
    edge_shift = ((noised.cxcywh[0, :, 0] - noised.cxcywh[0, :, 2] / 2) - 0.45).abs()
    assert len(near) == 50 and edge_shift[near].max() <= 0.05 < edge_shift[near + 1].median()
    assert attention_mask(torch.tensor([0, 1]), 1).tolist() == [
        [True, False, True],
        [False, True, True],
        [False, False, True],
    ]


@pytest.mark.parametrize("class_loss", ["focal", "varifocal"])
def test_an_image_may_hold_more_objects_than_there_are_queries(class_loss):
    network = build_network(changed(architecture_of("cbw-detr-n"), {"class_loss": class_loss}), 1)
    corners = torch.rand(350, 2) * 110
    target = Target(torch.cat([corners, corners + 9], dim=1), torch.zeros(350, dtype=torch.long))
    assert sum(network.losses(torch.rand(2, 3, 128, 128), [target] * 2).values()).isfinite()
