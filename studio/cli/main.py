"""The commands, and how a problem reaches the user."""

import io
import sys

import typer

from backends.common.errors import NadirError, file_sentence
from studio.cli import (
    bench,
    check,
    convert,
    detect,
    doctor,
    edits,
    explain,
    figure,
    library,
    score,
    serve,
    table,
    train,
)

app = typer.Typer(
    help="A studio for small-object detection in drone and satellite images.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
COMMANDS = (
    serve.serve,
    detect.detect,
    explain.explain,
    score.evaluate,
    score.compare,
    table.table,
    figure.figure,
    check.check,
    score.browse,
    convert.convert,
    edits.edits,
    train.train,
    train.ablate,
    library.models,
    library.export,
    library.download,
    bench.bench,
    doctor.doctor,
)
for command in COMMANDS:
    app.command()(command)


def main(arguments: list[str] | None = None) -> None:
    # Redirected output has a legacy encoding on Windows, which lacks most of users' names.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="nadir")
    except NadirError as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(file_sentence(error))
