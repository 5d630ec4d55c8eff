"""What a model costs: its parameters, its operations and its time."""

from pathlib import Path

from studio.common.progress import Progress
from studio.inference.latency import milliseconds_per_image
from studio.workspace.models import Model


def costs_of(model: Model, progress: Progress) -> dict[str, float | None]:
    """Measure the GFLOPs of one input, and the latency of a whole frame with the model's settings.

    What cannot be counted for this kind of model is None.
    """
    parameters, gflops = _counted(model)
    return {
        "parameters": model.card.parameters or parameters,
        "GFLOPs": None if gflops is None else round(gflops, 2),
        "latency_ms": round(milliseconds_per_image(model, progress), 1),
    }


def _counted(model: Model) -> tuple[int | None, float | None]:
    if model.kind == "onnx":
        from backends.runtimes.onnx_cost import onnx_cost

        return onnx_cost(Path(model.source), model.card.tile)
    if model.kind == "checkpoint":
        from backends.common.checkpoint import load_checkpoint
        from backends.common.profile import profile

        network, _ = load_checkpoint(Path(model.source))
        total = profile(network, model.card.tile, repeats=1)[-1]
        return total.parameters, total.gflops
    return None, None
