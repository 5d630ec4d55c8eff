"""`nadir explain`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from backends.common.errors import NadirError
from backends.common.files import atomic_write
from studio.cli.terminal import ModelName, Scale, working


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

    from studio.explain.colours import draw_heat
    from studio.explain.heatmaps import explain_image, explain_object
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
    with atomic_write(out) as draft, draft.open("wb") as file:
        if suffix == ".npy":
            np.save(file, heat)
        else:
            Image.fromarray(draw_heat(pixels, heat)).save(file, "PNG")
    print(f"{heatmap.caption}, written to {out}")


def _parse_box(text: str) -> list[float]:
    from studio.datasets.labels import checked_box
    from studio.formats.text import numbers

    try:
        return checked_box(numbers(text.split(",")))
    except ValueError:
        raise NadirError(f"Write the box as left,top,right,bottom, not as {text}.") from None
