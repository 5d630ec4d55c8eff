"""Choosing how a model runs."""

import platform
import tempfile
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from backends.card import Card, read_card
from backends.common.device import has_gpu
from backends.common.errors import NadirError
from backends.common.files import content_hash
from backends.detector import Detector
from backends.registry import family_of
from backends.runtimes.compiled import CompiledDetector, streams_and_threads
from backends.runtimes.engines import Engine, onnx_engine, openvino_engine, own_feeds

if TYPE_CHECKING:
    from backends.common.network import Readable

RUNTIMES = ("auto", "torch", "onnx", "openvino")
EXPORT_VERSION = 2
"""Part of the name of every cached export. Raise it when the graph changes."""


def choose_runtime(runtime: str, has_network: bool) -> str:
    """Choose PyTorch on a GPU, and otherwise the fastest CPU runtime that is installed."""
    if runtime not in RUNTIMES:
        raise NadirError(f"No runtime is called {runtime}; choose {', '.join(RUNTIMES)}.")
    if runtime == "openvino" and not find_spec("openvino"):
        raise NadirError("OpenVINO is not installed; run `pip install openvino`.")
    if runtime != "auto":
        return runtime
    if has_network and has_gpu():
        return "torch"
    on_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return "openvino" if on_x86 and find_spec("openvino") else "onnx"


def load_detector(
    kind: str, source: str, runtime: str, cache: Path, candidates: int | None = None
) -> Detector:
    """Open a model in a runtime.

    `cache` holds exported and compiled graphs between runs. `candidates` replaces the card's cap
    on the boxes that enter suppression; a plug-in does its own.
    """
    if kind == "plugin":
        from backends.runtimes.plugin import plugin_detector

        return plugin_detector(source)
    path = Path(source)
    wants_torch = choose_runtime(runtime, has_network=kind != "onnx") == "torch"
    if wants_torch or kind == "huggingface":
        from backends.runtimes.eager import EagerDetector

        network, card = _network(kind, source)
        return EagerDetector(network, _capped(card, candidates))
    if kind == "onnx":
        return _from_onnx(path, runtime, cache, candidates)
    card = _capped(read_card(path.with_suffix(".json")), candidates)
    return CompiledDetector(_engine(_exported(path, card, cache), card, runtime, cache), card)


def _capped(card: Card, candidates: int | None) -> Card:
    return replace(card, candidates=candidates or card.candidates)


def _network(kind: str, source: str) -> tuple["Readable", Card]:
    if kind == "huggingface":
        from backends.runtimes.huggingface import hub_card, hub_network

        return hub_network(source), hub_card(source)[0]
    if kind == "onnx":
        from backends.runtimes.autograd.convert import open_graph

        return open_graph(Path(source))
    from backends.common.checkpoint import load_checkpoint

    return load_checkpoint(Path(source))


def _exported(checkpoint: Path, card: Card, cache: Path) -> Path:
    """Return a checkpoint's cached ONNX graph, exporting it if that is missing or damaged.

    The file is named for its own hash, since a changed weight would load without complaint.
    """
    shape = "any" if card.shrinks_tiles else card.tile
    stem = f"{content_hash(checkpoint)}-{shape}-{EXPORT_VERSION}"
    for graph in cache.glob(f"{stem}-*.onnx"):
        if graph.stem == f"{stem}-{content_hash(graph)}":
            return graph
        graph.unlink(missing_ok=True)
    from backends.common.checkpoint import load_checkpoint
    from backends.runtimes.export import export_onnx

    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=cache) as scratch:
        draft = Path(scratch, "model.onnx")
        export_onnx(*load_checkpoint(checkpoint), draft, coded=True)
        return draft.replace(cache / f"{stem}-{content_hash(draft)}.onnx")


def _from_onnx(path: Path, runtime: str, cache: Path, candidates: int | None) -> Detector:
    from backends.runtimes.onnx_header import read_header
    from backends.runtimes.onnx_import import ImportedDetector, onnx_card

    header = read_header(path)
    card = _capped(onnx_card(path), candidates)
    if header.is_own:
        return CompiledDetector(_engine(path, card, runtime, cache), card)
    # Any exporter's graph runs in ONNX Runtime; only ours are known to run in OpenVINO.
    if runtime != "openvino":
        engine = onnx_engine(path, streams_and_threads()[1], header.feeds)
        return ImportedDetector(engine, card, header)
    if not header.is_plain:
        raise NadirError(
            f"{path.name} takes other inputs than the one RGB image that Nadir gives OpenVINO; "
            "use --runtime onnx."
        )
    compiled = _engine(path, card, runtime, cache)
    return ImportedDetector(lambda tile: compiled(header.filled(tile)), card, header)


def _engine(graph: Path, card: Card, runtime: str, cache: Path) -> Engine:
    streams, threads = streams_and_threads()
    if choose_runtime(runtime, has_network=False) == "onnx":
        return onnx_engine(graph, threads, own_feeds)
    tolerant = bool(card.architecture) and family_of(card.architecture).tolerates_bfloat16
    exact = runtime != "auto" or not tolerant
    return openvino_engine(graph, streams, threads, cache / "openvino", exact)
