"""`nadir convert`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from studio.cli.score import Data, GroupBy
from studio.cli.terminal import end_if_skipped
from studio.common.words import counted


def convert(
    dataset: Data,
    format: Annotated[
        str, Option(help="visdrone, coco, yolo, yolo-obb, voc, dota, labelme, csv or geojson.")
    ],
    out: Annotated[Path, Option(help="A new or empty folder.")],
    validation: Annotated[
        float, Option(min=0, max=0.9, help="Put this share of the clips in a val split.")
    ] = 0,
    group_by: GroupBy = None,
) -> None:
    """Write a dataset, with its edits, in another format."""
    from studio.datasets.splits import grouped
    from studio.formats.export import export_dataset
    from studio.workspace.datasets import open_dataset

    opened = open_dataset(dataset)
    result = export_dataset(
        grouped(opened, group_by) if group_by else opened, format, out, validation
    )
    print("\n".join([f"{counted(result.images, 'image')}, written to {out}", *result.losses]))
    end_if_skipped(result.skipped)
