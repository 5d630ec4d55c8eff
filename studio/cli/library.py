"""`nadir models`, `nadir export` and `nadir download`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from studio.cli.terminal import AsJson, print_json, print_table, working


def models(as_json: AsJson = False) -> None:
    """List the models. One without trained weights can be trained, but not used to detect."""
    from studio.workspace.models import catalogue

    with working():
        rows = catalogue()
    if as_json:
        print_json(rows)
    else:
        print_table(
            [
                {key: row.get(key) for key in ("name", "parameters", "trained", "steps")}
                for row in rows
            ]
        )


def export(
    model: Annotated[str, Argument(help="One of Nadir's models, by name or checkpoint.")],
    out: Annotated[Path | None, Option(help="The .onnx file, or a folder for it.")] = None,
    int8: Annotated[
        str | None,
        Option(
            metavar="DATASET", help="Quantise to 8 bits, and measure what it costs on this data."
        ),
    ] = None,
) -> None:
    """Write a model as ONNX, checked against PyTorch."""
    from studio.workflows.model_export import export_model

    with working() as progress:
        sentences = export_model(model, out or Path(), int8, progress)
    print("\n".join(sentences))


def download(
    split: Annotated[
        str, Argument(help="val, train, or test-dev, which the bundled weights have never seen.")
    ] = "test-dev",
) -> None:
    """Fetch a VisDrone split into the library. It is for non-commercial use."""
    from studio.workspace.datasets import locate
    from studio.workspace.download import download_visdrone

    with working() as progress:
        name = download_visdrone(split, progress)
    print(f'"{name}" is in the library, at {locate(name)}')
