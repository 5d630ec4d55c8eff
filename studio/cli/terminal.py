"""Results go to standard output, and everything else to standard error."""

import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from time import monotonic
from typing import Annotated, Any

import typer
from rich import progress as bars
from rich.console import Console
from rich.table import Table

from studio.common.progress import Progress
from studio.common.scales import parse_scale
from studio.reports.cells import cell

LOG_EVERY = 30
"""Seconds between lines of progress, where there is no terminal to draw a bar on."""

ModelName = Annotated[str, typer.Option(help="A model's name, file or Hugging Face name.")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or mps.")]
WholeImage = Annotated[
    bool, typer.Option("--whole-image", help="Fit each image into one input, with no tiles.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else.")]
Runtime = Annotated[str, typer.Option(help="auto, torch, onnx or openvino.")]
# Typer takes no union of a number and a word. The value is a `ScaleSetting`.
Scale = Annotated[
    Any,
    typer.Option(
        parser=parse_scale,
        metavar="auto|X",
        show_default="auto",
        help="Resize images by this first: above 1 for tiny objects, below 1 for large ones.",
    ),
]
Thorough = Annotated[
    bool,
    typer.Option("--thorough", help="Add a mirrored, enlarged view: better, and 3 times as slow."),
]


@contextmanager
def working() -> Iterator[Progress]:
    """Show progress, and keep other libraries' chatter out of standard output."""
    console = Console(stderr=True)
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
    )
    display = bars.Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    )
    bar = display.add_task("", visible=False)
    current = ""
    logged = monotonic()

    def report(task: str, done: int, total: int) -> None:
        nonlocal current, logged
        if task != current:
            current = task
            display.reset(bar, description=task, completed=done, visible=True)
        display.update(bar, completed=done, total=total or None)
        if not console.is_terminal and monotonic() > logged + LOG_EVERY:
            logged = monotonic()
            say(f"{task}: {done:,} of {total:,}")

    with redirect_stdout(sys.stderr), display:
        yield report


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=1, allow_nan=False))


def print_table(rows: Sequence[Mapping[Any, Any]]) -> None:
    table = Table(box=None, pad_edge=False)
    for name, value in rows[0].items():
        table.add_column(
            name, justify="left" if isinstance(value, str) else "right", overflow="fold"
        )
    for row in rows:
        table.add_row(*map(cell, row.values()))
    Console(
        markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 240
    ).print(table)


def end_if_skipped(skipped: list[str]) -> None:
    """Name what was skipped, and end with status 1 if anything was."""
    for reason in skipped:
        say(f"Skipped: {reason}")
    if skipped:
        raise typer.Exit(1)
