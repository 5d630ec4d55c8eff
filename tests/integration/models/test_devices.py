"""Choosing a device, keeping to a share of the cores, and what Apple's GPUs can run."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
import torchgen
import yaml
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from backends.common import device
from backends.common.errors import NadirError
from backends.common.network import Target
from backends.losses.box import build_box_loss
from backends.losses.config import BOX_LOSSES, BoxLossConfig
from backends.registry import architecture_of, blank_card, build_network, changed
from backends.runtimes import eager
from backends.runtimes.compiled import streams_and_threads
from backends.yolo.blocks import interleave_channels
from studio.training import device_check
from studio.training.optimisers import build_optimiser
from studio.training.recipe import Recipe
from tests.helpers import nadir


@pytest.fixture(autouse=True)
def no_choice_yet(monkeypatch):
    monkeypatch.setenv("NADIR_DEVICE", "auto")
    device._resolve.cache_clear()
    yield
    device._resolve.cache_clear()


def test_choosing_the_cpu_does_not_import_pytorch():
    script = (
        "import sys; from backends.common.device import has_gpu, use_device;"
        "use_device('auto'); use_device('cpu'); assert not has_gpu();"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_an_unknown_device_is_named():
    with pytest.raises(NadirError, match="No device is called gpu; choose auto, cpu, cuda, mps"):
        device.use_device("gpu")


def test_auto_keeps_the_choice_of_the_process_that_started_this_one(monkeypatch):
    monkeypatch.setenv("NADIR_DEVICE", "cpu")
    device.use_device("auto")
    assert device.chosen_device() == "cpu"


@pytest.mark.parametrize("choice", ["auto", "cuda"])
def test_a_gpu_that_is_there_but_cannot_compute_gives_way_to_the_cpu(monkeypatch, capsys, choice):
    def no_kernel(*arguments):
        raise RuntimeError("CUDA error: no kernel image is available\nCompile with more flags")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(device, "_own_device", lambda name: torch.device("cpu"))
    assert device.device_problem("cuda") == ""
    monkeypatch.setattr(F, "conv2d", no_kernel)
    device.use_device(choice)
    assert device.best_device().type == "cpu" and not device.has_gpu()
    assert capsys.readouterr().err == (
        "The CPU is used, since cuda does not work here: "
        "CUDA error: no kernel image is available.\n"
    )


def test_all_work_on_mps_is_under_one_lock(monkeypatch):
    """The CPU stands in for MPS, and another thread tries the lock at each operator."""
    mps = torch.device("mps")
    monkeypatch.setattr(eager, "device_lock", lambda _: device.device_lock(mps))
    architecture = architecture_of("yolov5n-p2")
    card = blank_card("a", architecture, ["car"], 64)
    detector = eager.EagerDetector(build_network(architecture, 1), card)
    unguarded = set()

    def is_free():
        lock = device.device_lock(mps)
        return lock.acquire(blocking=False) and not lock.release()

    class TryLock(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            if not operator.is_view and other.submit(is_free).result():
                unguarded.add(operator)
            return operator(*args, **kwargs or {})

    with ThreadPoolExecutor(1) as other, TryLock():
        detector.detect([np.zeros((64, 64, 3), np.uint8)], 0.5)
    assert not unguarded


@pytest.mark.parametrize("variable", ["NADIR_CORES", "SLURM_CPUS_PER_TASK"])
def test_compiled_models_keep_to_the_share_of_cores(monkeypatch, variable):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(48), raising=False)
    assert streams_and_threads() == (6, 8)
    monkeypatch.setenv(variable, "2")
    assert streams_and_threads() == (2, 1)


def test_interleaving_is_a_channel_shuffle():
    halves = list(torch.rand(2, 3, 4, 5, 6))
    assert torch.equal(interleave_channels(halves), F.channel_shuffle(torch.cat(halves, 1), 2))


@pytest.fixture(scope="module")
def on_mps():
    """The operators that PyTorch's own dispatch table gives a kernel on MPS."""
    table = Path(torchgen.__file__).parent / "packaged/ATen/native/native_functions.yaml"
    entries = yaml.load(table.read_bytes(), yaml.CSafeLoader)
    by_name = {entry["func"].partition("(")[0]: entry for entry in entries}

    def has_kernel(entry):
        backends = [name for key in entry.get("dispatch", {}) for name in key.split(", ")]
        if any(name == "MPS" or name.startswith("Composite") for name in backends):
            return True
        if delegate := entry.get("structured_delegate"):
            return has_kernel(by_name[delegate])
        return not backends and "ufunc_inner_loop" not in entry

    return {f"aten::{name}" for name, entry in by_name.items() if has_kernel(entry)}


