"""Choosing how a model runs."""

import platform
import sys
from importlib.util import find_spec
from pathlib import Path
from shutil import which

from backends.card import Card, read_card
from backends.common.errors import NadirError
from backends.common.files import content_hash
from backends.detector import Detector
from backends.registry import family_of
from backends.runtimes.compiled import CompiledDetector, streams_and_threads
from backends.runtimes.engines import Engine, onnx_engine, openvino_engine

RUNTIMES = ("auto", "torch", "onnx", "openvino")
EXPORT_VERSION = 2
"""Part of the name of every cached export. Raise it when the graph changes."""


def choose_runtime(runtime: str, has_network: bool) -> str:
    """A GPU if there is one, and otherwise the fastest CPU runtime that is installed."""
    if runtime not in RUNTIMES:
        raise NadirError(f"No runtime is called {runtime}; choose {', '.join(RUNTIMES)}.")
    if runtime == "openvino" and not find_spec("openvino"):
        raise NadirError("OpenVINO is not installed; run `pip install openvino`.")
    if runtime != "auto":
        return runtime
    if has_network and _has_gpu():
        return "torch"
    on_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return "openvino" if on_x86 and find_spec("openvino") else "onnx"


def _has_gpu() -> bool:
    # Importing PyTorch takes seconds, so it is asked only where the answer could be yes.
    if not (sys.platform == "darwin" or which("nvidia-smi") or Path("/dev/kfd").exists()):
        return False
    from backends.common.device import best_device

    return best_device().type != "cpu"


def load_detector(kind: str, source: str, runtime: str, cache: Path) -> Detector:
    """`cache` holds exported and compiled graphs between runs."""
    if kind == "plugin":
        from backends.runtimes.plugin import plugin_detector

        return plugin_detector(source)
    if kind == "onnx":
        return _from_onnx(Path(source), runtime, cache)
    if choose_runtime(runtime, has_network=True) == "torch" or kind == "huggingface":
        return _eager(kind, source)
    path = Path(source)
    card = read_card(path.with_suffix(".json"))
    shape = "any" if card.shrinks_tiles else card.tile
    graph = cache / f"{content_hash(path)}-{shape}-{EXPORT_VERSION}.onnx"
    if not graph.exists():
        from backends.common.checkpoint import load_checkpoint
        from backends.runtimes.export import export_onnx

        export_onnx(*load_checkpoint(path), graph)
    return CompiledDetector(_engine(graph, card, runtime, cache), card)


def _eager(kind: str, source: str) -> Detector:
    from backends.common.checkpoint import load_checkpoint
    from backends.runtimes.eager import EagerDetector
    from backends.runtimes.huggingface import hub_card, hub_network

    if kind == "huggingface":
        return EagerDetector(hub_network(source), hub_card(source)[0])
    return EagerDetector(*load_checkpoint(Path(source)))


def _from_onnx(path: Path, runtime: str, cache: Path) -> Detector:
    from backends.runtimes.onnx_import import is_own_export, onnx_card, onnx_detector

    if runtime == "torch":
        raise NadirError(f"{path.name} is an exported graph, which PyTorch cannot run.")
    # Any exporter's graph runs in ONNX Runtime; ours are also known to run in OpenVINO.
    runtime = "onnx" if runtime == "auto" and not is_own_export(path) else runtime
    return onnx_detector(path, _engine(path, onnx_card(path), runtime, cache))


def _engine(graph: Path, card: Card, runtime: str, cache: Path) -> Engine:
    streams, threads = streams_and_threads()
    if choose_runtime(runtime, has_network=False) == "onnx":
        return onnx_engine(graph, threads)
    tolerant = bool(card.architecture) and family_of(card.architecture).tolerates_bfloat16
    exact = runtime != "auto" or not tolerant
    return openvino_engine(graph, streams, threads, cache / "openvino", exact)
