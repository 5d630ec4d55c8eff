"""The commands, and how a problem reaches the user."""

import sys

import typer

from backends.errors import NadirError, file_sentence
from studio.cli import bench, detect, doctor, library, score, serve, train

app = typer.Typer(
    help="A studio for small-object detection in drone and satellite images.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    serve.serve, detect.detect, detect.explain, score.evaluate, score.compare, score.browse,
    library.convert, train.train, train.ablate, library.models, library.export, library.download,
    bench.bench, doctor.doctor,
):  # fmt: skip
    app.command()(command)


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, prog_name="nadir")
    except NadirError as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(file_sentence(error))
