"""The property that defines each of BPIM's modules."""

import pytest
import torch
from torch.nn import functional as F

from backends.common.layers import upsample
from backends.yolo.anchors import fit_anchors
from backends.yolo.assignment import Pairs, aligned_weights, assign
from backends.yolo.awf import AWF
from backends.yolo.big import running_max_by_doubling, scan_boundaries
from backends.yolo.blocks import GSConv, group_norm_by_pooling
from backends.yolo.csf import CSF
from backends.yolo.pig import PIG
from backends.yolo.tff import TFF

WIDTHS = (32, 64, 128, 256)


@pytest.fixture
def pyramid():
    torch.manual_seed(0)
    return [torch.randn(2, width, 32 >> i, 48 >> i) for i, width in enumerate(WIDTHS)]


def test_big_carries_a_peak_away_from_each_of_four_sides():
    x = torch.zeros(1, 4, 5, 5)
    x[:, :, 2, 2] = 1
    expected = x.clone()
    expected[0, 0, 2, :2] = expected[0, 1, 2, 2:] = expected[0, 2, :2, 2] = expected[
        0, 3, 2:, 2
    ] = 1
    assert torch.equal(scan_boundaries(x, 5), expected)


@pytest.mark.parametrize("dim", [2, 3])
def test_the_exported_running_maximum_is_exact(dim):
    x = torch.randn(1, 2, 37, 5)
    assert torch.equal(running_max_by_doubling(x, dim, False, 64), x.cummax(dim).values)
    assert torch.equal(
        running_max_by_doubling(x, dim, True, 64), x.flip(dim).cummax(dim).values.flip(dim)
    )


def test_the_exported_group_norm_equals_pytorchs():
    norm = torch.nn.GroupNorm(16, 64)
    x = 3 * torch.randn(2, 64, 9, 7) + torch.randn(64, 1, 1)
    torch.nn.init.normal_(norm.weight), torch.nn.init.normal_(norm.bias)
    assert torch.allclose(group_norm_by_pooling(x, norm), norm(x), atol=1e-5)


def test_gsconv_interleaves_its_dense_and_depthwise_halves(pyramid):
    layer = GSConv(32, 16).eval()
    dense = layer.dense(pyramid[0])
    output = layer(pyramid[0])
    assert torch.equal(output[:, ::2], dense) and torch.equal(
        output[:, 1::2], layer.depthwise(dense)
    )


def test_awf_blends_a_level_with_its_neighbours_by_weights_that_sum_to_one(pyramid):
    assert [AWF(WIDTHS, level).sources for level in range(4)] == [
        [0, 1],
        [0, 1, 2],
        [1, 2, 3],
        [2, 3],
    ]
    awf = AWF(WIDTHS, 1)
    inputs, weights = awf.weigh(pyramid)
    assert torch.allclose(sum(weights), torch.ones(2, 1, 16, 24)) and all(
        w.min() >= 0 and w.std() > 0 for w in weights
    )
    assert torch.allclose(
        awf(pyramid), awf.out(sum(x * w for x, w in zip(inputs, weights, strict=True))), atol=1e-4
    )


def test_pig_sees_the_whole_map_and_knows_where_it_is(pyramid):
    pig = PIG(WIDTHS).eval()
    b5 = pyramid[3].requires_grad_()
    assert [guide.shape[1] for guide in pig(b5)] == [32, 32, 64]
    pig.attention(b5)[0, 0, 0, 0].backward()
    assert b5.grad[0].abs().sum(0).min() > 0
    assert not torch.allclose(pig.attention(b5.flip(3)).flip(3), pig.attention(b5), atol=1e-3)


def test_tff_stacks_the_pooled_finer_level_the_own_level_and_the_guide(pyramid):
    tff = TFF(32, 64, 8).eval()
    guide = torch.randn(2, 8, 4, 6)
    finer, own, spread = tff(pyramid[0], pyramid[1], guide).split([32, 64, 8], dim=1)
    assert torch.equal(finer, tff.finer(pyramid[0])) and torch.equal(own, tff.own(pyramid[1]))
    assert torch.equal(spread[..., ::4, ::4], tff.guide(guide))


@pytest.mark.parametrize("training", [True, False])
def test_csf_equals_the_papers_3d_convolution_over_stacked_scales(pyramid, training):
    csf = CSF(WIDTHS).train(training)
    norm = csf.norm
    with torch.no_grad():
        for value in (norm.weight, norm.bias, norm.running_mean):
            value.normal_()
    scales = [
        pyramid[0],
        *(upsample(p(x), pyramid[0]) for p, x in zip(csf.project, pyramid[1:], strict=True)),
    ]
    mixed = F.conv3d(torch.stack(scales, dim=2), csf.mix.weight[..., None])
    statistics = (norm.running_mean.clone(), norm.running_var.clone())
    expected = F.silu(
        F.batch_norm(mixed, *statistics, norm.weight, norm.bias, training, eps=norm.eps)
    ).amax(2)
    assert torch.allclose(csf(pyramid), expected, atol=1e-4)


def test_a_box_goes_to_anchors_of_like_shape_in_three_cells():
    anchors = torch.tensor([[10.0, 10], [50, 10], [2, 2]])
    _, anchor, cell = assign(torch.tensor([[12.0, 17, 22, 27]]), anchors, 8, torch.tensor([8, 8]))
    assert (anchor.tolist(), cell.tolist()) == ([0, 0, 0], [[2, 2], [1, 2], [2, 3]])


def test_an_object_keeps_its_ten_best_predictions_and_none_that_is_nearer_to_another():
    """Object 0 may take the predictions 0 to 11, which fit ever better. Object 1 wants 11 too."""
    place = torch.tensor([*range(12), 11])
    owner = torch.tensor([0] * 12 + [1])
    overlap = torch.tensor([*(0.3 + 0.04 * i for i in range(12)), 0.9])
    pairs = Pairs(place, None, None, None, owner, None, None)
    weights = aligned_weights(pairs, torch.full((13,), 0.5), overlap)
    assert weights.nonzero().flatten().tolist() == [*range(1, 11), 12]
    assert weights[[10, 12]].tolist() == pytest.approx([0.74, 0.9])
    sure_of_the_ninth = torch.full((13,), 0.1).index_fill(0, torch.tensor(9), 0.9)
    assert aligned_weights(pairs, sure_of_the_ninth, overlap)[:12].argmax() == 9


def test_anchors_find_the_clusters_of_sizes():
    sizes = torch.tensor([[40.0, 20], [6, 12]]).repeat(50, 1) * (1 + 0.01 * torch.randn(100, 2))
    assert torch.allclose(fit_anchors(sizes, 2), torch.tensor([[6.0, 12], [40, 20]]), rtol=0.02)
