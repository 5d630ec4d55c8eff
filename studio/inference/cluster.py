"""The same detection, spread over a Ray cluster. Its workers must see the same paths."""

import json
import math
import os
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any
from unittest.mock import patch

from backends.common.cores import limit_cores
from backends.common.device import chosen_device, use_device
from backends.common.errors import NadirError
from studio.common.scales import ChosenScale
from studio.datasets.dataset import Sample
from studio.inference.predict import Outcome, known_scale, predict_sample, save, saved_boxes
from studio.workspace import cache
from studio.workspace.models import Model

IMAGES_PER_TASK = 4
CORES_PER_ACTOR = 1


class Worker:
    def __init__(self, model: Model, runtime: str, device: str, cores: int):
        limit_cores(cores)
        use_device(device)
        self.model = model
        self.runtime = runtime

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        path = Path(row["path"])
        try:
            _, found, chosen = predict_sample(self.model, Sample(path.name, path), self.runtime)
        except NadirError as error:
            found = error
        if isinstance(found, NadirError):
            return {"name": row["name"], "boxes": b"", "scale": "", "error": str(found)}
        assert chosen
        scale = json.dumps(asdict(chosen))
        return {"name": row["name"], "boxes": cache.to_bytes(found), "scale": scale, "error": ""}


def predict_on_ray(
    model: Model, samples: list[Sample], runtime: str, address: str
) -> Iterator[Outcome]:
    """Detect on a cluster, in the samples' order. Ray repeats the images of a worker that dies."""
    done: dict[str, Outcome] = {}
    for sample in samples:
        known = known_scale(model, sample) if sample.path.is_file() else None
        if (saved := saved_boxes(model, sample, runtime, known)) is not None:
            done[sample.name] = Outcome(sample, saved, known)
    waiting = {sample.name: sample for sample in samples if sample.name not in done}
    rows = _run(list(waiting.values()), model, runtime, address)
    for sample in samples:
        while sample.name not in done:
            row = next(rows)
            done[row["name"]] = _received(row, model, waiting[row["name"]], runtime)
        yield done.pop(sample.name)


def _received(row: dict[str, Any], model: Model, sample: Sample, runtime: str) -> Outcome:
    """Read a worker's row, and save its boxes in this workspace."""
    if row["error"]:
        return Outcome(sample, NadirError(row["error"]))
    found = cache.from_bytes(row["boxes"])
    chosen = ChosenScale(**json.loads(row["scale"]))
    save(model, sample, runtime, chosen, found)
    return Outcome(sample, found, chosen)


def _run(
    samples: list[Sample], model: Model, runtime: str, address: str
) -> Iterator[dict[str, Any]]:
    ray = _connect(address)
    ray.data.DataContext.get_current().enable_progress_bars = False
    items = [{"name": sample.name, "path": str(sample.path)} for sample in samples]
    resources = ray.cluster_resources()
    gpus = int(resources.get("GPU", 0)) if chosen_device() in ("auto", "cuda") else 0
    blocks = math.ceil(len(items) / IMAGES_PER_TASK)
    actors = min(gpus or int(resources["CPU"]) // CORES_PER_ACTOR, blocks)
    rows = ray.data.from_items(items, override_num_blocks=blocks).map(
        Worker,
        fn_constructor_args=(model, runtime, chosen_device(), CORES_PER_ACTOR),
        num_cpus=CORES_PER_ACTOR,
        num_gpus=min(gpus, 1),
        compute=ray.data.ActorPoolStrategy(size=actors),
        max_restarts=-1,
        max_task_retries=-1,
    )
    yield from rows.iter_rows()


def _connect(address: str) -> Any:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address == "local":
        # Despite its name, this keeps a cluster on loopback on every system.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    try:
        import ray
    except ImportError:
        raise NadirError('Ray is not installed; run `pip install "ray[data]"`.') from None
    try:
        # A new cluster's dashboard process asks cloud metadata addresses where it runs, even with
        # the dashboard and usage statistics off. Nothing here needs that process.
        with patch("ray._private.node.Node.start_api_server"):
            ray.init(address, ignore_reinit_error=True, log_to_driver=False, logging_level="error")
    except (ConnectionError, ValueError) as error:
        raise NadirError(
            f"No Ray cluster answers at {address}; start one with `ray start`."
        ) from error
    return ray
