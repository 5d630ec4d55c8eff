"""Parameters and operations, against the papers' figures."""

import pytest
import torch

from backends.common.folding import folded
from backends.common.profile import profile
from backends.common.sizes import PARAMETERS
from backends.registry import ARCHITECTURES, architecture_of, build_network, changed


def count(name, classes=10, fused=False, **switches):
    with torch.device("meta"):
        network = build_network(changed(architecture_of(name), switches), classes)
    return sum(weight.numel() for weight in (folded(network) if fused else network).parameters())


@pytest.mark.parametrize(
    ("name", "classes", "fused", "paper"),
    [
        ("yolov5n-p2", 1, False, 1_760_680),
        ("yolov5n-p2", 15, False, 1_781_008),
        ("yolov5n-p2", 15, True, 1_776_032),
        ("yolov5l-p2", 1, True, 47_087_624),
        ("yolov5l-p2", 10, True, 47_139_572),
    ],
)
def test_the_yolo_baselines_have_exactly_the_papers_parameters(name, classes, fused, paper):
    assert count(name, classes, fused) == paper


@pytest.mark.parametrize(
    ("modules", "millions"),
    [
        ("big", 1.86),
        ("awf", 1.97),
        ("big awf", 2.06),
        ("csf", 1.78),
        ("pig", 2.45),
        ("pig csf", 2.52),
    ],
)
def test_each_bpim_module_adds_about_what_the_paper_says(modules, millions):
    own = count("yolov5n-p2", **dict.fromkeys(modules.split(), True))
    assert own > count("yolov5n-p2") and own == pytest.approx(millions * 1e6, rel=0.06)


@pytest.mark.parametrize(("name", "millions"), [("bpim-n", 2.82), ("bpim-l", 56.80)])
def test_bpim_is_within_3_percent(name, millions):
    assert count(name, fused=True) == pytest.approx(millions * 1e6, rel=0.03)


@pytest.mark.parametrize(
    ("name", "millions", "gflops"),
    [("rtdetr-r18", 19.9, 57.2), ("cbw-detr-r18", 14.3, 46.9), ("bpim-n", 2.82, 7.1)],
)
def test_parameters_and_gflops_are_within_5_percent(name, millions, gflops):
    *parts, total = profile(build_network(architecture_of(name), 10), repeats=1)
    assert (total.parameters, total.gflops) == pytest.approx((millions * 1e6, gflops), rel=0.05)
    assert sum(part.parameters for part in parts) == count(name)


def test_the_listed_sizes_are_those_of_the_networks():
    assert {name: count(name) for name in ARCHITECTURES} == PARAMETERS
