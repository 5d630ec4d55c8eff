"""`nadir models`, `nadir export`, `nadir convert` and `nadir download`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from studio.cli.score import Data, GroupBy
from studio.cli.terminal import AsJson, end_if_skipped, print_json, print_table, working
from studio.words import counted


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
    from studio.exporting import export_model

    with working() as progress:
        sentences = export_model(model, out or Path(), int8, progress)
    print("\n".join(sentences))


def convert(
    dataset: Data,
    format: Annotated[str, Option(help="visdrone, coco, yolo, voc or dota.")],
    out: Annotated[Path, Option(help="A new or empty folder.")],
    validation: Annotated[
        float, Option(min=0, max=0.9, help="Put this share of the clips in a val split.")
    ] = 0,
    group_by: GroupBy = None,
) -> None:
    """Write a dataset, with its edits, in another format."""
    from studio.datasets.export import export_dataset
    from studio.datasets.splits import grouped
    from studio.workspace.datasets import open_dataset

    opened = open_dataset(dataset)
    result = export_dataset(
        grouped(opened, group_by) if group_by else opened, format, out, validation
    )
    print("\n".join([f"{counted(result.images, 'image')}, written to {out}", *result.losses]))
    end_if_skipped(result.skipped)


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
