"""The same detection, spread over a Ray cluster. Its workers must see the same paths."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import supervision as sv

from backends.common.errors import NadirError
from studio.datasets.dataset import Sample
from studio.inference.predict import Outcome, cache_key, predict_file
from studio.workspace import cache
from studio.workspace.models import Model

IMAGES_PER_TASK = 4


class Worker:
    def __init__(self, model: Model, runtime: str):
        self.model, self.runtime = model, runtime

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        try:
            found = predict_file(self.model, Path(row["path"]), self.runtime)
        except NadirError as error:
            return {"name": row["name"], "boxes": b"", "error": str(error)}
        return {"name": row["name"], "boxes": cache.as_table(found).tobytes(), "error": ""}


def predict_on_ray(
    model: Model, samples: list[Sample], runtime: str, address: str
) -> Iterator[Outcome]:
    """In the samples' order. Ray restarts a worker that dies, and repeats its images."""
    key = cache_key(model, runtime)
    done: dict[str, sv.Detections | NadirError] = {}
    for sample in samples:
        if sample.path.is_file() and (saved := cache.get(key, sample.content_hash)) is not None:
            done[sample.name] = saved
    rows = _run([sample for sample in samples if sample.name not in done], model, runtime, address)
    for sample in samples:
        while sample.name not in done:
            row = next(rows)
            table = np.frombuffer(row["boxes"], dtype=np.float32).reshape(-1, 6)
            done[row["name"]] = (
                NadirError(row["error"]) if row["error"] else cache.from_table(table)
            )
        if isinstance(found := done.pop(sample.name), sv.Detections):
            cache.put(key, sample.content_hash, found)
        yield sample, found


def _run(
    samples: list[Sample], model: Model, runtime: str, address: str
) -> Iterator[dict[str, Any]]:
    ray = _connect(address)
    ray.data.DataContext.get_current().enable_progress_bars = False
    items = [{"name": sample.name, "path": str(sample.path)} for sample in samples]
    resources = ray.cluster_resources()
    gpus = int(resources.get("GPU", 0))
    blocks = -(-len(items) // IMAGES_PER_TASK)
    yield from ray.data.from_items(items, override_num_blocks=blocks).map(
        Worker, fn_constructor_args=(model, runtime), num_cpus=1, num_gpus=int(gpus > 0),
        compute=ray.data.ActorPoolStrategy(size=min(gpus or int(resources["CPU"]), blocks)),
        max_restarts=-1, max_task_retries=-1,
    ).iter_rows()  # fmt: skip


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
