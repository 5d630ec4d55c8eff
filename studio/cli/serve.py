"""`nadir serve`."""

from pathlib import Path
from typing import Annotated

from typer import Option


def serve(
    port: Annotated[int | None, Option(help="By default the first free one from 7860.")] = None,
    host: Annotated[str, Option(help="Any but a loopback address needs a login.")] = "127.0.0.1",
    allow: Annotated[
        list[Path] | None,
        Option(help="The only folders that the page may read."),
    ] = None,
    browser: Annotated[bool, Option(help="Open the page.")] = True,
) -> None:
    """Start the studio."""
    from studio.ui.server import run_server

    run_server(host, port, allow or [], browser)
