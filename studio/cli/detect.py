"""`nadir detect`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from studio.cli.terminal import (
    Device,
    ModelName,
    Runtime,
    Scale,
    Thorough,
    WholeImage,
    end_if_skipped,
    say,
    working,
)
from studio.common.scales import ChosenScale, scales_in_words
from studio.common.words import counted

if TYPE_CHECKING:
    from studio.counting.by_area import AreaCount
    from studio.workflows.detection import Detected

PRINTED_AREAS = 20


def detect(
    source: Annotated[Path, Argument(help="An image, a video, or a folder or zip of them.")],
    model: ModelName,
    out: Annotated[Path, Option(help="The folder for the results.")],
    format: Annotated[
        str, Option(help="csv, visdrone, coco, yolo, yolo-obb, dota, labelme or geojson.")
    ] = "csv",
    scale: Scale = None,
    thorough: Thorough = False,
    whole_image: WholeImage = False,
    confidence: Annotated[
        float | None,
        Option(help="By default 0.001 for visdrone and dota, and otherwise the card's threshold."),
    ] = None,
    leave_out: Annotated[
        list[str] | None, Option(help="A class not to write, draw or count. May be repeated.")
    ] = None,
    areas: Annotated[
        Path | None, Option(help="Count in these polygons, from GeoJSON or a GeoPackage.")
    ] = None,
    line: Annotated[
        list[str] | None,
        Option(
            metavar="X1,Y1,X2,Y2",
            help="Count what crosses this line, in a video's first frame. May be repeated.",
        ),
    ] = None,
    metres_per_pixel: Annotated[
        float | None, Option(help="In a video's first frame. Gives distances and speeds.")
    ] = None,
    runtime: Runtime = "auto",
    device: Device = "auto",
    fast: Annotated[bool, Option("--fast", help="Confidence 0.25, and 100 boxes a tile.")] = False,
    previews: Annotated[bool | None, Option(help="Draw the boxes. By default with csv.")] = None,
    ray: Annotated[str | None, Option(help="The address of a Ray cluster to run on.")] = None,
) -> None:
    """Find objects in images and video."""
    from backends.common.device import use_device
    from studio.workflows import detection

    use_device(device)
    with working() as progress:
        result = detection.detect(
            source,
            model,
            out,
            format=format,
            scale=scale,
            thorough=thorough,
            whole_image=whole_image,
            confidence=confidence,
            leave_out=leave_out or (),
            areas=areas,
            lines=line or (),
            metres_per_pixel=metres_per_pixel,
            fast=fast,
            runtime=runtime,
            previews=previews,
            ray=ray,
            progress=progress,
        )
    _print_summary(result, out)
    if result.videos and format != "csv":
        say("A video's boxes are written as CSV and MOT, whatever the format.")
    for note in result.notes:
        say(note)
    end_if_skipped(result.skipped)


def _print_summary(result: "Detected", out: Path) -> None:
    from studio.workflows.image_results import listed

    if images := result.predictions.by_image:
        boxes = counted(sum(map(len, images.values())), "box")
        print(f"{boxes} in {counted(len(images), 'image')}, written to {out}")
        if scales := list(result.predictions.scales.values()):
            print(_scales_sentence(scales))
        print(f"Counted at confidence {result.threshold:.3g}: {listed(result.counts)}")
        if len(images) > 1 and not result.areas:
            say("That is the sum over the images; an object that two of them show is in it twice.")
    for area in result.areas[:PRINTED_AREAS]:
        counts = "not seen" if area.counts is None else listed(area.counts) + _density(area)
        print(f"{area.name}: {counts}")
    if rest := result.areas[PRINTED_AREAS:]:
        print(f"And {counted(len(rest), 'other area')}.")
    for name, tracked in result.videos.items():
        print(f"{name}: tracked {listed(tracked)}, written to {out}")
        for sentence in result.video_reports[name]:
            print(f"  {sentence}")


def _scales_sentence(scales: list[ChosenScale]) -> str:
    if len(set(scales)) == 1:
        return str(scales[0])
    return f"{scales_in_words(scales).capitalize()}; nadir-run.json gives each image's reason."


def _density(area: "AreaCount") -> str:
    density = area.density(sum((area.counts or {}).values()))
    return "" if density is None else f" in {area.hectares_seen:.4g} ha, {density:,.2f} per hectare"
