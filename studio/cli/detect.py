"""`nadir detect` and `nadir explain`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from backends.errors import NadirError
from backends.files import replacing
from studio.cli.terminal import Runtime, Scale, end_if_skipped, say, working
from studio.words import counted

ModelName = Annotated[str, Option(help="A model's name, file or Hugging Face name.")]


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
    from studio import detection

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


def explain(
    image: Path,
    model: ModelName,
    out: Annotated[Path, Option(help="A .png for the overlay, or a .npy for the raw map.")],
    class_name: Annotated[str | None, Option("--class", help="Explain only this class.")] = None,
    box: Annotated[str | None, Option(help="Explain one object: left,top,right,bottom.")] = None,
    scale: Scale = None,
) -> None:
    """Show with Grad-CAM++ what a model's detections rest on."""
    import numpy as np
    from PIL import Image

    from studio.inference.drawing import draw_heat
    from studio.inference.explain import explain_image, explain_object
    from studio.media.images import read_image
    from studio.workspace.models import find_model

    if (suffix := out.suffix.lower()) not in (".png", ".npy"):
        raise NadirError(f"{out.name} must end in .png or .npy.")
    if out.resolve() == image.resolve():
        raise NadirError(f"The result would replace {image.name}; choose another name.")
    chosen, pixels = find_model(model).scaled(scale), read_image(image)
    names = [class_name] if class_name else []
    with working() as progress:
        if box:
            heatmap = explain_object(chosen, image, _parse_box(box), names)
        else:
            heatmap = explain_image(chosen, image, names, progress)
    heat = heatmap.at_image_size((pixels.shape[1], pixels.shape[0]))
    with replacing(out) as draft, draft.open("wb") as file:
        if suffix == ".npy":
            np.save(file, heat)
        else:
            Image.fromarray(draw_heat(pixels, heat)).save(file, "PNG")
    print(f"{heatmap.caption}, written to {out}")


def _parse_box(text: str) -> list[float]:
    from studio.datasets.labels import checked_box
    from studio.datasets.text import numbers

    try:
        return checked_box(numbers(text.split(",")))
    except ValueError:
        raise NadirError(f"Write the box as left,top,right,bottom, not as {text}.") from None
