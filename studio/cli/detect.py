"""`nadir detect`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from studio.cli.terminal import ModelName, Runtime, Scale, end_if_skipped, say, working
from studio.common.words import counted


def detect(
    source: Annotated[Path, Argument(help="An image, a video, or a folder or zip of them.")],
    model: ModelName,
    out: Annotated[Path, Option(help="The folder for the results.")],
    format: Annotated[str, Option(help="csv, visdrone, coco, yolo, dota or geojson.")] = "csv",
    scale: Scale = None,
    confidence: Annotated[
        float | None,
        Option(help="By default 0.001 for visdrone and dota, and otherwise the card's threshold."),
    ] = None,
    runtime: Runtime = "auto",
    fast: Annotated[bool, Option("--fast", help="Confidence 0.25, and 100 boxes a tile.")] = False,
    previews: Annotated[bool | None, Option(help="Draw the boxes. By default with csv.")] = None,
    ray: Annotated[str | None, Option(help="The address of a Ray cluster to run on.")] = None,
) -> None:
    """Find objects in images and video."""
    from studio.workflows import detection

    with working() as progress:
        result = detection.detect(
            source, model, out, format=format, scale=scale, confidence=confidence, fast=fast,
            runtime=runtime, previews=previews, ray=ray, progress=progress,
        )  # fmt: skip
    if images := result.predictions.by_image:
        boxes = counted(sum(map(len, images.values())), "box")
        print(f"{boxes} in {counted(len(images), 'image')}, written to {out}")
    for name, counts in result.videos.items():
        tracked = ", ".join(f"{count} {label}" for label, count in counts.items())
        print(f"{name}: tracked {tracked or 'nothing'}, written to {out}")
    if result.videos and format != "csv":
        say("A video's boxes are written as CSV and MOT, whatever the format.")
    end_if_skipped(result.skipped)
