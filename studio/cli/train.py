"""`nadir train` and `nadir ablate`."""

import json
import math
import os
import shlex
from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from backends.common.device import use_device
from backends.common.errors import NadirError
from studio.cli.terminal import Device, Scale, print_table, say, working
from studio.common.scales import ScaleSetting

if TYPE_CHECKING:
    from studio.training.request import Request
    from studio.training.run import TrainingRun

Datasets = Annotated[list[str] | None, Argument(help="One or more datasets.")]
Out = Annotated[Path | None, Option(help="The run's folder. By default one in the workspace.")]
Resume = Annotated[
    Path | None, Option(help="Go on with the run in this folder. Name its data if that has moved.")
]
RecipeName = Annotated[str, Option("--recipe", help="A bundled recipe's name, or a TOML file.")]
Steps = Annotated[int | None, Option(min=1, help="Steps for each model.")]
Minutes = Annotated[float, Option(min=0, help="A time budget for all models, in place of steps.")]
StopAfter = Annotated[
    float,
    Option(min=0, help="Save and stop after this many minutes. The same command then goes on."),
]
Changes = Annotated[
    list[str] | None,
    Option("--set", help="A recipe's or architecture's value: rate=0.001, pig=false."),
]
Validation = Annotated[
    str, Option(help="The share of the clips to set aside, or their names with commas between.")
]
Devices = Annotated[int, Option(min=1, help="Processes on this machine: one for each GPU.")]
Nodes = Annotated[int, Option(min=1, help="Machines, each running this same command.")]
Scored = Annotated[bool, Option("--score/--no-score", help="Score on the clips set aside.")]


def train(
    datasets: Datasets = None,
    models: Annotated[list[str] | None, Option("--model", help="Give two to train a pair.")] = None,
    out: Out = None,
    resume: Resume = None,
    recipe: RecipeName = "quick",
    steps: Steps = None,
    minutes: Minutes = 0,
    stop_after: StopAfter = 0,
    changes: Changes = None,
    validation: Validation = "0.2",
    scale: Scale = None,
    scratch: Annotated[bool, Option("--scratch", help="Ignore trained weights.")] = False,
    card: Annotated[
        str | None, Option("--from-card", help="Train this model again as its card says.")
    ] = None,
    teacher: Annotated[
        str | None, Option(help="A trained model whose features these also learn to imitate.")
    ] = None,
    seed: int | None = None,
    device: Device = "auto",
    devices: Devices = 1,
    nodes: Nodes = 1,
    scored: Scored = True,
) -> None:
    """Train or fine-tune a model or a pair. The same command resumes an interrupted run."""
    from studio.training.request import as_on_card

    started = monotonic()
    use_device(device)
    if not resume:
        request = _request(datasets, recipe, steps, minutes, changes, validation, scale)
        request = replace(request, models=models or [], scratch=scratch, seed=seed, teacher=teacher)
        if card and (models or seed is not None or (recipe, validation) != ("quick", "0.2")):
            raise NadirError("A card sets the model, recipe, seed and validation; leave them out.")
        resume = _claim(as_on_card(request, card) if card else request, out)
    elif datasets:
        _relocate(resume, datasets)
    _execute(resume, devices, nodes, scored, started, stop_after)


def ablate(
    datasets: Datasets = None,
    grid: Annotated[str, Option(help="A bundled grid's name, or a TOML file.")] = "bpim-modules",
    model: Annotated[str | None, Option(help="The baseline, in place of the grid's.")] = None,
    seeds: Annotated[int, Option(min=1, help="How many seeds for each variant.")] = 1,
    out: Out = None,
    resume: Resume = None,
    recipe: RecipeName = "quick",
    steps: Steps = None,
    minutes: Minutes = 0,
    stop_after: StopAfter = 0,
    changes: Changes = None,
    validation: Validation = "0.2",
    scale: Scale = None,
    device: Device = "auto",
    devices: Devices = 1,
    nodes: Nodes = 1,
    scored: Scored = True,
) -> None:
    """Train a grid of variants for equal steps, and compare each with the first."""
    started = monotonic()
    use_device(device)
    if not resume:
        request = _request(datasets, recipe, steps, minutes, changes, validation, scale)
        request = replace(request, models=[model] if model else [], grid=grid, seeds=seeds)
        resume = _claim(request, out)
    elif datasets:
        _relocate(resume, datasets)
    _execute(resume, devices, nodes, scored, started, stop_after)


def _request(
    datasets: list[str] | None,
    recipe: str,
    steps: int | None,
    minutes: float,
    changes: list[str] | None,
    validation: str,
    scale: ScaleSetting,
) -> "Request":
    from studio.training.request import Request, parse_settings, parse_validation

    if not datasets:
        raise NadirError("Name a dataset to train on, or a run to --resume.")
    if steps and minutes:
        raise NadirError("Give --steps or --minutes, not both.")
    settings = parse_settings(changes or []) | ({"steps": steps} if steps else {})
    if scale is not None:
        settings["scale"] = scale
    return Request(datasets, [], recipe, settings, minutes, validation=parse_validation(validation))


def _claim(request: "Request", out: Path | None) -> Path:
    from studio.training.jobs import claim
    from studio.training.older_runs import older_run
    from studio.training.request import make_plan

    plan = make_plan(request)
    return older_run(request, plan, out) or claim(plan, out, request.grid or "", resume=True)


def _relocate(folder: Path, datasets: list[str]) -> None:
    from studio.training.relocation import relocate

    relocate(folder, datasets)


def _execute(
    folder: Path, devices: int, nodes: int, scored: bool, started: float, stop_after: float
) -> None:
    from backends.registry import is_oriented
    from studio.training.hardware import Hardware
    from studio.training.jobs import is_active
    from studio.training.plan import read_plan
    from studio.training.status import mark_starting

    plan = read_plan(folder)  # A wrong folder is refused before anything is written to it.
    hardware = Hardware(devices, nodes)
    if hardware.is_main_process:
        say(f"The run is in {folder}")
        if plan.scale != 1:
            say(f"It trains on the images at scale {plan.scale:g}; --scale sets another.")
        if any(is_oriented(member.architecture) for member in plan.members):
            say("It trains oriented boxes; --set oriented=false trains on their hulls.")
        if not is_active(folder):
            mark_starting(folder, os.getpid())
    # Only now, since this import is the slow part of starting.
    from studio.training.run import TrainingRun

    # A limit on a job's time includes reading its data, so it counts from the command's start.
    deadline = started + 60 * stop_after if stop_after else math.inf
    with working() as progress:
        run = TrainingRun(folder.absolute(), hardware, scored, progress, deadline)
        run.execute()
    if hardware.is_main_process:
        _print_outcome(run, folder, stop_after)


def _print_outcome(run: "TrainingRun", folder: Path, stop_after: float) -> None:
    from studio.training.plan import weights_of

    if run.status.state == "stopped":
        options = [] if run.scored else ["--no-score"]
        options += ["--stop-after", f"{stop_after:g}"] if stop_after else []
        print(f"Stopped; go on with `nadir train --resume {shlex.join([str(folder), *options])}`.")
    elif (folder / "table.json").exists():
        print_table(json.loads((folder / "table.json").read_bytes()))
    else:
        for member in run.plan.members:
            name = run.status.published.get(member.name)
            place = f' is in the library as "{name}"' if name else ""
            print(f"{weights_of(member, folder)}{place}")
