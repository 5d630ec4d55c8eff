"""`nadir figure`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from studio.cli.score import Classes, Data, Geometry, GroupBy, Mapping, Protocol, Split
from studio.cli.terminal import Runtime, Scale, WholeImage, end_if_skipped, say, working


def figure(
    dataset: Data,
    models: Annotated[
        list[str], Argument(help="SPEC or NAME=SPEC, as in a table, with the baseline first.")
    ],
    out: Annotated[Path, Option(help="A .pdf, .svg or .png.")],
    kind: Annotated[str, Option(help="boxes or heatmaps.")] = "boxes",
    images: Annotated[
        list[str] | None, Option("--image", help="Show this image. Repeat it for more rows.")
    ] = None,
    rows: Annotated[int, Option(min=1, max=12, help="How many scenes to pick.")] = 4,
    caption: Annotated[bool, Option(help="Draw the caption. It is printed either way.")] = True,
    threshold: Annotated[
        float | None, Option(min=0, max=1, help="Show this confidence, not each best F1.")
    ] = None,
    protocol: Protocol = None,
    split: Split = None,
    geometry: Geometry = None,
    mapping: Mapping = None,
    classes: Classes = None,
    group_by: GroupBy = None,
    scale: Scale = None,
    whole_image: WholeImage = False,
    runtime: Runtime = "auto",
) -> None:
    """Draw a paper's figure: scenes by runs, as boxes or heatmaps."""
    from studio.workflows.figure import make_figure
    from studio.workflows.scoring import Options
    from studio.workspace.datasets import open_dataset

    options = Options(
        protocol=protocol,
        mapping=";".join(mapping or []),
        classes=classes,
        group_by=group_by,
        threshold=threshold,
        split=split,
        geometry=geometry,
        scale=scale,
        whole_image=whole_image,
        runtime=runtime,
    )
    with working() as progress:
        study, text = make_figure(
            open_dataset(dataset),
            models,
            out,
            options,
            kind=kind,
            images=images or (),
            rows=rows,
            with_caption=caption,
            progress=progress,
        )
    print(text)
    for note in (*study.notes, *(f"Unfair: {reason}" for reason in study.unfair)):
        say(note)
    say(f"Written to {out}")
    end_if_skipped(study.skipped)