class Operators(TorchDispatchMode):
    """Records every operator that runs, and apart from them those that give 64-bit floats."""

    def __init__(self):
        super().__init__()
        self.names = set()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result = operator(*args, **kwargs or {})
        if operator.namespace != "profiler":
            self.names.add(operator.name())
        if any(getattr(each, "dtype", None) == torch.float64 for each in tree_leaves(result)):
            self.names.add(f"{operator.name()} in float64")
        return result


def test_the_trace_catches_what_mps_lacks(on_mps):
    with Operators() as trace:
        F.channel_shuffle(torch.ones(1, 4, 2, 2), 2).double()
    assert trace.names - on_mps == {"aten::channel_shuffle", "aten::_to_copy in float64"}


@pytest.mark.parametrize(
    ("name", "changes", "recipe"),
    [
        ("yolov5n-p2", {}, Recipe(yolo_loss="yolov5", optimiser="sgd")),
        ("bpim-n", {}, Recipe()),
        ("bpim-resnet18", {}, Recipe(optimiser="adamw")),
        ("rtdetr-n", {"class_loss": "focal"}, Recipe(optimiser="sgd")),
        ("cbw-detr-n", {}, Recipe(optimiser="sgd")),
        ("cbw-detr-n", {"frequency": "fft"}, Recipe(optimiser="sgd")),
    ],
)
def test_mps_has_every_operator_of_detecting_and_training(on_mps, name, changes, recipe):
    """The other architectures are these at other widths, or with fewer modules."""
    network = build_network(changed(architecture_of(name), changes), 2)
    network.configure_training(recipe)
    optimiser = build_optimiser(network, recipe, recipe.rate)
    images = torch.rand(2, 3, 96, 96, requires_grad=True)
    targets = [Target(torch.tensor([[8.0, 8, 30, 24]]), torch.tensor([1]))] * 2
    # The CPU's fused attention is its own, and MPS falls back on this form.
    with sdpa_kernel(SDPBackend.MATH), Operators() as trace:
        sum(network.losses(images, targets).values()).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimiser.step()
        raw = network.eval()(images[:1])
        network.decode(raw)
        network.logits(raw).sum().backward()
    assert "aten::convolution_backward" in trace.names
    assert trace.names - on_mps == set()


def test_mps_has_every_operator_of_the_box_losses(on_mps):
    boxes = torch.tensor([[8.0, 8, 30, 24]], requires_grad=True)
    with Operators() as trace:
        for name in BOX_LOSSES:
            build_box_loss(BoxLossConfig(name))(boxes, boxes.detach() + 3).sum().backward()
    assert trace.names - on_mps == set()


def test_doctor_compares_a_device_with_the_cpu(monkeypatch):
    """The CPU stands in for a device whose gradients are half of what they should be."""
    monkeypatch.setattr(torch.mps, "is_available", lambda: False)
    assert "PyTorch finds no such device" in nadir("doctor", "--device", "mps", status=1).out
    measured = device_check._measured

    def faulty(measure, model, pixels, targets, name):
        result = measured(measure, model, pixels, targets, "cpu")
        return result / 2 if name != "cpu" and measure is device_check._gradients else result

    monkeypatch.setattr(device_check, "_measured", faulty)
    problems = [check.problem for check in device_check.check_device("mps")]
    assert problems == ["", "", *["50% away from the CPU's result"] * 2, ""]
