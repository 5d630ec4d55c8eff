"""`nadir bench`."""

import os
import platform
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from backends.common.errors import NadirError
from studio.cli.terminal import AsJson, print_json, print_table, working

BENCHMARKS = {
    "features": "features",
    "runtimes": "detection",
    "sahi": "detection",
    "latency": "latency",
    "int8": "latency",
    "start": "page",
    "video": "video",
    "scoring": "scoring",
    "files": "from_files",
    "polygons": "polygons",
    "oriented": "oriented",
    "table": "scoring",
    "raster": "memory",
    "growth": "memory",
    "editor": "page",
    "heatmaps": "heatmaps",
    "scale": "scale",
    "next_image": "page",
    "reopen": "opening",
    "models": "features",
    "verdict": "after_edits",
    "fiftyone": "after_edits",
    "crowd": "after_edits",
    "review": "review",
    "overlap": "overlap",
    "teaching": "teaching",
}
"""The module that holds the function of each name."""
USUAL = ["runtimes", "latency"]
USUAL_MODEL = "bpim-n"


def bench(
    names: Annotated[list[str] | None, Argument(help=f"Any of {', '.join(BENCHMARKS)}.")] = None,
    dataset: Annotated[str, Option(help="For those that need real images.")] = "sample",
    model: Annotated[
        str | None, Option(help=f"By default {USUAL_MODEL}, and all of its classes for `heatmaps`.")
    ] = None,
    images: Annotated[int, Option(min=1, help="How many, for features, heatmaps, scale.")] = 12,
    video: Annotated[Path | None, Option(help="A short video, for `video`.")] = None,
    repeats: Annotated[int, Option(min=1, max=5)] = 5,
    as_json: AsJson = False,
) -> None:
    """Measure speed and memory side by side, with accuracy. Run it on an idle machine."""
    from studio.bench.race import Setup
    from studio.workspace.datasets import locate
    from studio.workspace.models import find_model

    if unknown := set(names or []) - set(BENCHMARKS):
        raise NadirError(f"No benchmark is called {min(unknown)}; choose {', '.join(BENCHMARKS)}.")
    source = str(locate(dataset))
    weights = find_model(model or USUAL_MODEL).source
    options: dict[str, Any] = {
        "heatmaps": {"every_model": model is None, "images": images},
        "scale": {"images": images},
        "features": {"images": images},
    }
    results = {}
    with tempfile.TemporaryDirectory() as scratch, working() as progress:
        # Saved predictions would make it meaningless, and its files do not belong in the workspace.
        os.environ["NADIR_HOME"] = str(Path(scratch, "home"))
        setup = Setup(source, weights, video, repeats, Path(scratch), progress)
        for name in names or ([*USUAL, "video"] if video else USUAL):
            measure = getattr(import_module(f"studio.bench.{BENCHMARKS[name]}"), name)
            results[name] = measure(setup, **options.get(name, {}))
    machine = f"{platform.system()} on {platform.machine()}, {os.cpu_count()} cores"
    if as_json:
        return print_json({"machine": machine, **results})
    print(machine)
    for name, rows in results.items():
        print(f"\n{name}")
        print_table(rows)
