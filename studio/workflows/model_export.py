"""A model as an ONNX file, in full precision or in eight bits."""

import tempfile
from dataclasses import replace
from pathlib import Path

from backends.common.checkpoint import load_checkpoint
from backends.common.errors import NadirError
from backends.common.tiles import padded
from backends.detector import Pixels
from backends.runtimes.export import export_onnx
from studio.common.progress import Progress, quietly
from studio.datasets.dataset import Dataset
from studio.inference.grid import tile_grid
from studio.media.picture import open_picture
from studio.workflows.scoring import Options, score
from studio.workspace.datasets import open_dataset
from studio.workspace.models import Model, find_model

CALIBRATION_TILES = 12


def export_model(
    spec: str, out: Path, int8: str | None = None, progress: Progress = quietly
) -> list[str]:
    """Write the file, and return sentences about it. `int8` is a dataset to calibrate on."""
    model = find_model(spec)
    if model.kind != "checkpoint":
        raise NadirError(
            f"{model.name} is not one of Nadir's checkpoints, so it cannot be exported."
        )
    stem = f"{model.name}-int8" if int8 else model.name
    path = out if out.suffix == ".onnx" else out / f"{stem}.onnx"
    network, _ = load_checkpoint(Path(model.source))
    if not int8:
        error = export_onnx(network, model.card, path)
        return [f"{path} is written; its scores and boxes are within {error:.0e} of PyTorch's."]
    from backends.runtimes.quantise import quantise

    dataset = open_dataset(int8)
    # The scores were measured at full precision.
    card = replace(model.card, name=stem, scores=[])
    with tempfile.TemporaryDirectory() as scratch:
        export_onnx(network, card, full := Path(scratch, "full.onnx"))
        quantise(full, path, _tiles(model, dataset))
    return [f"{path} is written.", _cost(spec, path, dataset, progress)]


def _tiles(model: Model, dataset: Dataset) -> list[Pixels]:
    batches = []
    for i, sample in enumerate(dataset.samples[:: -(-len(dataset.samples) // CALIBRATION_TILES)]):
        picture = open_picture(sample.path)
        grid = tile_grid(picture.size, model.card)
        batches.append(padded([picture.read(grid[i % len(grid)].window)], model.card))
    return batches


def _cost(spec: str, path: Path, dataset: Dataset, progress: Progress) -> str:
    try:
        study = score(dataset, [spec, str(path)], Options(), progress)
    except NadirError as error:
        return f"Its cost in AP could not be measured: {error}"
    before, after = (model.metrics for model in study.models)
    change = ", ".join(f"{m} from {before[m]:.1f} to {after[m]:.1f}" for m in ("AP", "AP50"))
    return f"Eight bits take {change}. {study.scope}"
