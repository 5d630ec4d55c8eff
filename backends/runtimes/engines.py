"""ONNX Runtime and OpenVINO, each as a function from one tile to a graph's outputs."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from queue import SimpleQueue
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backends.common.device import chosen_device
from backends.common.errors import NadirError
from backends.common.files import content_hash
from backends.detector import Pixels

CARD_KEY = "nadir_card"
_OPENVINO = Lock()
"""Its bindings can deadlock when two threads first enter them together, so only waiting is free."""

Outputs = list[NDArray[np.float32]]
Engine = Callable[[Pixels], Outputs]
"""Takes (1, H, W, 3), and may be called from several threads at once."""
Feeds = Callable[[Pixels], dict[str, NDArray[Any]]]
"""From such a tile to a graph's inputs, by name."""


def onnx_session(path: Path, threads: int = 0) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # Idle threads would otherwise spin, and starve the decoder and the encoder.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    wanted = ["CPUExecutionProvider"]
    if chosen_device() in ("auto", "cuda"):
        wanted.insert(0, "CUDAExecutionProvider")
    providers = [name for name in wanted if name in onnxruntime.get_available_providers()]
    try:
        return onnxruntime.InferenceSession(path, options, providers=providers)
    except Exception as error:  # Its errors share no narrower base class.
        raise NadirError(f"{path.name} is not an ONNX model that ONNX Runtime can load.") from error


def onnx_engine(path: Path, threads: int, feeds: Feeds) -> Engine:
    session = onnx_session(path, threads)
    return lambda tile: list(session.run(None, feeds(tile)))


def own_feeds(tile: Pixels) -> dict[str, NDArray[Any]]:
    """Make the input of one of Nadir's exports."""
    return {"images": tile.transpose(0, 3, 1, 2) / np.float32(255)}


def openvino_engine(path: Path, streams: int, threads: int, cache: Path, exact: bool) -> Engine:
    """Run a graph in OpenVINO. Unless `exact`, it convolves in bfloat16 on a CPU that has it."""
    # Importing its model converter, which we do not use, would send telemetry.
    sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
    import openvino

    core = openvino.Core()
    half = not exact and "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    settings = {
        "INFERENCE_PRECISION_HINT": "bf16" if half else "f32",
        "NUM_STREAMS": str(streams),
        "INFERENCE_NUM_THREADS": str(streams * threads),
        "ENABLE_CPU_PINNING": "NO",
    }

    def taking_tiles(height: int, width: int) -> Any:
        graph = core.read_model(path)
        graph.reshape([1, 3, height, width])
        steps = openvino.preprocess.PrePostProcessor(graph)
        tile = steps.input().tensor()
        tile.set_element_type(openvino.Type.u8).set_layout(openvino.Layout("NHWC"))
        steps.input().model().set_layout(openvino.Layout("NCHW"))
        steps.input().preprocess().convert_element_type(openvino.Type.f32).scale(255.0)
        return steps.build()

    @lru_cache(maxsize=6)
    def requests(height: int, width: int) -> SimpleQueue[Any]:
        """Compile the graph for one size, which runs much faster than a flexible one."""
        folder = cache / f"{content_hash(path)}-{height}x{width}"
        with _verified_cache(folder):
            try:
                graph = taking_tiles(height, width)
                compiled = core.compile_model(graph, "CPU", settings | {"CACHE_DIR": str(folder)})
            except RuntimeError as error:
                raise NadirError(f"OpenVINO cannot run {path.name}; use --runtime onnx.") from error
        idle = SimpleQueue[Any]()
        for _ in range(streams):
            idle.put(compiled.create_infer_request())
        return idle

    def run(tile: Pixels) -> Outputs:
        with _OPENVINO:
            idle = requests(*tile.shape[1:3])
        request = idle.get()
        try:
            with _OPENVINO:
                request.start_async(tile)
            request.wait()
            with _OPENVINO:
                return [tensor.data.copy() for tensor in request.output_tensors]
        finally:
            idle.put(request)

    return run


@contextmanager
def _verified_cache(folder: Path) -> Iterator[None]:
    """Remove compiled graphs that changed since they were written, and vouch for new ones.

    OpenVINO notices a file that is cut short, but it runs one whose weights are damaged.
    """

    def marker(blob: Path) -> Path:
        return blob.with_suffix(f".{content_hash(blob)}")

    # Another process may be removing or replacing the same files.
    for blob in folder.glob("*.blob"):
        with suppress(OSError):
            if not marker(blob).exists():
                blob.unlink()
    yield
    for blob in folder.glob("*.blob"):
        with suppress(OSError):
            marker(blob).touch()
